/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef POOL_FD_H
#define POOL_FD_H

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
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

#endif /* POOL_FD_H */
