// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Revoked views. One has no mkey, and 0 in mmkey.key, but its handle's owner and
 * their peers still know the key. So no other view gets it while that handle exists.
 */
#include <linux/hashtable.h>
#include "share.h"

static DEFINE_HASHTABLE(revoked_views, 10);
static DEFINE_SPINLOCK(revoked_views_lock);

/* The result is only good for comparing, unless the caller owns that view. */
static struct mlx5_ib_view *find_revoked(struct ib_device *device, u32 key)
{
	struct mlx5_ib_view *view;

	spin_lock(&revoked_views_lock);
	hash_for_each_possible(revoked_views, view, revoked, key)
		if (view->mr.ibmr.lkey == key && view->mr.ibmr.device == device)
			break;
	spin_unlock(&revoked_views_lock);
	return view;
}

static void forget_revoked(struct mlx5_ib_view *view)
{
	spin_lock(&revoked_views_lock);
	hash_del(&view->revoked);
	spin_unlock(&revoked_views_lock);
}

bool mlx5_ib_key_is_revoked(struct ib_device *device, u32 key)
{
	return find_revoked(device, key);
}

int mlx5_ib_revoke_view(struct ib_mr *ibmr)
{
	struct mlx5_ib_view *view = container_of(ibmr, struct mlx5_ib_view, mr.ibmr);
	int err;

	/* The index is free for others before the command returns. */
	spin_lock(&revoked_views_lock);
	hash_add(revoked_views, &view->revoked, ibmr->lkey);
	spin_unlock(&revoked_views_lock);

	err = mlx5_core_destroy_mkey(to_mdev(ibmr->device)->mdev, view->mr.mmkey.key);
	if (err)
		forget_revoked(view);
	else
		view->mr.mmkey.key = 0;
	return err;
}

/* Return false, and do nothing, if @mr is any other kind of MR. */
bool mlx5_ib_free_revoked_view(struct mlx5_ib_mr *mr)
{
	struct mlx5_ib_view *view;

	if (mr->mmkey.key)
		return false;

	view = find_revoked(mr->ibmr.device, mr->ibmr.lkey);
	if (!view || &view->mr != mr)
		return false;
	forget_revoked(view);
	kfree(view);
	return true;
}
