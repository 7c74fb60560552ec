// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Taking a grant back.
 *
 * A grant is open, closed or revoked. A closed one makes no more views. It is
 * revoked once all its views' keys are dead, and then has no parent. It stays
 * closed only if a driver fails, and can be revoked again.
 *
 * A grant's mutex covers its parent, and making, killing and destroying its
 * views. A revoker waits for it, so it must never be held over anything that a
 * grantee can stall, such as an access to user memory or to mmap_lock.
 *
 * Neither list holds what is on it. A view cannot be held at all, as it does not
 * keep its PD.
 */
#include <kunit/visibility.h>
#include <linux/cleanup.h>
#include <linux/poll.h>
#include <linux/rcupdate_wait.h>

#include "share_revoke.h"

/* From here on, a new grant can be revoked. */
int ib_share_link_grant(struct ib_share *share, u64 tag)
{
	struct ib_share_grant *grant = &share->grant;
	struct ib_share *mr = share->parent;

	mutex_init(&grant->lock);
	INIT_LIST_HEAD(&grant->views);
	grant->tag = tag;
	share->res_id = mr->res_id;
	share->uid = mr->uid;
	if (xa_alloc(&mr->grants, &grant->index, share, xa_limit_31b, GFP_KERNEL_ACCOUNT))
		return -ENOMEM;
	return 0;
}

/* It has no holder, and so no revoker. If linking failed, the index is not its own. */
void ib_share_unlink_grant(struct ib_share *share)
{
	if (share->parent)
		xa_cmpxchg(&share->parent->grants, share->grant.index, share, NULL, 0);
	mutex_destroy(&share->grant.lock);
}

static void source_lock(struct ib_share *source)
{
	if (source->type == IB_SHARE_GRANT)
		mutex_lock(&source->grant.lock);
}

/**
 * ib_share_enter - Get at the MR behind what views are made from
 * @source: An MR or a grant
 *
 * Return: The MR's share, good until ib_share_leave(), or ERR_PTR(-EKEYREVOKED).
 */
struct ib_share *ib_share_enter(struct ib_share *source)
{
	source_lock(source);
	if (source->type != IB_SHARE_GRANT)
		return source;
	if (!READ_ONCE(source->grant.closed))
		return source->parent;

	ib_share_leave(source);
	return ERR_PTR(-EKEYREVOKED);
}

void ib_share_leave(struct ib_share *source)
{
	if (source->type == IB_SHARE_GRANT)
		mutex_unlock(&source->grant.lock);
}

/* The caller has not left the view's source since it made the key. */
void ib_share_link_view(struct ib_share *view)
{
	struct ib_share *source = view->parent;

	INIT_LIST_HEAD(&view->in_grant);
	if (source->type != IB_SHARE_GRANT)
		return;
	lockdep_assert_held(&source->grant.lock);
	list_add_tail(&view->in_grant, &source->grant.views);
}

/**
 * ib_share_destroy_view - Destroy a view's key, whether it is live or revoked
 * @view: The view, which remains to be put
 *
 * Return: 0, or the driver's error, which leaves the view as it was.
 */
int ib_share_destroy_view(struct ib_share *view)
{
	int ret;

	if (!view->mr)
		return 0;

	source_lock(view->parent);
	ret = ib_dereg_mr_user(view->mr, NULL);
	if (!ret) {
		view->mr = NULL;
		list_del(&view->in_grant);
	}
	ib_share_leave(view->parent);
	return ret;
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_destroy_view);

static void wake_waiters(struct ib_share_grant *grant)
{
	struct wait_queue_head *waiters;

	guard(rcu)();
	waiters = rcu_dereference(grant->waiters);
	if (waiters)
		wake_up_interruptible_poll(waiters, EPOLLHUP);
}

/* One key that will not die is no reason to leave the others alive. */
static int kill_views(struct ib_share_grant *grant)
{
	struct ib_share *view, *next;
	int ret = 0, err;

	lockdep_assert_held(&grant->lock);

	list_for_each_entry_safe(view, next, &grant->views, in_grant) {
		err = view->mr->device->ops.share->revoke_view(view->mr);
		if (err)
			ret = err;
		else
			list_del_init(&view->in_grant);
		cond_resched();
	}
	return ret;
}

/**
 * ib_share_revoke - Kill every key of a grant, and take its hold on the MR away
 * @mr: An MR that the caller holds, on a device with revoke_view()
 * @share: A grant that the caller holds
 *
 * Return: 1, 0 if it is revoked already, -EINVAL if it is another MR's, or the
 * driver's error.
 */
int ib_share_revoke(struct ib_share *mr, struct ib_share *share)
{
	struct ib_share *parent = READ_ONCE(share->parent);
	struct ib_share_grant *grant = &share->grant;
	int ret;

	if (parent && parent != mr)
		return -EINVAL;

	/* Those who are queued for the mutex to make views then give up. */
	WRITE_ONCE(grant->closed, true);

	guard(mutex)(&grant->lock);
	if (!share->parent)
		return 0;
	ret = kill_views(grant);
	if (ret)
		return ret;

	WRITE_ONCE(share->parent, NULL);
	ib_share_put(mr);
	wake_waiters(grant);
	/* Until now, a second revoker must find it and wait. */
	xa_erase(&mr->grants, grant->index);
	return 1;
}

/**
 * ib_share_revoke_tagged - Revoke some or all of an MR's grants
 * @mr: An MR that the caller holds, on a device with revoke_view()
 * @tag: What a grant's tag must be
 * @mask: The bits of it that count
 *
 * Return: How many this call revoked, or the driver's error once all were tried.
 */
int ib_share_revoke_tagged(struct ib_share *mr, u64 tag, u64 mask)
{
	int count = 0, err = 0, ret;
	struct ib_share *share;
	unsigned long index;

	rcu_read_lock();
	xa_for_each(&mr->grants, index, share) {
		if ((share->grant.tag & mask) == tag &&
		    refcount_inc_not_zero(&share->holders)) {
			rcu_read_unlock();
			ret = ib_share_revoke(mr, share);
			if (ret < 0)
				err = ret;
			else
				count += ret;
			ib_share_put(share);
			rcu_read_lock();
		}
		cond_resched_rcu();
	}
	rcu_read_unlock();
	return err ?: count;
}
