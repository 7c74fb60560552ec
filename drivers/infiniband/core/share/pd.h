/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_PD_H
#define _RDMA_SHARE_PD_H

#include "../rdma_core.h"
#include "../uverbs.h"
#include "handle.h"

/**
 * struct ib_share_pd - A shareable PD
 * @hw: Its holders and its restrack id
 * @pd: The hardware object
 * @driver: The operations of its device
 * @on_destroy: Called when its last holder has left, or NULL
 */
struct ib_share_pd {
	struct ib_share_hw hw;
	struct ib_pd *pd;
	const struct ib_share_ops *driver;
	struct callback_head *on_destroy;
};

extern const struct uapi_definition uverbs_def_share_pd[];

static inline struct ib_share_pd *to_share_pd(struct ib_share *share)
{
	return container_of(share, struct ib_share_pd, hw.share);
}

struct ib_share_pd *ib_share_create_pd(struct ib_pd *pd);
struct ib_share_pd *ib_share_alloc_pd(struct uverbs_attr_bundle *attrs, u16 handle_attr);
int ib_share_import_pd(struct uverbs_attr_bundle *attrs);
void ib_share_link_to_pd(struct uverbs_attr_bundle *attrs, const unsigned long *uobjects);

/*
 * Lock a PD for a write() command that makes @child in it. If that is NULL, the
 * command is not for shareable PDs.
 */
static inline struct ib_pd *uobj_get_pd_read(u32 handle, struct ib_uobject *child,
					     struct uverbs_attr_bundle *attrs)
{
	struct ib_uobject *uobj = uobj_get_read(UVERBS_OBJECT_PD, handle, attrs);

	if (IS_ERR(uobj) || likely(!uobj_share(uobj)))
		return _uobj_get_obj_read(uobj);
	if (!child) {
		uobj_put_read(uobj);
		return ERR_PTR(-EOPNOTSUPP);
	}
	uobj_set_parent(child, uobj);
	return uobj->object;
}

/* A shareable PD has many uobjects, and so no pd->uobject. */
static inline void uobj_put_pd_read(struct ib_pd *pd, struct ib_uobject *child)
{
	uobj_put_read(pd->uobject ?: uobj_priv(child)->parent);
}

#endif /* _RDMA_SHARE_PD_H */
