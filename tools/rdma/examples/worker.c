// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Join a pool. Queue pairs made in pool->pd can then use the keys in pool->mr.
 *
 *	cc worker.c -o worker $(pkg-config --cflags --libs rdma-share)
 *	./worker NAME
 */
#include <err.h>
#include <stdio.h>
#include <rdma-share/pool.h>

int main(int argc, char **argv)
{
	struct rdma_share_join_attr attr = { .flags = RDMA_SHARE_JOIN_FALLBACK };
	struct rdma_share_pool *pool = rdma_share_join(argc > 1 ? argv[1] : "", &attr);

	if (!pool)
		errx(1, "%s", rdma_share_last_error());
	printf("%zu bytes, rkey %#x, %s\n", pool->length, pool->mr->rkey,
	       pool->flags & RDMA_SHARE_POOL_PRIVATE ? "registered privately" : "shared");
	if (pool->addr)
		printf("at IOVA %#jx: %.32s\n", (uintmax_t)rdma_share_iova(pool, pool->addr),
		       (char *)pool->addr);
	return rdma_share_leave(pool) ? 1 : 0;
}
