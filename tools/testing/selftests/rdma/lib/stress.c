// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "stress.h"

#define DEFAULT_SEED 1
#define MAX_SCALE 1000

static uint32_t env_number(const char *name, uint32_t unset, uint32_t min, uint32_t max)
{
	const char *text = getenv(name);
	long long value;
	char *end;

	if (!text || !*text)
		return unset;
	value = strtoll(text, &end, 10);
	if (*end || value < min || value > max)
		errx(EXIT_FAILURE, "%s=%s is not a number from %u to %u", name, text, min, max);
	return value;
}

unsigned int stress_scale(void)
{
	return env_number("RDMA_SHARE_SCALE", 1, 1, MAX_SCALE);
}

void rng_init(struct rng *rng)
{
	uint32_t seed = env_number("RDMA_SHARE_SEED", DEFAULT_SEED, 0, UINT32_MAX);

	fprintf(stderr, "# RDMA_SHARE_SEED=%u RDMA_SHARE_SCALE=%u\n", seed, stress_scale());
	*rng = (struct rng){ { seed, seed >> 16 } };
}

uint32_t rng_below(struct rng *rng, uint32_t limit)
{
	/* The generator's high bits are its good ones. */
	return (uint64_t)nrand48(rng->state) * limit >> 31;
}
