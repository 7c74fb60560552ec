/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Handles as holders: the hooks that tie uobjects to shares.
 *
 * pd->usecnt counts every context's objects, so it cannot say whether one
 * context's handle for a shareable PD is busy. Each such handle counts its own
 * children instead. A call that looks the handle up is one. If the call commits
 * a new uobject, of whatever type, that takes its place until it is destroyed.
 */
#ifndef _RDMA_CORE_SHARE_HANDLE_H
#define _RDMA_CORE_SHARE_HANDLE_H

#include <rdma/uverbs_std_types.h>

#include "share.h"

#ifdef CONFIG_INFINIBAND_USER_SHARE

/* The share that a uobject holds, or NULL. Its lock or a child keeps that. */
static inline struct ib_share *uobj_share(struct ib_uobject *uobj)
{
	/* The first export of a CQ or QP sets this under a read lock. */
	return rcu_dereference_check(uobj->share, atomic_read(&uobj->usecnt) ||
						  atomic_read(&uobj->children));
}

/* Give the caller's hold on @share to a new uobject. */
static inline void uobj_share_set(struct ib_uobject *uobj,
				  struct ib_share *share)
{
	if (share->type == IB_SHARE_PD)
		uobj->object = share->pd;
	else
		uobj->object = share->mr;
	rcu_assign_pointer(uobj->share, share);
}

static inline void uobj_share_lookup(struct ib_uobject *uobj,
				     struct uverbs_attr_bundle *attrs)
{
	struct ib_share *share = uobj_share(uobj);

	if (likely(!share) || share->type != IB_SHARE_PD)
		return;
	/* No method takes two PDs. */
	if (WARN_ON_ONCE(attrs->shared_pd))
		return;

	atomic_inc(&uobj->children);
	/* Whoever locks the handle after the caller unlocks it sees the child. */
	smp_mb__after_atomic();
	attrs->shared_pd = uobj;
}

static inline void uobj_share_commit(struct ib_uobject *uobj,
				     struct uverbs_attr_bundle *attrs)
{
	uobj->shared_pd = attrs->shared_pd;
	attrs->shared_pd = NULL;
}

static inline void uobj_share_put_child(struct ib_uobject *pd)
{
	if (likely(!pd))
		return;
	/* Pairs with uobj_share_destroy(): the child is gone before its PD. */
	smp_mb__before_atomic();
	atomic_dec(&pd->children);
}

static inline void uobj_share_orphan(struct ib_uobject *uobj)
{
	uobj_share_put_child(uobj->shared_pd);
	uobj->shared_pd = NULL;
}

/* Destroy the handle of a share, which drops that one hold. */
static inline int uobj_share_destroy(struct ib_uobject *uobj)
{
	struct ib_share *share = uobj_share(uobj);

	if (atomic_read_acquire(&uobj->children))
		return -EBUSY;

	/* A view has no other holder, so it can fail and be retried as any MR can. */
	if (share->type == IB_SHARE_VIEW) {
		int ret = ib_share_destroy_view(share);

		if (ret)
			return ret;
	}

	RCU_INIT_POINTER(uobj->share, NULL);
	ib_share_put(share);
	return 0;
}

/* Make a new MR's handle its first holder, if its PD is shareable. */
static inline int uobj_share_new_mr(struct ib_uobject *uobj, u32 access,
				    bool context_bound,
				    struct uverbs_attr_bundle *attrs)
{
	struct ib_mr *mr = uobj->object;
	struct ib_share *share;

	if (likely(!attrs->shared_pd))
		return 0;

	share = ib_share_create_mr(uobj_share(attrs->shared_pd), mr, access,
				   context_bound);
	if (IS_ERR(share))
		return PTR_ERR(share);

	mr->uobject = NULL;
	uobj_share_set(uobj, share);
	return 0;
}

#else /* CONFIG_INFINIBAND_USER_SHARE */

static inline struct ib_share *uobj_share(struct ib_uobject *uobj)
{
	return NULL;
}

static inline void uobj_share_lookup(struct ib_uobject *uobj,
				     struct uverbs_attr_bundle *attrs) {}
static inline void uobj_share_commit(struct ib_uobject *uobj,
				     struct uverbs_attr_bundle *attrs) {}
static inline void uobj_share_put_child(struct ib_uobject *pd) {}
static inline void uobj_share_orphan(struct ib_uobject *uobj) {}

static inline int uobj_share_destroy(struct ib_uobject *uobj)
{
	return 0;
}

static inline int uobj_share_new_mr(struct ib_uobject *uobj, u32 access,
				    bool context_bound,
				    struct uverbs_attr_bundle *attrs)
{
	return 0;
}

#endif /* CONFIG_INFINIBAND_USER_SHARE */
#endif /* _RDMA_CORE_SHARE_HANDLE_H */
