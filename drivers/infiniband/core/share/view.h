/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_VIEW_H
#define _RDMA_SHARE_VIEW_H

#include <rdma/ib_user_share.h>

#include "mr.h"

/* The rights that part of an MR can carry */
#define IB_SHARE_ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | \
			 IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

/* Its parent is an MR. In this and the next, offsets count from the MR's start. */
struct ib_share_grant {
	struct ib_share share;
	struct ib_uverbs_share_range range;
};

/**
 * struct ib_share_view - A key over part of an MR
 * @share: Its parent is that MR or a grant. Its handle is its only holder.
 * @range: Its bytes and rights
 * @mr: The hardware object, or NULL before it is made and once it is destroyed
 * @id: The restrack id of that
 * @in_gate: For the gate of its grant
 */
struct ib_share_view {
	struct ib_share share;
	struct ib_uverbs_share_range range;
	struct ib_mr *mr;
	u32 id;
	struct list_head in_gate;
};

/**
 * struct ib_share_gate - How views get past a grant. Only grants have one.
 * @enter: Return its MR, which is good until @leave, or an ERR_PTR(). Nothing
 *	that user space can hold up for ever comes between the two.
 * @leave: Optional. It is given the view whose key was made meanwhile, or NULL.
 * @destroy_key: Optional. Call ib_share_destroy_key() on such a view.
 */
struct ib_share_gate {
	struct ib_share_mr *(*enter)(struct ib_share *grant);
	void (*leave)(struct ib_share *grant, struct ib_share_view *made);
	int (*destroy_key)(struct ib_share *grant, struct ib_share_view *view);
};

extern const struct uapi_definition uverbs_def_share_view[];

int ib_share_prepare_views(struct ib_share_mr *mr);
void *ib_share_alloc_grant(size_t size, const struct ib_share_kind *ops, struct ib_share_mr *mr,
			   const struct ib_uverbs_share_range *range);
struct ib_share_grant *ib_share_create_grant(struct ib_share_mr *mr,
					     const struct ib_uverbs_share_range *range);
void ib_share_show_bounds(struct seq_file *m, const struct ib_share_grant *grant);
int ib_share_export_grant(struct uverbs_attr_bundle *attrs, struct ib_uobject *uobj);

struct ib_share_view *ib_share_create_view(struct ib_share *source, struct ib_pd *pd,
					   const struct ib_uverbs_share_range *range,
					   const u64 *iova, const u64 *address);
int ib_share_make_key(struct ib_share_view *view, const struct ib_share_ops *driver,
		      struct ib_pd *pd, struct ib_mr *parent, const struct ib_mr_view_attr *attr);
int ib_share_destroy_key(struct ib_share_view *view);
int ib_share_view_destroy(struct ib_share *share);
void ib_share_show_view(struct seq_file *m, const struct ib_share_view *view);

#endif /* _RDMA_SHARE_VIEW_H */
