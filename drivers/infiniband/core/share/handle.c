// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Handles as holders. Each has one hold on one share, and is destroyed by the
 * usual command of its type.
 */
#include <kunit/visibility.h>
#include <linux/rcupdate_wait.h>

#include "export.h"
#include "handle.h"

/* A call's new handle takes over the caller's hold, even if the call then fails. */
void uobj_share_create(struct uverbs_attr_bundle *attrs, u16 handle_attr, struct ib_share *share,
		       void *object)
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs, handle_attr);

	uobj->object = object;
	uobj_share_set(uobj, share);
	uverbs_finalize_uobj_create(attrs, handle_attr);
}

/* Destroy the handle of a share, which drops that one hold. */
int uobj_share_destroy(struct ib_uobject *uobj)
{
	struct ib_share *share = uobj_share(uobj);
	int ret;

	if (uobj_has_children(uobj))
		return -EBUSY;

	ret = share->ops->drop_handle ? share->ops->drop_handle(share, uobj) : 0;
	if (ret)
		return ret;

	uobj_share_set(uobj, NULL);
	ib_share_put(share);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(uobj_share_destroy);

/* This locks no uobject, as that could fail the context's own calls with EBUSY. */
void ib_share_show_context(struct seq_file *m, struct file *file)
{
	struct ib_uverbs_file *ufile = file->private_data;
	struct ib_uobject *uobj;
	struct ib_share *share;
	unsigned long handle;
	bool first = true;
	int srcu_key;

	srcu_key = srcu_read_lock(&ufile->device->disassociate_srcu);
	rcu_read_lock();
	xa_for_each(&ufile->idr, handle, uobj) {
		share = uobj_share(uobj);
		if (share) {
			if (first && !ib_share_show_device(m, ufile->device))
				break;
			first = false;
			share->ops->show(m, share);
			seq_printf(m, " handle=%lu\n", handle);
			if (seq_has_overflowed(m))
				break;
		}
		cond_resched_rcu();
	}
	rcu_read_unlock();
	srcu_read_unlock(&ufile->device->disassociate_srcu, srcu_key);
}
