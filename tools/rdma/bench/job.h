/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Running programs with and without "rdma-share run" in front. */
#ifndef BENCH_JOB_H
#define BENCH_JOB_H

#include <stdint.h>

enum prefix {
	PREFIX_NONE,
	PREFIX_AUTO,
	PREFIX_ONE_PD,
	PREFIXES,
};

extern const char *const prefix_names[PREFIXES];

/* @argv[0] is one of the programs beside this one. It writes to @out. */
void job_run(enum prefix prefix, int out, const char *const argv[]);

/* What rdma-share-engine took to start. Only the model of mlx5 has entries. */
struct job_cost {
	long pins;
	uintmax_t ns;
	uintmax_t entries;
};

struct job_cost job_engine(enum prefix prefix, const char *device, int workers, int mib);

#endif /* BENCH_JOB_H */
