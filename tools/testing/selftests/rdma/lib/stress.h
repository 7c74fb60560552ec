/* SPDX-License-Identifier: GPL-2.0 */
/* What the long and random tests have in common. */
#ifndef RDMA_LIB_STRESS_H
#define RDMA_LIB_STRESS_H

#include <stdbool.h>
#include <stdint.h>

/* The state of nrand48(), whose numbers are the same with every libc. */
struct rng {
	unsigned short state[3];
};

/* RDMA_SHARE_SCALE, or 1. A value that is not a number ends the process. */
unsigned int stress_scale(void);
/* A harness timeout, in seconds, that grows with the scale. */
#define STRESS_TIMEOUT (600 * stress_scale())

/* Starts from RDMA_SHARE_SEED or a fixed seed, and prints which. */
void rng_init(struct rng *rng);
/* @limit is from 1 to 2^31. */
uint32_t rng_below(struct rng *rng, uint32_t limit);

static inline bool rng_one_in(struct rng *rng, uint32_t n)
{
	return !rng_below(rng, n);
}

#endif /* RDMA_LIB_STRESS_H */
