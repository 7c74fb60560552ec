/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The sharing methods on libibverbs' objects, which ibv_dealloc_pd() and
 * ibv_dereg_mr() release. A call that returns a pointer sets errno on failure.
 */
#ifndef RDMA_LIB_SHARE_H
#define RDMA_LIB_SHARE_H

#include <infiniband/verbs.h>

#include "raw_share.h"

struct ibv_pd *share_alloc_pd(struct ibv_context *context);
int share_export_pd(struct ibv_pd *pd);
int share_export_mr(struct ibv_mr *mr);
struct ibv_pd *share_import_pd(struct ibv_context *context, int fd);
/* The MR's addr is its IOVA. */
struct ibv_mr *share_import_mr(struct ibv_pd *pd, int fd, struct ib_uverbs_share_mr_info *info);

/* What those are made of. @handle is what a raw_*() call returned. */
struct raw share_raw(struct ibv_context *context);
struct ibv_pd *share_wrap_pd(struct ibv_context *context, int handle);
struct ibv_mr *share_wrap_mr(struct ibv_pd *pd, int handle,
			     const struct ib_uverbs_share_mr_info *info);

#endif /* RDMA_LIB_SHARE_H */
