/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef POOL_FD_H
#define POOL_FD_H

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* close() for error paths: takes -1, keeps errno, and sets *@fd to -1. */
static inline void pool_close(int *fd)
{
	int err = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = err;
}

/* An int that is closed when it goes out of scope. */
#define scoped_fd __attribute__((cleanup(pool_close))) int

/* Open the file behind @fd afresh, as its permissions allow. */
static inline int pool_reopen(int fd, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, flags | O_CLOEXEC);
}

static inline int pool_dup(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

/* Move an fd, or -1, closing the one that it replaces. */
static inline void pool_move_fd(int *to, int *from)
{
	pool_close(to);
	*to = *from;
	*from = -1;
}

static inline bool pool_hung_up(int fd)
{
	struct pollfd pfd = { .fd = fd };

	return poll(&pfd, 1, 0) > 0;
}

/* glibc has a wrapper only from 2.36. */
static inline int pool_pidfd(pid_t pid)
{
	return syscall(SYS_pidfd_open, pid, 0);
}

#endif /* POOL_FD_H */
