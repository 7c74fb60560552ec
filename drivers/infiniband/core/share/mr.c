// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Shared MRs. Every MR that is registered in a shareable PD is one.
 *
 * The table by id holds nothing: an MR leaves it after its last put, and before
 * its id can be used again.
 */
#include <kunit/visibility.h>
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/pid.h>
#include <linux/timekeeping.h>
#include <rdma/ib_user_share.h>

#include "export.h"
#include "mr.h"

static DEFINE_HASHTABLE(mrs_by_id, 8);
static DEFINE_SPINLOCK(mrs_lock);

static int mr_destroy(struct ib_share *share)
{
	struct ib_share_mr *mr = to_share_mr(share);
	int ret;

	scoped_guard(spinlock, &mrs_lock)
		hash_del(&mr->by_id);

	ret = ib_share_hw_destroyed(&mr->hw, "MR", ib_dereg_mr_user(mr->mr, NULL));
	if (ret)
		return ret;

	ib_umem_payer_destroy(&mr->payer);
	xa_destroy(&mr->gates);
	kvfree(mr->marks);
	put_pid(mr->registrant);
	return 0;
}

void ib_share_show_mr(struct seq_file *m, u32 id, const struct ib_share_pd *pd, u64 length,
		      u32 access, kuid_t uid)
{
	seq_printf(m, "rdma-mr:\tmrn=%u pdn=%u length=%llu access=0x%x uid=%u", id, pd->hw.id,
		   length, access, from_kuid_munged(seq_user_ns(m), uid));
}

static void mr_show(struct seq_file *m, struct ib_share *share)
{
	struct ib_share_mr *mr = to_share_mr(share);

	ib_share_show_mr(m, mr->hw.id, to_share_pd(share->parent), mr->length, mr->access,
			 mr->hw.uid);
}

static void mr_show_id(struct seq_file *m, struct ib_share *share)
{
	seq_printf(m, "share-mr-id:\t%llu\n", to_share_mr(share)->serial);
}

/* Charge its registrant, once and until it is freed. Return 0, or -ENOMEM. */
int ib_share_charge(struct ib_share_mr *mr)
{
	int ret;

	mutex_lock(&mr->charge_lock);
	ret = ib_umem_charge(mr->umem, &mr->payer);
	mutex_unlock(&mr->charge_lock);
	return ret;
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_charge);

/* The export() of whatever is exported through an MR's handle */
int ib_share_export_charge(struct ib_share *share, struct ib_uobject *uobj)
{
	return ib_share_charge(to_share_mr(uobj_share(uobj)));
}

const struct ib_share_kind ib_share_mr_ops = {
	.destroy = mr_destroy,
	.show = mr_show,
	.show_id = mr_show_id,
	.export = ib_share_export_charge,
};
EXPORT_SYMBOL_IF_KUNIT(ib_share_mr_ops);

static u64 next_serial(void)
{
	static atomic64_t last;

	/* Starting from the clock keeps them unique when the module is reloaded. */
	atomic64_cmpxchg(&last, 0, ktime_get_ns());
	return atomic64_inc_return(&last);
}

/**
 * ib_share_create_mr - Hand an MR that current registered over to its holders
 * @pd: Its PD
 * @ibmr: The MR, which remains the caller's on failure
 * @access: The flags it was registered with
 * @context_bound: It uses another object of the context, such as a DMA handle
 *
 * Return: A share with the caller as its one holder, or an ERR_PTR().
 */
struct ib_share_mr *ib_share_create_mr(struct ib_share_pd *pd, struct ib_mr *ibmr, u32 access,
				       bool context_bound)
{
	struct ib_umem *umem = pd->driver->mr_umem(ibmr);
	struct ib_share_mr *mr;

	mr = ib_share_alloc_hw(sizeof(*mr), &ib_share_mr_ops, &pd->hw.share, ibmr->device,
			       &ibmr->res);
	if (IS_ERR(mr))
		return mr;

	ibmr->uobject = NULL;
	mr->mr = ibmr;
	mr->serial = next_serial();
	mr->length = ibmr->length;
	mr->access = access;
	mr->registrant = get_pid(task_tgid(current));
	ib_umem_payer_init(&mr->payer);
	mutex_init(&mr->charge_lock);
	xa_init_flags(&mr->gates, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);

	/* A 32-bit kernel cuts a umem's length short, and would pin too little. */
	if (umem && !umem->is_odp && !umem->is_dmabuf && !context_bound &&
	    umem->length == ibmr->length)
		mr->umem = umem;

	scoped_guard(spinlock, &mrs_lock)
		hash_add(mrs_by_id, &mr->by_id, mr->hw.id);
	return mr;
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_create_mr);

/* Containers often have one user, but cannot see into each other's PID namespaces. */
static bool is_registrant(struct ib_share_mr *mr)
{
	return uid_eq(mr->hw.uid, current_uid()) && pid_vnr(mr->registrant);
}

/* Even a brief hold would let a stranger keep the MR pinned. */
static struct ib_share_mr *get_by_id(struct ib_device *device, u32 id, bool admin)
{
	struct ib_share_mr *mr;

	spin_lock(&mrs_lock);
	hash_for_each_possible(mrs_by_id, mr, by_id, id) {
		if (mr->hw.id != id || mr->hw.device != device)
			continue;
		if (!admin && !is_registrant(mr))
			mr = ERR_PTR(-EPERM);
		else if (!refcount_inc_not_zero(&mr->hw.share.holders))
			mr = ERR_PTR(-ENOENT);
		break;
	}
	spin_unlock(&mrs_lock);
	return mr;
}

/**
 * ib_share_get_mr_by_id - Take a hold on an MR for its registrant or an administrator
 * @device: A device that the caller keeps from being removed
 * @id: The MR's restrack id
 *
 * Return: The MR, or ERR_PTR(-EPERM) if current is neither or it is not a shared
 * MR, or ERR_PTR(-ENOENT).
 */
struct ib_share_mr *ib_share_get_mr_by_id(struct ib_device *device, u32 id)
{
	struct ib_share_mr *mr = get_by_id(device, id, false);
	struct rdma_restrack_entry *res;

	if (mr == ERR_PTR(-EPERM) && capable(CAP_SYS_ADMIN))
		mr = get_by_id(device, id, true);
	if (mr)
		return mr;

	res = rdma_restrack_get_byid(device, RDMA_RESTRACK_MR, id);
	if (IS_ERR(res))
		return ERR_CAST(res);
	rdma_restrack_put(res);
	return ERR_PTR(-EPERM);
}

int ib_share_copy_mr_info(struct uverbs_attr_bundle *attrs, u16 info_attr, const struct ib_mr *mr,
			  u32 access)
{
	const struct ib_uverbs_share_mr_info info = {
		.iova = mr->iova,
		.length = mr->length,
		.lkey = mr->lkey,
		.rkey = mr->rkey,
		.access = access,
	};

	return uverbs_copy_to(attrs, info_attr, &info, sizeof(info));
}

static int UVERBS_HANDLER(UVERBS_METHOD_MR_IMPORT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_pd *pd = uverbs_attr_get_obj(attrs, UVERBS_ATTR_MR_IMPORT_PD_HANDLE);
	struct ib_share *source = ib_share_get_from_fd(attrs, UVERBS_ATTR_MR_IMPORT_FD);
	struct ib_share_mr *mr;
	int ret;

	if (IS_ERR(source))
		return PTR_ERR(source);

	mr = to_share_mr(source);
	if (!mr || mr->mr->pd != pd) {
		ret = source->ops->gate ? -EACCES : -EINVAL;
		ib_share_put(source);
		return ret;
	}

	uobj_share_create(attrs, UVERBS_ATTR_MR_IMPORT_HANDLE, source, mr->mr);
	return ib_share_copy_mr_info(attrs, UVERBS_ATTR_MR_IMPORT_RESP_INFO, mr->mr, mr->access);
}

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_MR_IMPORT,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_MR_IMPORT_HANDLE,
					    UVERBS_OBJECT_MR, UVERBS_ACCESS_NEW, UA_MANDATORY),
			    UVERBS_ATTR_RAW_FD(UVERBS_ATTR_MR_IMPORT_FD, UA_MANDATORY),
			    UVERBS_ATTR_IDR(UVERBS_ATTR_MR_IMPORT_PD_HANDLE,
					    UVERBS_OBJECT_PD, UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_MR_IMPORT_RESP_INFO,
						UVERBS_ATTR_TYPE(struct ib_uverbs_share_mr_info),
						UA_MANDATORY));

ADD_UVERBS_METHODS(mr_methods, UVERBS_OBJECT_MR, &UVERBS_METHOD(UVERBS_METHOD_MR_IMPORT));

const struct uapi_definition uverbs_def_share_mr[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_MR, &mr_methods),
	{}
};
