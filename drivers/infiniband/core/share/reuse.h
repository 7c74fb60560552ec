/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_REUSE_H
#define _RDMA_SHARE_REUSE_H

#include "pd.h"

extern const struct uapi_definition uverbs_def_share_reuse[];

int ib_share_mark_pd(struct uverbs_attr_bundle *attrs, u16 handle_attr, u16 flags_attr);
struct ib_mr *ib_share_reuse_mr(struct ib_uobject *uobj, u64 start, u64 length, u64 iova,
				u32 access);

/*
 * If a new MR's PD handle is marked, try to make the MR by reuse. Return it, with
 * @uobj as its holder, or NULL for the caller to register one as usual.
 */
static inline struct ib_mr *uobj_reuse_mr(struct ib_uobject *uobj, u64 start, u64 length, u64 iova,
					  u32 access)
{
	struct ib_uobject *pd = uobj_priv(uobj)->parent;

	if (!IS_ENABLED(CONFIG_INFINIBAND_USER_SHARE) || likely(!pd || !uobj_priv(pd)->reuse))
		return NULL;
	return ib_share_reuse_mr(uobj, start, length, iova, access);
}

#endif /* _RDMA_SHARE_REUSE_H */
