/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef POOL_PROVIDE_H
#define POOL_PROVIDE_H

#include "claim.h"
#include "pool.h"

/* The pool to serve under @claim: an earlier server's if it survives, or a new one. */
struct pool *pool_provide(const struct pool_claim *claim,
			  const struct rdma_share_serve_attr *attr);

#endif /* POOL_PROVIDE_H */
