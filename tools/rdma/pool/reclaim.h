/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef POOL_RECLAIM_H
#define POOL_RECLAIM_H

#include "label.h"

struct pool_survivor {
	pid_t pid;
	struct pool_label label;
	int fds[POOL_NR_FDS];
};

/*
 * Look for a process that still holds the pool with @want's name and
 * directory, and copy its fds. Returns 1 if one does, 0 if none does, or -1.
 */
int pool_find_survivor(const struct pool_label *want, struct pool_survivor *found);

#endif /* POOL_RECLAIM_H */
