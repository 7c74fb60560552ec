// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Finding a shared MR by its restrack id. The index holds nothing: an MR leaves
 * it after its last put, and before its id can be used again.
 */
#include <linux/cred.h>
#include <linux/hashtable.h>

#include "share_index.h"

static DEFINE_HASHTABLE(shared_mrs, 8);
static DEFINE_SPINLOCK(shared_mrs_lock);

void ib_share_index_add(struct ib_share *mr)
{
	spin_lock(&shared_mrs_lock);
	hash_add(shared_mrs, &mr->in_index, mr->res_id);
	spin_unlock(&shared_mrs_lock);
}

void ib_share_index_del(struct ib_share *mr)
{
	spin_lock(&shared_mrs_lock);
	hash_del(&mr->in_index);
	spin_unlock(&shared_mrs_lock);
}

/* Even a brief hold would let a revoked grantee keep the MR pinned. */
static struct ib_share *get_if_allowed(struct ib_share *mr, bool admin)
{
	if (!admin && !uid_eq(mr->uid, current_uid()))
		return ERR_PTR(-EPERM);
	return refcount_inc_not_zero(&mr->holders) ? mr : ERR_PTR(-ENOENT);
}

/**
 * ib_share_get_by_id - Take a hold on a shared MR that current's user registered
 * @device: A device that the caller keeps from being removed
 * @id: The MR's restrack id
 * @admin: Any user's will do
 *
 * Return: The share, or ERR_PTR(-EPERM) if that MR is another user's, is a view or
 * is not shared, or ERR_PTR(-ENOENT).
 */
struct ib_share *ib_share_get_by_id(struct ib_device *device, u32 id, bool admin)
{
	struct rdma_restrack_entry *res;
	struct ib_share *mr;

	spin_lock(&shared_mrs_lock);
	hash_for_each_possible(shared_mrs, mr, in_index, id) {
		if (mr->res_id == id && mr->pd->device == device) {
			mr = get_if_allowed(mr, admin);
			break;
		}
	}
	spin_unlock(&shared_mrs_lock);
	if (mr)
		return mr;

	res = rdma_restrack_get_byid(device, RDMA_RESTRACK_MR, id);
	if (IS_ERR(res))
		return ERR_CAST(res);
	rdma_restrack_put(res);
	return ERR_PTR(-EPERM);
}
