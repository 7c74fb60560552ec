/* SPDX-License-Identifier: GPL-2.0 */
/* Grants and views, in the manner of share.h and holder.h. */
#ifndef RDMA_LIB_VIEW_H
#define RDMA_LIB_VIEW_H

#include "holder.h"
#include "raw_view.h"

int share_grant_mr(struct ibv_mr *mr, const struct ib_uverbs_share_range *grant);
/* @range and @iova may be NULL. */
struct ibv_mr *share_view_mr(struct ibv_pd *pd, int fd, const struct ib_uverbs_share_range *range,
			     const uint64_t *iova, struct ib_uverbs_share_mr_info *info);

/* Leaves @fd open in the caller. A holder with no PD allocates a private one. */
int holder_view(struct holder *h, int fd, const struct ib_uverbs_share_range *range);

#endif /* RDMA_LIB_VIEW_H */
