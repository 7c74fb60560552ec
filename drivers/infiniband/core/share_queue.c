// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The lifetime of an exported CQ or QP, here called a queue.
 *
 * A queue has at most one handle, its owner. Destroying that parks the queue,
 * which runs on for as long as anything else holds it. Adopting puts it under
 * the handle of a blank object of the same kind, which is destroyed.
 *
 * A QP holds its PD and its CQs. Whoever owns a QP owns its CQs too: a CQ's
 * handle is busy while it has a QP that is not parked, and a blank QP can only be
 * made on CQs that the caller owns.
 *
 * A CQ's mutex is held to park or adopt it, and to park, adopt or destroy any
 * exported QP that uses it. That keeps its parked_uses in step with its usecnt.
 */
#include <linux/cred.h>
#include <linux/slab.h>

#include "core_priv.h"
#include "restrack.h"
#include "share_fd.h"
#include "share_queue.h"

static struct ib_share_queue *queue_alloc(enum ib_share_type type, struct ib_device *device,
					  const struct rdma_restrack_entry *res)
{
	struct ib_share_queue *queue;
	int ret;

	/* rdma_restrack_add() can fail silently, which would hide the object. */
	if (!res->valid)
		return ERR_PTR(-ENOMEM);

	queue = kzalloc_obj(*queue, GFP_KERNEL_ACCOUNT);
	if (!queue)
		return ERR_PTR(-ENOMEM);

	ret = ib_rdmacg_try_charge(&queue->share.cg_obj, device, RDMACG_RESOURCE_HCA_OBJECT);
	if (ret) {
		kfree(queue);
		return ERR_PTR(ret);
	}

	refcount_set(&queue->share.holders, 1);
	queue->share.type = type;
	queue->share.res_id = res->id;
	queue->share.uid = current_uid();
	queue->device = device;
	mutex_init(&queue->lock);
	spin_lock_init(&queue->event_lock);
	INIT_LIST_HEAD(&queue->exports);
	return queue;
}

/**
 * ib_share_prepare_cq - Begin the first export of a CQ
 * @uobj: Its handle, on a device with hand-over
 *
 * Until ib_share_commit_queue(), putting the result does nothing to the CQ.
 *
 * Return: A queue with the caller as its one holder, or an ERR_PTR().
 */
struct ib_share_queue *ib_share_prepare_cq(struct ib_uobject *uobj)
{
	struct ib_cq *cq = uobj->object;
	struct ib_share_queue *queue;

	queue = queue_alloc(IB_SHARE_CQ, cq->device, &cq->res);
	if (!IS_ERR(queue))
		queue->cqe = cq->cqe;
	return queue;
}

static bool qp_can_move(struct ib_qp *qp)
{
	return qp->qp_type == IB_QPT_RC && !qp->srq && !qp->rwq_ind_tbl;
}

/* A QP that has an owner keeps the handles of its CQs, and so their holds. */
static struct ib_share_queue *exported_cq(struct ib_cq *cq)
{
	struct ib_uobject *uobj = &cq->uobject->uevent.uobject;

	return ib_share_to_queue(rcu_dereference_check(uobj->share, atomic_read(&cq->usecnt)));
}

/* The same as ib_share_prepare_cq(), for a QP */
struct ib_share_queue *ib_share_prepare_qp(struct ib_uobject *uobj)
{
	struct ib_share_queue *queue, *send_cq, *recv_cq;
	struct ib_qp_init_attr attr = {};
	struct ib_qp *qp = uobj->object;

	if (!qp_can_move(qp))
		return ERR_PTR(-EOPNOTSUPP);

	send_cq = exported_cq(qp->send_cq);
	recv_cq = exported_cq(qp->recv_cq);
	if (!uobj->shared_pd || !send_cq || !recv_cq)
		return ERR_PTR(-EPERM);

	queue = queue_alloc(IB_SHARE_QP, qp->device, &qp->res);
	if (IS_ERR(queue))
		return queue;

	ib_handover_ops(qp->device)->describe_qp(qp, &attr);
	queue->cap = attr.cap;
	queue->sq_sig_type = attr.sq_sig_type;
	queue->share.parent = ib_share_get(uobj_share(uobj->shared_pd));
	queue->send_cq = send_cq;
	queue->recv_cq = recv_cq;
	ib_share_get(&send_cq->share);
	ib_share_get(&recv_cq->share);
	return queue;
}

/**
 * ib_share_commit_queue - Hand a CQ or QP over to its holders
 * @queue: What was prepared from @uobj
 * @uobj: Its handle, which becomes the owner and takes a hold of its own
 *
 * The caller excludes other exports through @uobj, since before it prepared.
 */
void ib_share_commit_queue(struct ib_share_queue *queue, struct ib_uobject *uobj)
{
	const struct ib_handover_ops *ops = ib_handover_ops(queue->device);

	if (queue->share.type == IB_SHARE_CQ)
		queue->cq = uobj->object;
	else
		queue->qp = uobj->object;
	if (queue->qp && ops->export_qp)
		ops->export_qp(queue->qp);

	ib_share_divert_events(queue, uobj);
	rcu_assign_pointer(uobj->share, ib_share_get(&queue->share));
}

static void lock_cqs(struct ib_share_queue *queue)
{
	struct ib_share_queue *first = queue->send_cq, *second = queue->recv_cq;

	if (first > second)
		swap(first, second);
	mutex_lock(&first->lock);
	if (second != first)
		mutex_lock_nested(&second->lock, SINGLE_DEPTH_NESTING);
}

static void unlock_cqs(struct ib_share_queue *queue)
{
	if (queue->recv_cq != queue->send_cq)
		mutex_unlock(&queue->recv_cq->lock);
	mutex_unlock(&queue->send_cq->lock);
}

static void count_parked_qp(struct ib_share_queue *queue, int change)
{
	lockdep_assert_held(&queue->send_cq->lock);
	lockdep_assert_held(&queue->recv_cq->lock);

	queue->send_cq->parked_uses += change;
	queue->recv_cq->parked_uses += change;
}

static int park_cq(struct ib_share_queue *queue)
{
	struct ib_cq *cq = queue->cq;

	guard(mutex)(&queue->lock);
	if (atomic_read(&cq->usecnt) != queue->parked_uses)
		return -EBUSY;

	ib_handover_ops(queue->device)->park_cq(cq);
	/* nldev follows cq->uobject to its context, with only a restrack reference. */
	rdma_restrack_begin_del(&cq->res);
	ib_share_hold_events(queue);
	rdma_restrack_abort_del(&cq->res);
	return 0;
}

static int park_qp(struct ib_share_queue *queue)
{
	if (atomic_read(&queue->qp->usecnt))
		return -EBUSY;

	lock_cqs(queue);
	ib_handover_ops(queue->device)->park_qp(queue->qp);
	ib_share_hold_events(queue);
	count_parked_qp(queue, 1);
	unlock_cqs(queue);
	return 0;
}

/**
 * ib_share_park - Take an exported CQ or QP from its handle, and drop that hold
 * @uobj: The handle, which is being destroyed. Its events remain to be released.
 *
 * Return: 0, or -EBUSY if another object of the context uses the queue.
 */
int ib_share_park(struct ib_uobject *uobj)
{
	struct ib_share_queue *queue = ib_share_to_queue(uobj_share(uobj));
	int ret = queue->cq ? park_cq(queue) : park_qp(queue);

	if (ret)
		return ret;

	RCU_INIT_POINTER(uobj->share, NULL);
	ib_share_wake_exports(uobj->ufile->device, queue);
	ib_share_put(&queue->share);
	return 0;
}

static void take_over(struct ib_share_queue *queue, struct ib_uobject *uobj,
		      struct rdma_restrack_entry *res, void *cq_context)
{
	rcu_assign_pointer(uobj->share, ib_share_get(&queue->share));

	/* nldev must not be using the task that this lets go of. */
	rdma_restrack_begin_del(res);
	rdma_restrack_set_name(res, NULL);
	ib_share_resume_events(queue, uobj, cq_context);
	rdma_restrack_abort_del(res);
}

/**
 * ib_share_adopt_cq - Put a parked CQ under the handle of a blank one
 * @queue: A CQ that the caller holds
 * @uobj: A CQ handle on the same device, locked for writing
 *
 * Return: 0, or -EINVAL or -EBUSY with nothing changed.
 */
int ib_share_adopt_cq(struct ib_share_queue *queue, struct ib_uobject *uobj)
{
	struct ib_cq *cq = queue->cq, *blank = uobj->object;
	void *cq_context = blank->cq_context;
	int ret;

	guard(mutex)(&queue->lock);
	if (!queue->parked || uobj_share(uobj) || atomic_read(&blank->usecnt))
		return -EBUSY;
	if (blank->cqe != cq->cqe)
		return -EINVAL;

	ret = ib_handover_ops(queue->device)->adopt_cq(cq, blank);
	if (ret)
		return ret;

	uobj->object = cq;
	WARN_ON_ONCE(ib_destroy_cq_user(blank, NULL));
	take_over(queue, uobj, &cq->res, cq_context);
	return 0;
}

static bool blank_fits(struct ib_share_queue *queue, struct ib_qp *blank)
{
	struct ib_qp_init_attr attr = {};
	struct ib_qp *qp = queue->qp;

	ib_handover_ops(queue->device)->describe_qp(blank, &attr);
	return blank->pd == qp->pd &&
	       blank->send_cq == qp->send_cq && blank->recv_cq == qp->recv_cq &&
	       attr.sq_sig_type == queue->sq_sig_type &&
	       !memcmp(&attr.cap, &queue->cap, sizeof(attr.cap));
}

static int adopt_qp(struct ib_share_queue *queue, struct ib_uobject *uobj)
{
	struct ib_qp *qp = queue->qp, *blank = uobj->object;
	int ret;

	if (!queue->parked || uobj_share(uobj) || atomic_read(&blank->usecnt))
		return -EBUSY;
	if (!blank_fits(queue, blank))
		return -EINVAL;

	ret = ib_handover_ops(queue->device)->adopt_qp(qp, blank);
	if (ret)
		return ret;

	uobj->object = qp;
	WARN_ON_ONCE(ib_destroy_qp_user(blank, NULL));
	count_parked_qp(queue, -1);
	take_over(queue, uobj, &qp->res, NULL);
	return 0;
}

/* The same as ib_share_adopt_cq(), for a QP. It can also return -EOPNOTSUPP. */
int ib_share_adopt_qp(struct ib_share_queue *queue, struct ib_uobject *uobj)
{
	int ret;

	if (!qp_can_move(uobj->object))
		return -EOPNOTSUPP;

	lock_cqs(queue);
	ret = adopt_qp(queue, uobj);
	unlock_cqs(queue);
	return ret;
}

static int destroy_parked_qp(struct ib_share_queue *queue)
{
	int ret;

	lock_cqs(queue);
	ret = ib_destroy_qp_user(queue->qp, NULL);
	if (!ret)
		count_parked_qp(queue, -1);
	unlock_cqs(queue);
	return ret;
}

/* The last put of a queue. If the driver refuses, it leaks with all that it holds. */
void ib_share_free_queue(struct ib_share_queue *queue)
{
	if (queue->cq && WARN_ON_ONCE(ib_destroy_cq_user(queue->cq, NULL)))
		return;
	if (queue->qp && WARN_ON_ONCE(destroy_parked_qp(queue)))
		return;

	ib_rdmacg_uncharge(&queue->share.cg_obj, queue->device, RDMACG_RESOURCE_HCA_OBJECT);
	if (queue->share.type == IB_SHARE_QP) {
		ib_share_put(&queue->send_cq->share);
		ib_share_put(&queue->recv_cq->share);
		ib_share_put(queue->share.parent);
	}
	mutex_destroy(&queue->lock);
	kfree_rcu(queue, share.rcu);
}
