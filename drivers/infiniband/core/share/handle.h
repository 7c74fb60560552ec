/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_HANDLE_H
#define _RDMA_SHARE_HANDLE_H

#include "../uobject_priv.h"
#include "object.h"

struct uverbs_attr_bundle;

/* The share that a uobject holds, or NULL. Its lock or a child keeps that. */
static inline struct ib_share *uobj_share(struct ib_uobject *uobj)
{
	if (!IS_ENABLED(CONFIG_INFINIBAND_USER_SHARE))
		return NULL;
	return rcu_dereference_check(uobj_priv(uobj)->share,
				     atomic_read(&uobj->usecnt) || uobj_has_children(uobj));
}

/* Give the caller's hold on @share to a uobject. */
static inline void uobj_share_set(struct ib_uobject *uobj, struct ib_share *share)
{
	rcu_assign_pointer(uobj_priv(uobj)->share, share);
}

void uobj_share_create(struct uverbs_attr_bundle *attrs, u16 handle_attr, struct ib_share *share,
		       void *object);
int uobj_share_destroy(struct ib_uobject *uobj);
void ib_share_show_context(struct seq_file *m, struct file *file);

#endif /* _RDMA_SHARE_HANDLE_H */
