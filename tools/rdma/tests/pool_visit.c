// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * pool_visit NAME [DEVICE]: print the text that starts the pool, if a peer's READ
 * finds the same. With TEXT in the environment, a peer first WRITEs that.
 * With ABORT, dump core instead.
 */
#include <err.h>
#include <string.h>

#include "pool/fixture.h"

int main(int argc, char **argv)
{
	struct rdma_share_join_attr attr = { .context = argc > 2 ? open_device(argv[2]) : NULL };
	struct rdma_share_pool *pool = rdma_share_join(argv[1], &attr);
	const char *text = getenv("TEXT");

	if (!pool)
		errx(1, "%s", rdma_share_last_error());
	if (getenv("ABORT"))
		abort();
	CHECK(!text || !remote(pool, IBV_WR_RDMA_WRITE, pool->iova, text));
	CHECK(!remote(pool, IBV_WR_RDMA_READ, pool->iova, pool->addr));
	puts(pool->addr);
	return rdma_share_leave(pool);
}
