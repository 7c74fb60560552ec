/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Fds that a forked child closes: if it kept them, a dead server would look like a slow one. */
#ifndef SERVER_PRIVATE_H
#define SERVER_PRIVATE_H

#include <sys/queue.h>

struct pool_private {
	LIST_ENTRY(pool_private) link;
	int *fd;
};

/* Forks wait between these, and only there are entries added, or taken out with LIST_REMOVE(). */
void pool_private_lock(void);
void pool_private_unlock(void);
void pool_private_add(struct pool_private *entry, int *fd);

#endif /* SERVER_PRIVATE_H */
