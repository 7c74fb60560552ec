/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A process with a context of its own, which joins a pool and then stays. */
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include <rdma-share/verbs.h>

#include "lib/conn.h"
#include "lib/dev.h"
#include "lib/proc.h"

enum join_method {
	JOIN_REGISTER,
	JOIN_IMPORT,
	/* Register in a shareable PD. */
	JOIN_CREATE,
};

/**
 * struct worker - The parent's handle on a worker
 * @proc: For proc_call(), proc_wait() and proc_kill()
 * @join_ns: What it took to open the device, map the pool and have a key
 * @iova: Address of the pool's first byte under @rkey
 * @rkey: Its key for the pool
 */
struct worker {
	struct proc proc;
	uint64_t join_ns;
	uint64_t iova;
	uint32_t rkey;
};

/* What a function that proc_call() runs in a worker has to work with. */
extern struct ibv_mr *worker_mr;
extern char *worker_map;

/* Starts the process and gives it the pool's file. */
void worker_start(struct worker *worker, int file);
/* Only JOIN_IMPORT uses @export_fd. */
void worker_join(struct worker *worker, const struct dev *dev, enum join_method method,
		 size_t size, int export_fd);

#endif /* BENCH_WORKER_H */
