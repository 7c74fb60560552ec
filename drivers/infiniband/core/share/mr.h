/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_MR_H
#define _RDMA_SHARE_MR_H

#include "../umem_charge.h"
#include "pd.h"

/**
 * struct ib_share_mr - An MR in a shareable PD, which is its parent
 * @hw: Its holders and its restrack id
 * @mr: The hardware object
 * @serial: A number which, unlike a restrack id, is never used again
 * @length: Of @mr, for those who have no hold
 * @access: The flags that it was registered with
 * @umem: Its pinned pages, or NULL if it cannot be exported
 * @marks: For whoever seeks in @umem, or NULL. They are freed with the MR.
 * @payer: Who is charged for @umem
 * @charge_lock: Serializes charging it
 * @gates: For those of its children that must be found from it
 * @registrant: The process that registered it, for its PID namespace
 * @by_id: In the table of all shared MRs
 */
struct ib_share_mr {
	struct ib_share_hw hw;
	struct ib_mr *mr;
	u64 serial;
	u64 length;
	u32 access;
	struct ib_umem *umem;
	struct ib_umem_mark *marks;
	struct ib_umem_payer payer;
	struct mutex charge_lock; /* only the lock of shared pins nests in it */
	struct xarray gates;
	struct pid *registrant;
	struct hlist_node by_id;
};

extern const struct ib_share_kind ib_share_mr_ops;
extern const struct uapi_definition uverbs_def_share_mr[];

/* The MR that @share is, or NULL if it is something else or is NULL */
static inline struct ib_share_mr *to_share_mr(struct ib_share *share)
{
	if (!share || share->ops != &ib_share_mr_ops)
		return NULL;
	return container_of(share, struct ib_share_mr, hw.share);
}

static inline const struct ib_share_ops *ib_share_mr_driver(struct ib_share_mr *mr)
{
	return to_share_pd(mr->hw.share.parent)->driver;
}

struct ib_share_mr *ib_share_create_mr(struct ib_share_pd *pd, struct ib_mr *mr, u32 access,
				       bool context_bound);
struct ib_share_mr *ib_share_get_mr_by_id(struct ib_device *device, u32 id);
void ib_share_show_mr(struct seq_file *m, u32 id, const struct ib_share_pd *pd, u64 length,
		      u32 access, kuid_t uid);
int ib_share_charge(struct ib_share_mr *mr);
int ib_share_export_charge(struct ib_share *share, struct ib_uobject *uobj);
int ib_share_copy_mr_info(struct uverbs_attr_bundle *attrs, u16 info_attr, const struct ib_mr *mr,
			  u32 access);

/* Make a new MR's handle its first holder, if its PD is shareable and it holds nothing yet. */
static inline int uobj_share_new_mr(struct ib_uobject *uobj, u32 access, bool context_bound)
{
	struct ib_uobject *pd = uobj_priv(uobj)->parent;
	struct ib_share_mr *mr;

	if (likely(!pd || !uobj_share(pd)) || uobj_share(uobj))
		return 0;

	mr = ib_share_create_mr(to_share_pd(uobj_share(pd)), uobj->object, access, context_bound);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	uobj_share_set(uobj, &mr->hw.share);
	return 0;
}

#endif /* _RDMA_SHARE_MR_H */
