/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_CORE_UOBJECT_PRIV_H
#define _RDMA_CORE_UOBJECT_PRIV_H

#include <rdma/ib_verbs.h>

/**
 * struct ib_uobject_priv - A uobject, with what drivers need not see of it
 * @share: The shared object that this handle holds, or NULL
 * @parent: The handle that this one was made through and keeps busy, or NULL
 * @children: How many have this one as their @parent
 * @reuse: For a PD, whether its MRs are to be made by reuse. For an MR, what came of that.
 * @uobj: The start of the type's own struct
 */
struct ib_uobject_priv {
	struct ib_share __rcu *share;
	struct ib_uobject *parent;
	atomic_t children;
	u32 reuse;
	struct ib_uobject uobj;
};

static inline struct ib_uobject_priv *uobj_priv(struct ib_uobject *uobj)
{
	return container_of(uobj, struct ib_uobject_priv, uobj);
}

/* User space decides how many there are, and some have no hardware object. */
static inline struct ib_uobject *uobj_zalloc(size_t size)
{
	struct ib_uobject_priv *priv;

	priv = kzalloc(offsetof(typeof(*priv), uobj) + size, GFP_KERNEL_ACCOUNT);
	return priv ? &priv->uobj : NULL;
}

static inline void uobj_free_rcu(struct ib_uobject *uobj)
{
	kfree_rcu(uobj_priv(uobj), uobj.rcu);
}

void uobj_set_parent(struct ib_uobject *child, struct ib_uobject *parent);

static inline void uobj_drop_parent(struct ib_uobject *child)
{
	struct ib_uobject *parent = uobj_priv(child)->parent;

	if (likely(!parent))
		return;
	uobj_priv(child)->parent = NULL;
	/* Pairs with uobj_has_children(): the child is gone before its parent. */
	smp_mb__before_atomic();
	atomic_dec(&uobj_priv(parent)->children);
}

static inline bool uobj_has_children(struct ib_uobject *uobj)
{
	return atomic_read_acquire(&uobj_priv(uobj)->children);
}

#endif /* _RDMA_CORE_UOBJECT_PRIV_H */
