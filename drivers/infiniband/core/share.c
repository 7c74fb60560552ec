// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The lifetime of shared objects.
 *
 * Shares form a tree, in which each holds its parent:
 *
 *	PD <- MR <- grant <- view
 *	       ^------------ view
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
#include <linux/overflow.h>
#include <linux/slab.h>

#include "core_priv.h"
#include "restrack.h"
#include "share.h"

/* The rights that a grant or a view can carry */
#define IB_SHARE_ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | \
			 IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

static struct ib_share *share_alloc(enum ib_share_type type)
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

	share = share_alloc(type);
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
	share->length = mr->length;
	share->access = access;
	ib_umem_payer_init(&share->payer);
	spin_lock_init(&share->charge_lock);

	/* A 32-bit kernel cuts a umem's length short, and would pin too little. */
	if (umem && !umem->is_odp && !umem->is_dmabuf && !context_bound &&
	    umem->length == mr->length)
		share->umem = umem;
	return share;
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_create_mr);

/* Check @range against @outer, and put it in @attr as a range of the MR. */
static int share_narrow(struct ib_share *outer,
			const struct ib_uverbs_share_range *range,
			struct ib_mr_view_attr *attr)
{
	struct ib_device *device = ib_share_find(outer, IB_SHARE_MR)->mr->device;
	u32 access = range->access & ~IB_ACCESS_OPTIONAL;

	if (range->reserved || !range->length || range->length > outer->length ||
	    range->offset > outer->length - range->length)
		return -EINVAL;
	if ((access & ~IB_SHARE_ACCESS) || ib_check_mr_access(device, access))
		return -EINVAL;
	if (access & ~outer->access)
		return -EACCES;

	attr->offset = outer->offset + range->offset;
	attr->length = range->length;
	attr->access = access;
	return 0;
}

static struct ib_share *share_alloc_part(enum ib_share_type type,
					 struct ib_share *parent,
					 const struct ib_mr_view_attr *attr)
{
	struct ib_share *share = share_alloc(type);

	if (IS_ERR(share))
		return share;
	share->parent = ib_share_get(parent);
	share->offset = attr->offset;
	share->length = attr->length;
	share->access = attr->access;
	return share;
}

/**
 * ib_share_create_grant - Set part of an MR aside for views
 * @mr: The share of an MR
 * @range: The bytes and rights, unchecked
 *
 * Return: A share with the caller as its one holder, or an ERR_PTR().
 */
struct ib_share *ib_share_create_grant(struct ib_share *mr,
				       const struct ib_uverbs_share_range *range)
{
	struct ib_mr_view_attr attr;
	int ret;

	ret = share_narrow(mr, range, &attr);
	if (ret)
		return ERR_PTR(ret);
	return share_alloc_part(IB_SHARE_GRANT, mr, &attr);
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_create_grant);

/**
 * ib_share_create_view - Have the driver make a key over part of an MR
 * @source: The share of an exported MR, or a grant
 * @pd: The PD of the new key. The caller keeps it until the view is put.
 * @range: The bytes and rights within @source, unchecked, or NULL for all
 * @iova: The first byte's address, unchecked, or NULL for its page offset
 *
 * Return: A share with the caller as its one holder, or an ERR_PTR().
 */
struct ib_share *ib_share_create_view(struct ib_share *source, struct ib_pd *pd,
				      const struct ib_uverbs_share_range *range,
				      const u64 *iova)
{
	struct ib_mr *mr, *parent = ib_share_find(source, IB_SHARE_MR)->mr;
	const struct ib_uverbs_share_range all = {
		.length = source->length,
		.access = source->access & IB_SHARE_ACCESS,
	};
	struct ib_mr_view_attr attr;
	struct ib_share *share;
	u64 page_offset, last;
	int ret;

	ret = share_narrow(source, range ?: &all, &attr);
	if (ret)
		return ERR_PTR(ret);

	page_offset = (parent->iova + attr.offset) & ~PAGE_MASK;
	attr.iova = iova ? *iova : page_offset;
	if ((attr.iova & ~PAGE_MASK) != page_offset ||
	    check_add_overflow(attr.iova, attr.length - 1, &last))
		return ERR_PTR(-EINVAL);

	share = share_alloc_part(IB_SHARE_VIEW, source, &attr);
	if (IS_ERR(share))
		return share;

	mr = pd->device->ops.share->reg_view(pd, parent, &attr);
	if (IS_ERR(mr)) {
		ib_share_put(share);
		return ERR_CAST(mr);
	}

	mr->device = pd->device;
	mr->pd = pd;
	mr->type = IB_MR_TYPE_USER;
	mr->iova = attr.iova;
	mr->length = attr.length;
	atomic_inc(&pd->usecnt);

	rdma_restrack_new(&mr->res, RDMA_RESTRACK_MR);
	rdma_restrack_set_name(&mr->res, NULL);
	rdma_restrack_add(&mr->res);

	share->mr = mr;
	share->res_id = mr->res.id;
	if (!mr->res.valid) {
		ib_share_put(share);
		return ERR_PTR(-ENOMEM);
	}
	return share;
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_create_view);

/**
 * ib_share_charge - Charge the memory behind a share that is being exported
 * @share: A PD, which has none, an MR that can be exported, or a grant of one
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

	if (share->type == IB_SHARE_GRANT || share->type == IB_SHARE_VIEW)
		return share->mr ? ib_dereg_mr_user(share->mr, NULL) : 0;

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
		ret = share_destroy(share);
		if (ret) {
			ibdev_warn(ib_share_find(share, IB_SHARE_PD)->pd->device,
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
