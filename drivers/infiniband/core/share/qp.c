// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Exported QPs.
 *
 * A QP holds its PD, which is its parent, and its CQs. Whoever owns a QP owns its
 * CQs too: their handles are busy until it is parked, and a blank QP can only be
 * made on CQs that the caller owns.
 */
#include <linux/poll.h>
#include <rdma/ib_user_share.h>

#include "cq.h"
#include "pd.h"
#include "qp.h"
#include "../restrack.h"

struct ib_share_qp {
	struct ib_share_queue queue;
	struct ib_qp *qp;		/* Once the first export has succeeded */
	struct ib_share_cq *send_cq;
	struct ib_share_cq *recv_cq;	/* May be the same */
	struct ib_qp_cap cap;
	enum ib_sig_type sq_sig_type;
};

static struct ib_share_qp *to_share_qp(struct ib_share *share)
{
	return container_of(share, struct ib_share_qp, queue.hw.share);
}

static struct ib_uqp_object *to_uqp(struct ib_uobject *uobj)
{
	return container_of(uobj, struct ib_uqp_object, uevent.uobject);
}

static void event_handler(struct ib_event *event, void *context)
{
	unsigned long flags;

	spin_lock_irqsave(&ib_share_event_lock, flags);
	ib_share_raise(&event->element.qp->uobject->uevent, event->event);
	spin_unlock_irqrestore(&ib_share_event_lock, flags);
}

/* Replace the handler of a user QP that is being created, if it could be exported. */
void ib_share_init_qp(struct ib_device *device, struct ib_qp_init_attr *attr)
{
	if (attr->qp_type == IB_QPT_RC && ib_handover_ops(device))
		attr->event_handler = event_handler;
}

static bool can_move(struct ib_qp *qp)
{
	return qp->qp_type == IB_QPT_RC && !qp->srq && !qp->rwq_ind_tbl;
}

static void lock_cqs(struct ib_share_qp *qp)
{
	struct ib_share_cq *first = qp->send_cq, *second = qp->recv_cq;

	if (first > second)
		swap(first, second);
	mutex_lock(&first->lock);
	if (second != first)
		mutex_lock_nested(&second->lock, SINGLE_DEPTH_NESTING);
}

static void unlock_cqs(struct ib_share_qp *qp)
{
	if (qp->recv_cq != qp->send_cq)
		mutex_unlock(&qp->recv_cq->lock);
	mutex_unlock(&qp->send_cq->lock);
}

static void count_parked(struct ib_share_qp *qp, int change)
{
	lockdep_assert_held(&qp->send_cq->lock);
	lockdep_assert_held(&qp->recv_cq->lock);

	qp->send_cq->parked_uses += change;
	qp->recv_cq->parked_uses += change;
}

static int qp_park(struct ib_share *share, struct ib_uobject *uobj)
{
	struct ib_share_qp *qp = to_share_qp(share);

	if (atomic_read(&qp->qp->usecnt))
		return -EBUSY;

	cond_synchronize_rcu_expedited(qp->queue.exported_at);
	lock_cqs(qp);
	qp->queue.driver->park_qp(qp->qp);
	scoped_guard(spinlock_irq, &ib_share_event_lock) {
		WRITE_ONCE(qp->qp->uobject, to_uqp(qp->queue.nobody));
		ib_share_mark_parked(&qp->queue, &to_uqp(uobj)->uevent);
	}
	count_parked(qp, 1);
	unlock_cqs(qp);

	ib_share_wake(share, EPOLLIN | EPOLLRDNORM);
	return 0;
}

static bool blank_fits(struct ib_share_qp *qp, struct ib_qp *blank)
{
	struct ib_qp_init_attr attr = {};

	qp->queue.driver->describe_qp(blank, &attr);
	return blank->pd == qp->qp->pd &&
	       blank->send_cq == qp->qp->send_cq && blank->recv_cq == qp->qp->recv_cq &&
	       attr.sq_sig_type == qp->sq_sig_type &&
	       !memcmp(&attr.cap, &qp->cap, sizeof(attr.cap));
}

static int qp_adopt(struct ib_share_qp *qp, struct ib_uobject *uobj)
{
	struct ib_qp *ibqp = qp->qp, *blank = uobj->object;
	int ret;

	if (!can_move(blank))
		return -EOPNOTSUPP;
	if (!qp->queue.parked || uobj_share(uobj) || atomic_read(&blank->usecnt))
		return -EBUSY;
	if (!blank_fits(qp, blank))
		return -EINVAL;

	ret = qp->queue.driver->adopt_qp(ibqp, blank);
	if (ret)
		return ret;

	uobj->object = ibqp;
	WARN_ON_ONCE(ib_destroy_qp_user(blank, NULL));
	count_parked(qp, -1);
	uobj_share_set(uobj, ib_share_get(&qp->queue.hw.share));

	/* nldev must not be using the task that this lets go of. */
	rdma_restrack_begin_del(&ibqp->res);
	rdma_restrack_set_name(&ibqp->res, NULL);
	scoped_guard(spinlock_irq, &ib_share_event_lock) {
		WRITE_ONCE(ibqp->uobject, to_uqp(uobj));
		ib_share_mark_owned(&qp->queue, &to_uqp(uobj)->uevent);
	}
	rdma_restrack_abort_del(&ibqp->res);
	return 0;
}

static int qp_export(struct ib_share *share, struct ib_uobject *uobj)
{
	struct ib_share_qp *qp = to_share_qp(share);

	if (!qp->qp) {
		qp->qp = uobj->object;
		if (qp->queue.driver->export_qp)
			qp->queue.driver->export_qp(qp->qp);
		ib_share_commit_queue(&qp->queue, uobj);
	}
	return 0;
}

static int qp_destroy(struct ib_share *share)
{
	struct ib_share_qp *qp = to_share_qp(share);
	int ret = 0;

	if (qp->qp) {
		lock_cqs(qp);
		ret = ib_destroy_qp_user(qp->qp, NULL);
		if (!ret)
			count_parked(qp, -1);
		unlock_cqs(qp);
	}
	if (!ret) {
		ib_share_put(&qp->send_cq->queue.hw.share);
		ib_share_put(&qp->recv_cq->queue.hw.share);
	}
	return ib_share_queue_destroyed(&qp->queue, "QP", ret);
}

static void qp_show(struct seq_file *m, struct ib_share *share)
{
	struct ib_share_qp *qp = to_share_qp(share);
	struct ib_qp_cap *cap = &qp->cap;

	seq_printf(m, "rdma-qp:\tlqpn=%u pdn=%u send-cqn=%u recv-cqn=%u", qp->queue.hw.id,
		   to_share_pd(share->parent)->hw.id, qp->send_cq->queue.hw.id,
		   qp->recv_cq->queue.hw.id);
	seq_printf(m, " max-send-wr=%u max-recv-wr=%u max-send-sge=%u max-recv-sge=%u",
		   cap->max_send_wr, cap->max_recv_wr, cap->max_send_sge, cap->max_recv_sge);
	seq_printf(m, " max-inline-data=%u sq-sig-all=%d", cap->max_inline_data,
		   qp->sq_sig_type == IB_SIGNAL_ALL_WR);
	ib_share_show_queue(m, &qp->queue);
}

static const struct ib_share_kind qp_ops = {
	.destroy = qp_destroy,
	.show = qp_show,
	.export = qp_export,
	.poll = ib_share_poll_queue,
	.drop_handle = qp_park,
};

/* A QP that has an owner keeps the handles of its CQs, and so their holds. */
static struct ib_share *exported_cq(struct ib_cq *cq)
{
	return rcu_dereference_check(uobj_priv(&cq->uobject->uevent.uobject)->share,
				     atomic_read(&cq->usecnt));
}

static struct ib_share *qp_prepare(struct ib_uobject *uobj)
{
	struct ib_uobject *pd = uobj_priv(uobj)->parent;
	struct ib_qp_init_attr attr = {};
	struct ib_qp *ibqp = uobj->object;
	struct ib_share_qp *qp;

	if (!can_move(ibqp))
		return ERR_PTR(-EOPNOTSUPP);
	if (!pd || !exported_cq(ibqp->send_cq) || !exported_cq(ibqp->recv_cq))
		return ERR_PTR(-EPERM);

	qp = ib_share_alloc_queue(sizeof(*qp), &qp_ops, uobj_share(pd), uobj, &ibqp->res);
	if (IS_ERR(qp))
		return ERR_CAST(qp);

	qp->queue.driver->describe_qp(ibqp, &attr);
	qp->cap = attr.cap;
	qp->sq_sig_type = attr.sq_sig_type;
	qp->send_cq = to_share_cq(ib_share_get(exported_cq(ibqp->send_cq)));
	qp->recv_cq = to_share_cq(ib_share_get(exported_cq(ibqp->recv_cq)));
	return &qp->queue.hw.share;
}

static int UVERBS_HANDLER(UVERBS_METHOD_QP_EXPORT)(struct uverbs_attr_bundle *attrs)
{
	return ib_share_export_queue(attrs, UVERBS_ATTR_QP_EXPORT_HANDLE,
				     UVERBS_ATTR_QP_EXPORT_RESP_FD, qp_prepare);
}

static int UVERBS_HANDLER(UVERBS_METHOD_QP_ADOPT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs, UVERBS_ATTR_QP_ADOPT_HANDLE);
	struct ib_share *share = ib_share_get_queue(attrs, UVERBS_ATTR_QP_ADOPT_FD, &qp_ops);
	struct ib_share_qp *qp;
	int ret;

	if (IS_ERR(share))
		return PTR_ERR(share);
	qp = to_share_qp(share);

	/* Adoption cannot be undone, so the copy comes first. */
	ret = uverbs_copy_to(attrs, UVERBS_ATTR_QP_ADOPT_RESP_QP_NUM, &qp->qp->qp_num,
			     sizeof(qp->qp->qp_num));
	if (!ret) {
		lock_cqs(qp);
		ret = qp_adopt(qp, uobj);
		unlock_cqs(qp);
	}
	ib_share_put(share);
	return ret;
}

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_QP_EXPORT,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_QP_EXPORT_HANDLE,
					    UVERBS_OBJECT_QP, UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_QP_EXPORT_RESP_FD,
						UVERBS_ATTR_TYPE(s32), UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_QP_ADOPT,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_QP_ADOPT_HANDLE,
					    UVERBS_OBJECT_QP, UVERBS_ACCESS_WRITE, UA_MANDATORY),
			    UVERBS_ATTR_RAW_FD(UVERBS_ATTR_QP_ADOPT_FD, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_QP_ADOPT_RESP_QP_NUM,
						UVERBS_ATTR_TYPE(u32), UA_MANDATORY));

ADD_UVERBS_METHODS(qp_methods, UVERBS_OBJECT_QP,
		   &UVERBS_METHOD(UVERBS_METHOD_QP_EXPORT),
		   &UVERBS_METHOD(UVERBS_METHOD_QP_ADOPT));

const struct uapi_definition uverbs_def_share_qp[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &qp_methods),
	{}
};
