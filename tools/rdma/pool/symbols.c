// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Public names for what is defined elsewhere: in a file that the shim links too,
 * or inline, where another language's bindings cannot call it.
 */
#define rdma_share_iova inline_iova
#include <rdma-share/pool.h>
#undef rdma_share_iova

#include "error.h"

typeof(inline_iova) rdma_share_iova;

uint64_t rdma_share_iova(const struct rdma_share_pool *pool, const void *ptr)
{
	return inline_iova(pool, ptr);
}

const char *rdma_share_last_error(void)
{
	return pool_error();
}

const char *rdma_share_last_error_attr(void)
{
	return pool_error_attr();
}
