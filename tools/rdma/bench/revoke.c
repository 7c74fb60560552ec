// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Revoking a grant, beside destroying its views one by one. */
#include <stdlib.h>
#include <unistd.h>

#include "bench.h"

#define FEW	10
#define LOTS	(quick ? 20 : 10000)

struct tenant {
	const struct region *region;
	struct ibv_pd *pd;
	unsigned int views;
	bool revoke;
};

static double time_eviction(void *arg)
{
	const struct tenant *t = arg;
	struct rdma_share_range all = { 0, t->region->size, ACCESS_RW };
	int fd = need_sys(rdma_share_grant_mr(t->region->mr, &all), "make a grant");
	struct ibv_mr **views = need(calloc(t->views, sizeof(*views)), "allocate memory");
	uint64_t start;
	double time;

	for (unsigned int i = 0; i < t->views; i++)
		views[i] = need(rdma_share_view_mr(t->pd, fd, NULL, NULL, NULL), "make a view");

	start = now();
	if (t->revoke)
		expect(rdma_share_revoke_fd(t->region->mr, fd) == 1, "the grant is revoked");
	time = since(start);
	for (unsigned int i = 0; i < t->views; i++)
		need_ok(-ibv_dereg_mr(views[i]), "destroy a view");
	if (!t->revoke)
		time = since(start);

	free(views);
	close(fd);
	return time;
}

void bench_revoke(void)
{
	struct ibv_pd *pd = need(ibv_alloc_pd(context), "allocate a PD");
	struct region page;

	region_open(&page, resident_file(getpagesize()), getpagesize());
	COMPARE(MANY / 5,
		{ "revoke.few", time_eviction, &(struct tenant){ &page, pd, FEW, true }, 0 },
		{ "destroy.few", time_eviction, &(struct tenant){ &page, pd, FEW, false }, 0 },
		{ "revoke.large", time_eviction, &(struct tenant){ large_region(), pd, FEW, true },
		  0 });
	COMPARE(quick ? 1 : 3,
		{ "revoke.many", time_eviction, &(struct tenant){ &page, pd, LOTS, true }, 0 },
		{ "destroy.many", time_eviction, &(struct tenant){ &page, pd, LOTS, false }, 0 });
	region_close(&page);
	need_ok(-ibv_dealloc_pd(pd), "free a PD");
}
