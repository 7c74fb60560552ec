/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_REVOKE_H
#define _RDMA_SHARE_REVOKE_H

#include "view.h"

extern const struct uapi_definition uverbs_def_share_revoke[];

struct ib_share *ib_share_create_revocable(struct ib_share_mr *mr,
					   const struct ib_uverbs_share_range *range, u64 tag);
int ib_share_export_revocable(struct uverbs_attr_bundle *attrs, struct ib_uobject *uobj);
int ib_share_revoke_tagged(struct ib_share_mr *mr, u64 tag, u64 mask);

#endif /* _RDMA_SHARE_REVOKE_H */
