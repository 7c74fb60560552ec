// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The lifetime of shared objects.
 *
 * Shares form a tree, in which each holds its parent: an MR holds its PD.
 * share_view.c adds the shares that hold an MR.
 * share_queue.c adds CQs and QPs.
 *
 * Handles and export fds hold shares from outside. The creator's handle is a
 * holder like any other. The last put destroys the hardware object, returns
 * its charges, and moves on to the parent.
 *
 * A share knows nothing of contexts, and does not keep its device. Whoever
 * puts one must keep the device from being removed meanwhile.
 */
#include <kunit/visibility.h>
#include <linux/cred.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "core_priv.h"
#include "restrack.h"
#include "share_index.h"
#include "share_queue.h"
#include "share_revoke.h"

struct ib_share *ib_share_alloc(enum ib_share_type type)
{
	struct ib_share *share = kzalloc_obj(*share, GFP_KERNEL_ACCOUNT);

	if (!share)
		return ERR_PTR(-ENOMEM);
	refcount_set(&share->holders, 1);
	share->type = type;
	return share;
}

/* A PD or MR can outlive all its handles, so it needs a charge of its own. */
static struct ib_share *share_alloc_charged(enum ib_share_type type,
					    struct ib_pd *pd,
					    const struct rdma_restrack_entry *res)
{
	struct ib_share *share;
	int ret;

	/* rdma_restrack_add() can fail silently, which would hide the object. */
	if (!res->valid)
		return ERR_PTR(-ENOMEM);

	share = ib_share_alloc(type);
	if (IS_ERR(share))
		return share;

	ret = ib_rdmacg_try_charge(&share->cg_obj, pd->device,
				   RDMACG_RESOURCE_HCA_OBJECT);
	if (ret) {
		kfree(share);
		return ERR_PTR(ret);
	}

	share->pd = pd;
	share->res_id = res->id;
	share->uid = current_uid();
	return share;
}

/**
 * ib_share_create_pd - Hand a new PD over to its holders
 * @pd: The PD, which remains the caller's on failure
 *
 * Return: A share with the caller as its one holder, or an ERR_PTR().
 */
struct ib_share *ib_share_create_pd(struct ib_pd *pd)
{
	return share_alloc_charged(IB_SHARE_PD, pd, &pd->res);
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_create_pd);

static u64 next_mr_id(void)
{
	static atomic64_t last;

	/* Starting from the clock keeps ids unique when the module is reloaded. */
	atomic64_cmpxchg(&last, 0, ktime_get_ns());
	return atomic64_inc_return(&last);
}

/**
 * ib_share_create_mr - Hand an MR that current registered over to its holders
 * @pd: The share of the MR's PD
 * @mr: The MR, which remains the caller's on failure
 * @access: The flags it was registered with
 * @context_bound: It uses another object of the context, such as a DMA handle
 *
 * Return: A share with the caller as its one holder, or an ERR_PTR().
 */
struct ib_share *ib_share_create_mr(struct ib_share *pd, struct ib_mr *mr,
				    u32 access, bool context_bound)
{
	struct ib_umem *umem = mr->device->ops.share->mr_umem(mr);
	struct ib_share *share;

	share = share_alloc_charged(IB_SHARE_MR, pd->pd, &mr->res);
	if (IS_ERR(share))
		return share;

	share->parent = ib_share_get(pd);
	share->mr = mr;
	share->mr_id = next_mr_id();
	share->length = mr->length;
	share->access = access;
	ib_umem_payer_init(&share->payer);
	spin_lock_init(&share->charge_lock);
	xa_init_flags(&share->grants, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);

	/* A 32-bit kernel cuts a umem's length short, and would pin too little. */
	if (umem && !umem->is_odp && !umem->is_dmabuf && !context_bound &&
	    umem->length == mr->length)
		share->umem = umem;
	ib_share_index_add(share);
	return share;
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_create_mr);

/**
 * ib_share_charge - Charge the memory behind a share that is being exported
 * @share: A PD, which has none, or a share of an MR that can be exported
 *
 * The charge stays until the MR is freed, so nothing may fail after this.
 *
 * Return: 0, or -ENOMEM if the MR's registrant would be over its limit.
 */
int ib_share_charge(struct ib_share *share)
{
	struct ib_share *mr = ib_share_find(share, IB_SHARE_MR);
	int ret;

	if (!mr)
		return 0;

	spin_lock(&mr->charge_lock);
	ret = ib_umem_charge(mr->umem, &mr->payer);
	spin_unlock(&mr->charge_lock);
	return ret;
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_charge);

static int share_destroy(struct ib_share *share)
{
	struct ib_device *device;
	int ret;

	if (share->type == IB_SHARE_GRANT) {
		ib_share_unlink_grant(share);
		return 0;
	}
	if (share->type == IB_SHARE_VIEW)
		return ib_share_destroy_view(share);

	if (share->type == IB_SHARE_MR)
		ib_share_index_del(share);

	device = share->pd->device;
	if (share->type == IB_SHARE_MR)
		ret = ib_dereg_mr_user(share->mr, NULL);
	else if (atomic_read(&share->pd->usecnt))
		ret = -EBUSY;
	else
		ret = ib_dealloc_pd_user(share->pd, NULL);
	if (ret)
		return ret;

	ib_rdmacg_uncharge(&share->cg_obj, device, RDMACG_RESOURCE_HCA_OBJECT);
	ib_umem_payer_destroy(&share->payer);
	if (share->type == IB_SHARE_MR)
		xa_destroy(&share->grants);
	return 0;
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
	int ret;

	might_sleep();

	while (share && refcount_dec_and_test(&share->holders)) {
		if (ib_share_to_queue(share)) {
			ib_share_free_queue(ib_share_to_queue(share));
			return;
		}

		ret = share_destroy(share);
		if (ret) {
			ibdev_warn(share->pd->device,
				   "leaking shared %s %u: error %d\n",
				   share->mr ? "MR" : "PD", share->res_id, ret);
			return;
		}

		parent = share->parent;
		kfree_rcu(share, rcu);
		share = parent;
	}
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_put);
