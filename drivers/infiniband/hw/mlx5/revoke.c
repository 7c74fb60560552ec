// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Revoked views. One has no mkey, and 0 in mmkey.key, but its handle's owner and
 * their peers still know the key. So no other view gets it while that handle exists.
 */
#include <linux/cleanup.h>
#include <linux/hashtable.h>
#include "share.h"

static DEFINE_HASHTABLE(revoked_views, 10);
static DEFINE_SPINLOCK(revoked_views_lock);

static struct mlx5_ib_view *find_revoked(struct ib_device *device, u32 key)
{
	struct mlx5_ib_view *view;

	lockdep_assert_held(&revoked_views_lock);

	hash_for_each_possible(revoked_views, view, revoked, key)
		if (view->mr.ibmr.lkey == key && view->mr.ibmr.device == device)
			return view;
	return NULL;
}

bool mlx5_ib_key_is_revoked(struct ib_device *device, u32 key)
{
	guard(spinlock)(&revoked_views_lock);
	return find_revoked(device, key);
}

int mlx5_ib_revoke_view(struct ib_mr *ibmr)
{
	struct mlx5_ib_view *view = container_of(ibmr, struct mlx5_ib_view, mr.ibmr);
	int err;

	/* The index is free for others before the command returns. */
	scoped_guard(spinlock, &revoked_views_lock)
		hash_add(revoked_views, &view->revoked, ibmr->lkey);

	err = mlx5_core_destroy_mkey(to_mdev(ibmr->device)->mdev, view->mr.mmkey.key);
	if (err) {
		guard(spinlock)(&revoked_views_lock);
		hash_del(&view->revoked);
		return err;
	}
	view->mr.mmkey.key = 0;
	return 0;
}

/* Return false, and do nothing, if @mr is any other kind of MR. */
bool mlx5_ib_free_revoked_view(struct mlx5_ib_mr *mr)
{
	struct mlx5_ib_view *view;

	if (mr->mmkey.key)
		return false;

	guard(spinlock)(&revoked_views_lock);
	view = find_revoked(mr->ibmr.device, mr->ibmr.lkey);
	if (!view || &view->mr != mr)
		return false;
	hash_del(&view->revoked);
	kfree(view);
	return true;
}
