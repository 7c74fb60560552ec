// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Grants that can be taken back.
 *
 * Such a grant is open, closed or revoked. A closed one cannot be entered. It is
 * revoked once all its views' keys are dead, and then has no parent. It stays
 * closed only if a driver fails or the revoker is killed, and can be revoked again.
 *
 * Making a view allocates, so a grantee that is over its memory.high can take
 * seconds over it. The keys that exist therefore die first, under a lock that is
 * held over no allocation that is charged to a cgroup. Only then does a revoker wait
 * for the makers.
 *
 * Neither an MR's gates nor a grant's views are held by being listed. A view cannot
 * be held at all, as it does not keep its PD.
 */
#include <kunit/visibility.h>
#include <linux/poll.h>
#include <linux/rcupdate_wait.h>

#include "export.h"
#include "revoke.h"

struct revocable {
	struct ib_share_grant grant;
	struct rw_semaphore entered;	/* Read by those who use the MR; written to let it go */
	struct mutex keys_lock;		/* Inside that. Covers views, and their keys' end. */
	struct list_head views;		/* Those whose keys are live */
	u64 tag;
	u32 index;			/* In the MR's gates */
	u32 mr_id;			/* With the next, what fdinfo still says once revoked */
	kuid_t uid;
	bool closed;
};

static struct revocable *to_revocable(struct ib_share *share)
{
	return container_of(share, struct revocable, grant.share);
}

static struct ib_share_mr *revocable_enter(struct ib_share *share)
{
	struct revocable *grant = to_revocable(share);

	/* Only a revoker can be in the way, and that has closed it. */
	if (!down_read_trylock(&grant->entered))
		return ERR_PTR(-EKEYREVOKED);
	if (!READ_ONCE(grant->closed))
		return to_share_mr(share->parent);

	up_read(&grant->entered);
	return ERR_PTR(-EKEYREVOKED);
}

static void revocable_leave(struct ib_share *share, struct ib_share_view *made)
{
	struct revocable *grant = to_revocable(share);

	lockdep_assert_held_read(&grant->entered);

	if (made) {
		guard(mutex)(&grant->keys_lock);
		list_add_tail(&made->in_gate, &grant->views);
	}
	up_read(&grant->entered);
}

static int revocable_destroy_key(struct ib_share *share, struct ib_share_view *view)
{
	int ret;

	guard(mutex)(&to_revocable(share)->keys_lock);
	ret = ib_share_destroy_key(view);
	if (!ret)
		list_del(&view->in_gate);
	return ret;
}

/*
 * Drop a grant's hold on its MR, and return whether this call did. A revoker and the
 * grant's last holder race for that. It is all done under the lock of the MR's gates,
 * which is all that a revoker that misses the grant must wait for. Only the MR's last
 * hold is left for ib_share_put(), and then there is no revoker.
 */
static bool let_mr_go(struct revocable *grant)
{
	struct ib_share *share = &grant->grant.share;
	struct ib_share_mr *mr;
	bool listed;

	guard(rcu)();
	/* Pairs with the release below */
	mr = to_share_mr(smp_load_acquire(&share->parent));
	if (!mr)
		return false;

	xa_lock(&mr->gates);
	listed = xa_load(&mr->gates, grant->index) == grant;
	if (listed) {
		bool dropped = refcount_dec_not_one(&mr->hw.share.holders);

		__xa_erase(&mr->gates, grant->index);
		if (dropped) {
			/* A last holder that sees this takes no lock, and frees the grant. */
			smp_store_release(&share->parent, NULL);
		}
	}
	xa_unlock(&mr->gates);
	return listed;
}

static int revocable_destroy(struct ib_share *share)
{
	let_mr_go(to_revocable(share));
	mutex_destroy(&to_revocable(share)->keys_lock);
	return 0;
}

static void revocable_show(struct seq_file *m, struct ib_share *share)
{
	struct ib_share *mr = READ_ONCE(share->parent);
	struct revocable *grant = to_revocable(share);

	if (mr)
		mr->ops->show(m, mr);
	else
		seq_printf(m, "rdma-revoked:\tmrn=%u uid=%u", grant->mr_id,
			   from_kuid_munged(seq_user_ns(m), grant->uid));
	ib_share_show_bounds(m, &grant->grant);
	if (grant->tag)
		seq_printf(m, " grant-tag=0x%llx", grant->tag);
}

static __poll_t revocable_poll(struct ib_share *share)
{
	return READ_ONCE(share->parent) ? 0 : EPOLLHUP;
}

static const struct ib_share_gate revocable_gate = {
	.enter = revocable_enter,
	.leave = revocable_leave,
	.destroy_key = revocable_destroy_key,
};

static const struct ib_share_kind revocable_ops = {
	.destroy = revocable_destroy,
	.show = revocable_show,
	.export = ib_share_export_charge,
	.poll = revocable_poll,
	.gate = &revocable_gate,
};

/* As ib_share_create_grant(), for one that can be revoked by @tag, which need not be unique */
struct ib_share *ib_share_create_revocable(struct ib_share_mr *mr,
					   const struct ib_uverbs_share_range *range, u64 tag)
{
	struct revocable *grant = ib_share_alloc_grant(sizeof(*grant), &revocable_ops, mr, range);

	if (IS_ERR(grant))
		return ERR_CAST(grant);

	init_rwsem(&grant->entered);
	mutex_init(&grant->keys_lock);
	INIT_LIST_HEAD(&grant->views);
	grant->tag = tag;
	grant->mr_id = mr->hw.id;
	grant->uid = mr->hw.uid;
	if (!xa_alloc(&mr->gates, &grant->index, grant, xa_limit_31b, GFP_KERNEL_ACCOUNT))
		return &grant->grant.share;

	ib_share_put(&grant->grant.share);
	return ERR_PTR(-ENOMEM);
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_create_revocable);

/* As ib_share_export_grant(), on a device that can revoke or for a call that has a tag */
int ib_share_export_revocable(struct uverbs_attr_bundle *attrs, struct ib_uobject *uobj)
{
	struct ib_uverbs_share_range range;
	struct ib_share *grant;
	u64 tag = 0;
	int ret;

	if (!uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_EXPORT_GRANT))
		return -EINVAL;
	ret = uverbs_copy_from(&range, attrs, UVERBS_ATTR_MR_EXPORT_GRANT);
	if (!ret && uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_EXPORT_TAG))
		ret = uverbs_copy_from(&tag, attrs, UVERBS_ATTR_MR_EXPORT_TAG);
	if (ret)
		return ret;

	grant = ib_share_create_revocable(to_share_mr(uobj_share(uobj)), &range, tag);
	if (IS_ERR(grant))
		return PTR_ERR(grant);
	ret = ib_share_export(attrs, UVERBS_ATTR_MR_EXPORT_RESP_FD, grant, uobj);
	ib_share_put(grant);
	return ret;
}

/* One call's work on an MR that it holds, on a device with revoke_view() */
struct revocation {
	struct ib_share_mr *mr;
	int count;
	int error;
	bool wait;	/* For those who have entered a grant */
	bool left_any;	/* A grant was left closed, for want of that */
};

/* One key that will not die is no reason to leave the others alive. */
static int kill_keys(struct ib_share_mr *mr, struct revocable *grant)
{
	struct ib_share_view *view, *next;
	int ret, err = 0;

	guard(mutex)(&grant->keys_lock);
	list_for_each_entry_safe(view, next, &grant->views, in_gate) {
		ret = ib_share_mr_driver(mr)->revoke_view(view->mr);
		if (ret)
			err = ret;
		else
			list_del_init(&view->in_gate);
		cond_resched();
	}
	return err;
}

static void revoke_grant(struct revocation *r, struct revocable *grant)
{
	int ret;

	WRITE_ONCE(grant->closed, true);

	if (!down_write_trylock(&grant->entered)) {
		kill_keys(r->mr, grant);
		r->left_any = true;
		if (!r->wait)
			return;
		if (down_write_killable(&grant->entered)) {
			r->error = -EINTR;
			return;
		}
	}

	ret = kill_keys(r->mr, grant);
	if (ret) {
		r->error = ret;
	} else if (let_mr_go(grant)) {
		ib_share_wake(&grant->grant.share, EPOLLHUP);
		r->count++;
	}
	up_write(&grant->entered);
}

static void revoke_matches(struct revocation *r, u64 tag, u64 mask)
{
	struct revocable *grant;
	unsigned long index;

	rcu_read_lock();
	xa_for_each(&r->mr->gates, index, grant) {
		bool matches = (grant->tag & mask) == tag;

		if (matches && refcount_inc_not_zero(&grant->grant.share.holders)) {
			rcu_read_unlock();
			revoke_grant(r, grant);
			ib_share_put(&grant->grant.share);
			rcu_read_lock();
		} else if (matches) {
			/* It is being freed, and so has no view, but may still hold the MR. */
			let_mr_go(grant);
		}
		cond_resched_rcu();
	}
	rcu_read_unlock();

	/* A grant that another call has just unlisted is not yet seen to be revoked. */
	xa_lock(&r->mr->gates);
	xa_unlock(&r->mr->gates);
}

/**
 * ib_share_revoke_tagged - Revoke some or all of an MR's grants
 * @mr: An MR that the caller holds, on a device with revoke_view()
 * @tag: What a grant's tag must be
 * @mask: The bits of it that count
 *
 * Return: How many this call revoked, or an error once all were tried.
 */
int ib_share_revoke_tagged(struct ib_share_mr *mr, u64 tag, u64 mask)
{
	struct revocation r = { .mr = mr };

	/* No grant's keys wait for the makers of another's. */
	revoke_matches(&r, tag, mask);
	r.wait = true;
	if (r.left_any)
		revoke_matches(&r, tag, mask);
	return r.error ?: r.count;
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_revoke_tagged);

static int revoke_by_fd(struct uverbs_attr_bundle *attrs, struct ib_share_mr *mr)
{
	struct ib_share *parent, *share = ib_share_get_from_fd(attrs, UVERBS_ATTR_MR_REVOKE_FD);
	struct revocation r = { .mr = mr, .wait = true };

	if (IS_ERR(share))
		return PTR_ERR(share);

	parent = READ_ONCE(share->parent);
	if (share->ops == &revocable_ops && (!parent || parent == &mr->hw.share))
		revoke_grant(&r, to_revocable(share));
	else
		r.error = -EINVAL;
	ib_share_put(share);
	return r.error ?: r.count;
}

static struct ib_share_mr *get_mr(struct uverbs_attr_bundle *attrs, struct ib_device *device)
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs, UVERBS_ATTR_MR_REVOKE_HANDLE);
	struct ib_share_mr *mr;
	u32 id;
	int ret;

	if (IS_ERR(uobj)) {
		ret = uverbs_copy_from(&id, attrs, UVERBS_ATTR_MR_REVOKE_MR_ID);
		return ret ? ERR_PTR(ret) : ib_share_get_mr_by_id(device, id);
	}

	mr = to_share_mr(uobj_share(uobj));
	if (!mr)
		return ERR_PTR(-EPERM);
	ib_share_get(&mr->hw.share);
	return mr;
}

static int UVERBS_HANDLER(UVERBS_METHOD_MR_REVOKE)(struct uverbs_attr_bundle *attrs)
{
	bool has_handle = uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_REVOKE_HANDLE);
	bool has_fd = uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_REVOKE_FD);
	/* With no handle to look up, nothing else sees that the device has gone. */
	struct ib_ucontext *context = ib_uverbs_get_ucontext(attrs);
	struct ib_uverbs_share_match match = {};
	const struct ib_share_ops *driver;
	struct ib_share_mr *mr;
	u32 count;
	int ret;

	if (IS_ERR(context))
		return PTR_ERR(context);
	driver = ib_device_share_ops(context->device);
	if (!driver || !driver->revoke_view)
		return -EOPNOTSUPP;
	if (has_handle == uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_REVOKE_MR_ID) ||
	    has_fd == uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_REVOKE_MATCH))
		return -EINVAL;

	if (!has_fd) {
		ret = uverbs_copy_from(&match, attrs, UVERBS_ATTR_MR_REVOKE_MATCH);
		if (ret)
			return ret;
		if (match.tag & ~match.mask)
			return -EINVAL;
	}

	mr = get_mr(attrs, context->device);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	ret = has_fd ? revoke_by_fd(attrs, mr) : ib_share_revoke_tagged(mr, match.tag, match.mask);
	ib_share_put(&mr->hw.share);
	if (ret < 0)
		return ret;

	count = ret;
	ret = uverbs_copy_to(attrs, UVERBS_ATTR_MR_REVOKE_RESP_COUNT, &count, sizeof(count));
	return IS_UVERBS_COPY_ERR(ret) ? ret : 0;
}

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_MR_REVOKE,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_MR_REVOKE_HANDLE,
					    UVERBS_OBJECT_MR, UVERBS_ACCESS_READ, UA_OPTIONAL),
			    UVERBS_ATTR_PTR_IN(UVERBS_ATTR_MR_REVOKE_MR_ID,
					       UVERBS_ATTR_TYPE(u32), UA_OPTIONAL),
			    UVERBS_ATTR_RAW_FD(UVERBS_ATTR_MR_REVOKE_FD, UA_OPTIONAL),
			    UVERBS_ATTR_PTR_IN(UVERBS_ATTR_MR_REVOKE_MATCH,
					       UVERBS_ATTR_TYPE(struct ib_uverbs_share_match),
					       UA_OPTIONAL),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_MR_REVOKE_RESP_COUNT,
						UVERBS_ATTR_TYPE(u32), UA_OPTIONAL));

ADD_UVERBS_METHODS(revoke_methods, UVERBS_OBJECT_MR, &UVERBS_METHOD(UVERBS_METHOD_MR_REVOKE));

const struct uapi_definition uverbs_def_share_revoke[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_MR, &revoke_methods),
	{}
};
