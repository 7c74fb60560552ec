// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Revoked views. One has no mkey, and 0 in mmkey.key, but its handle's owner and
 * their peers still know the key. So no other view gets it while that handle exists.
 */
#include <linux/hashtable.h>
#include "revoke.h"

/* Each try gets a revoked key only if its index and its variant both match. */
#define MAX_KEY_TRIES 16

static DEFINE_HASHTABLE(revoked_views, 10);
static DEFINE_SPINLOCK(revoked_views_lock);

/* The result is only good for comparing, unless the caller owns that view. */
static struct mlx5_ib_view *find_revoked(struct ib_device *device, u32 key)
{
	struct mlx5_ib_view *view;

	spin_lock(&revoked_views_lock);
	hash_for_each_possible(revoked_views, view, by_key, key)
		if (view->mr.ibmr.lkey == key && view->mr.ibmr.device == device)
			break;
	spin_unlock(&revoked_views_lock);
	return view;
}

static void forget_revoked(struct mlx5_ib_view *view)
{
	spin_lock(&revoked_views_lock);
	hash_del(&view->by_key);
	spin_unlock(&revoked_views_lock);
}

/* A try that collides is kept until the end, so that the next gets another index. */
struct ib_mr *mlx5_ib_reg_until_fresh(mlx5_ib_reg_view_t reg, struct ib_pd *pd,
				      struct ib_mr *parent, const struct ib_mr_view_attr *attr)
{
	struct mlx5_ib_dev *dev = to_mdev(pd->device);
	struct ib_mr *mr, *spurned[MAX_KEY_TRIES];
	int tries;

	for (tries = 0; tries < MAX_KEY_TRIES; tries++) {
		mr = reg(pd, parent, attr);
		if (IS_ERR(mr) || !find_revoked(pd->device, mr->lkey))
			break;
		spurned[tries] = mr;
		mr = ERR_PTR(-ENOMEM);
	}

	while (tries--) {
		if (mlx5_core_destroy_mkey(dev->mdev, spurned[tries]->lkey))
			mlx5_ib_warn(dev, "leaking mkey 0x%x\n", spurned[tries]->lkey);
		kfree(to_mmr(spurned[tries]));
	}
	return mr;
}

struct ib_mr *mlx5_ib_reg_fresh_view(struct ib_pd *pd, struct ib_mr *parent,
				     const struct ib_mr_view_attr *attr)
{
	return mlx5_ib_reg_until_fresh(mlx5_ib_reg_view, pd, parent, attr);
}

int mlx5_ib_revoke_view(struct ib_mr *ibmr)
{
	struct mlx5_ib_view *view = container_of(ibmr, struct mlx5_ib_view, mr.ibmr);
	int err;

	/* The index is free for others before the command returns. */
	spin_lock(&revoked_views_lock);
	hash_add(revoked_views, &view->by_key, ibmr->lkey);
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
