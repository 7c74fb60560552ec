// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the shim adds to a registration that it passes on. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench.h"
#include "job.h"

#define MAPPINGS (quick ? 100 : 20000)

static double time_private(void *pd)
{
	static char page[4 * KB] __attribute__((aligned(4 * KB)));
	uint64_t start = now();
	struct ibv_mr *mr = ibv_reg_mr(pd, page, sizeof(page), ACCESS_RW);
	double time = since(start);

	need_ok(-ibv_dereg_mr(need(mr, "register a page")), "deregister a page");
	return time;
}

/* Every other page is unreadable, so that no two mappings merge. */
void bench_shim(void)
{
	bool shim = getenv("RDMA_SHARE_RUN");
	struct ibv_pd *pd = need(ibv_alloc_pd(context), "allocate a PD");
	size_t page = getpagesize();
	char *area;

	COMPARE(MANY, { shim ? "private.shim.few" : "private.bare.few", time_private, pd, 0 });
	area = mmap(NULL, MAPPINGS * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < MAPPINGS; i += 2)
		need_sys(mprotect(area + i * page, page, PROT_READ), "make a mapping");
	COMPARE(MANY, { shim ? "private.shim.many" : "private.bare.many", time_private, pd, 0 });
	munmap(area, MAPPINGS * page);
	need_ok(-ibv_dealloc_pd(pd), "free a PD");

	if (!shim)
		job_run(PREFIX_AUTO, -1,
			(const char *[]){ "rdma-share-bench", "--only=shim", dev.name,
							   quick ? "--quick" : NULL, NULL });
}
