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

int raw_create_cq(const struct raw *ctx)
{
	struct ib_uverbs_create_cq in = { .cqe = 1, .comp_channel = -1 };
	struct ib_uverbs_create_cq_resp out;

	return raw_write(ctx, IB_USER_VERBS_CMD_CREATE_CQ, &in, sizeof(in), &out, sizeof(out)) ?:
	       (int)out.cq_handle;
}

int raw_create_qp(const struct raw *ctx, uint32_t pd, uint32_t cq)
{
	struct ib_uverbs_create_qp_resp out;
	struct ib_uverbs_create_qp in = {
		.pd_handle = pd,
		.send_cq_handle = cq,
		.recv_cq_handle = cq,
		.max_send_wr = 1,
		.max_send_sge = 1,
		.qp_type = IB_UVERBS_QPT_RC,
	};

	return raw_write(ctx, IB_USER_VERBS_CMD_CREATE_QP, &in, sizeof(in), &out, sizeof(out)) ?:
	       (int)out.qp_handle;
}

int raw_destroy_qp(const struct raw *ctx, uint32_t qp)
{
	struct ib_uverbs_destroy_qp in = { .qp_handle = qp };
	struct ib_uverbs_destroy_qp_resp out;

	return raw_write(ctx, IB_USER_VERBS_CMD_DESTROY_QP, &in, sizeof(in), &out, sizeof(out));
}
