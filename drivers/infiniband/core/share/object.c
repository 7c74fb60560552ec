// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The lifetime of a shared object of any kind, here called a share.
 *
 * Shares form a tree, in which each holds its parent: an MR holds its PD.
 * Handles and export fds hold shares from outside. The creator's handle is a
 * holder like any other. The last put destroys the share, and moves on to its
 * parent.
 *
 * A share knows nothing of contexts, and does not keep its device. Whoever
 * puts one must keep the device from being removed meanwhile.
 */
#include <kunit/visibility.h>
#include <linux/cred.h>

#include "../core_priv.h"
#include "object.h"

/**
 * ib_share_alloc - Allocate a zeroed struct that starts with a share
 * @size: Of that struct
 * @ops: Its kind
 * @parent: What it is to take a hold on, or NULL
 *
 * Return: The struct, with the caller as its one holder, or an ERR_PTR().
 */
void *ib_share_alloc(size_t size, const struct ib_share_kind *ops, struct ib_share *parent)
{
	struct ib_share *share = kzalloc(size, GFP_KERNEL_ACCOUNT);

	if (!share)
		return ERR_PTR(-ENOMEM);
	refcount_set(&share->holders, 1);
	share->ops = ops;
	share->parent = parent ? ib_share_get(parent) : NULL;
	return share;
}

/* The same for one that starts with a struct ib_share_hw, for the object of @res */
void *ib_share_alloc_hw(size_t size, const struct ib_share_kind *ops, struct ib_share *parent,
			struct ib_device *device, const struct rdma_restrack_entry *res)
{
	struct ib_rdmacg_object cg_obj = {};
	struct ib_share_hw *hw;
	int ret;

	/* rdma_restrack_add() can fail silently, which would hide the object. */
	if (!res->valid)
		return ERR_PTR(-ENOMEM);

	ret = ib_rdmacg_try_charge(&cg_obj, device, RDMACG_RESOURCE_HCA_OBJECT);
	if (ret)
		return ERR_PTR(ret);

	hw = ib_share_alloc(size, ops, parent);
	if (IS_ERR(hw)) {
		ib_rdmacg_uncharge(&cg_obj, device, RDMACG_RESOURCE_HCA_OBJECT);
		return hw;
	}
	hw->device = device;
	hw->cg_obj = cg_obj;
	hw->id = res->id;
	hw->uid = current_uid();
	return hw;
}

/* Return the charge, unless destroying the object gave an error. That is passed on. */
int ib_share_hw_destroyed(struct ib_share_hw *hw, const char *name, int err)
{
	if (err)
		ibdev_warn(hw->device, "leaking shared %s %u: error %d\n", name, hw->id, err);
	else
		ib_rdmacg_uncharge(&hw->cg_obj, hw->device, RDMACG_RESOURCE_HCA_OBJECT);
	return err;
}

/**
 * ib_share_put - Drop one hold, and free what nobody holds any more
 * @share: The share, whose device the caller keeps from being removed
 *
 * This cannot fail. If the driver refuses, hardware may still reach the pages,
 * so the object leaks with its pins, its charges and all that it holds.
 */
void ib_share_put(struct ib_share *share)
{
	struct ib_share *parent;

	might_sleep();

	while (share && refcount_dec_and_test(&share->holders) && !share->ops->destroy(share)) {
		parent = share->parent;
		kfree_rcu(share, rcu);
		share = parent;
	}
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_put);
