/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_CORE_SHARE_VIEW_H
#define _RDMA_CORE_SHARE_VIEW_H

#include <rdma/ib_user_share.h>

#include "share.h"

struct ib_share *ib_share_create_grant(struct ib_share *mr,
				       const struct ib_uverbs_share_range *range,
				       u64 tag);
struct ib_share *ib_share_create_view(struct ib_share *source, struct ib_pd *pd,
				      const struct ib_uverbs_share_range *range,
				      const u64 *iova,
				      const u64 *address);
int ib_share_check_mapped(struct ib_share *source,
			  const struct ib_mr_view_attr *attr, u64 address);

#endif /* _RDMA_CORE_SHARE_VIEW_H */
