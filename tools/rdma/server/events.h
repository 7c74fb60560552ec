/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What is in a server's epoll set. */
#ifndef SERVER_EVENTS_H
#define SERVER_EVENTS_H

#include <sys/epoll.h>

enum pool_event {
	POOL_EVENT_LISTENER,
	POOL_EVENT_CONTROL,
	POOL_EVENT_TICK,
	POOL_EVENT_PARENT,
	POOL_NR_EVENTS,
};

static inline int pool_watch(int epoll_fd, int fd, enum pool_event what)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u64 = what };

	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

/* Closing is not enough if another process has the file too. */
static inline void pool_unwatch(int epoll_fd, int fd)
{
	epoll_ctl(epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

#endif /* SERVER_EVENTS_H */
