/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A server that offers another's pool, and follows it from one registration to the next. */
#ifndef SERVER_RELAY_H
#define SERVER_RELAY_H

#include "../pool/name.h"
#include "source.h"

/**
 * struct pool_relay - A source that imports
 * @source: What it offers
 * @name: The parent's
 * @dir: Where that is
 * @epoll_fd: The server's
 * @hop: The server's too
 * @waiting: In that: the parent's bell, a connection that awaits its answer, or -1
 * @asked: It is the connection
 * @failures: Attempts to follow the parent since one succeeded
 * @pause: If not 0, ticks until it is asked again in any case
 */
struct pool_relay {
	struct pool_source source;
	char name[POOL_NAME_MAX + 1];
	char *dir;
	int epoll_fd;
	uint32_t hop;
	int waiting;
	bool asked;
	unsigned int failures;
	unsigned int pause;
};

/* pool_relay_close() follows even a failure. */
int pool_relay_open(struct pool_relay *relay, const struct pool_config *config, int epoll_fd,
		    uint32_t hop);
/* @ready: there is an event for POOL_EVENT_PARENT. This never waits for the parent. */
void pool_relay_check(struct pool_relay *relay, bool ready, bool tick);
void pool_relay_close(struct pool_relay *relay);

#endif /* SERVER_RELAY_H */
