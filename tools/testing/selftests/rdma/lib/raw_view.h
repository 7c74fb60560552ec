/* SPDX-License-Identifier: GPL-2.0 */
/* Grants and views, in the manner of raw.h. */
#ifndef RDMA_LIB_RAW_VIEW_H
#define RDMA_LIB_RAW_VIEW_H

#include "raw_share.h"

#define RANGE(offset, length, access) (&(struct ib_uverbs_share_range){ offset, length, access, 0 })

int raw_grant_mr(const struct raw *ctx, uint32_t mr, const struct ib_uverbs_share_range *grant);
/* Any pointer but @ctx may be NULL. */
int raw_view_mr(const struct raw *ctx, int fd, uint32_t pd,
		const struct ib_uverbs_share_range *range, const uint64_t *iova,
		struct ib_uverbs_share_mr_info *info);
int raw_mapped_view_mr(const struct raw *ctx, int fd, uint32_t pd,
		       const struct ib_uverbs_share_range *range, const uint64_t *iova,
		       const uint64_t *address, struct ib_uverbs_share_mr_info *info);

#endif /* RDMA_LIB_RAW_VIEW_H */
