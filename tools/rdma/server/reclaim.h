/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef SERVER_RECLAIM_H
#define SERVER_RECLAIM_H

#include "../pool/label.h"

/**
 * struct pool_survivor - What could be copied from the holders of an earlier pool
 * @pid: The process that the label came from, or 0 if none was found
 * @label: The newest
 * @file: The memory
 * @exports: For each of the label's devices, or -1
 * @holds: What those are on
 * @refused: A holder that an fd could not be copied from, or 0
 * @error: Why not
 */
struct pool_survivor {
	pid_t pid;
	struct pool_label label;
	int file;
	int exports[POOL_MAX_DEVICES];
	struct proc_hold holds[POOL_MAX_DEVICES];
	pid_t refused;
	int error;
};

/*
 * Look for processes that hold a pool with @want's name and directory. The search
 * ends early at all of a pool that is as new as @want's id and generation.
 */
void pool_find_survivor(const struct pool_label *want, struct pool_survivor *found);
void pool_survivor_close(struct pool_survivor *found);
/* A process of this user's that has an RDMA device open, and whose fds cannot be read, or 0 */
pid_t pool_find_hidden(void);

#endif /* SERVER_RECLAIM_H */
