// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * Moving a CQ or QP into the rings of a blank one.
 *
 * A ring has no shared index, only a flag in each entry, and the provider counts
 * from 0 by itself. So completions move to the start of a new ring, where it
 * will poll first, and work requests to the end, behind where it will post first.
 * The size of every ring is a power of two.
 */

#include <rdma/ib_handover.h>

#include "siw.h"
#include "siw_verbs.h"

static void siw_park_ring(struct rdma_user_mmap_entry **entry)
{
	rdma_user_mmap_entry_remove(*entry);
	*entry = NULL;
}

static void siw_park_cq(struct ib_cq *base_cq)
{
	siw_park_ring(&to_siw_cq(base_cq)->cq_entry);
}

static int siw_adopt_cq(struct ib_cq *base_cq, struct ib_cq *base_blank)
{
	struct siw_cq *cq = to_siw_cq(base_cq), *blank = to_siw_cq(base_blank);
	u32 size = cq->num_cqe, count = 0, i;

	if (blank->cq_put || READ_ONCE(blank->notify->flags))
		return -EBUSY;

	spin_lock_irq(&cq->lock);
	while (count < size && READ_ONCE(cq->queue[(cq->cq_put - count - 1) % size].flags))
		count++;
	for (i = 0; i < count; i++)
		blank->queue[i] = cq->queue[(cq->cq_put - count + i) % size];
	cq->cq_put = count;
	cq->cq_get = 0;
	swap(cq->queue, blank->queue);
	swap(cq->notify, blank->notify);
	spin_unlock_irq(&cq->lock);

	swap(cq->cq_entry, blank->cq_entry);
	return 0;
}

static void siw_describe_qp(struct ib_qp *base_qp, struct ib_qp_init_attr *attr)
{
	struct siw_qp *qp = to_siw_qp(base_qp);

	attr->cap.max_send_wr = qp->attrs.sq_size;
	attr->cap.max_recv_wr = qp->attrs.rq_size;
	attr->cap.max_send_sge = qp->attrs.sq_max_sges;
	attr->cap.max_recv_sge = qp->attrs.rq_max_sges;
	attr->cap.max_inline_data = SIW_MAX_INLINE;
	attr->sq_sig_type = qp->attrs.flags & SIW_SIGNAL_ALL_WR ? IB_SIGNAL_ALL_WR :
								  IB_SIGNAL_REQ_WR;
}

/* Receiving is done under sk_callback_lock, so a grace period makes it see this. */
static void siw_export_qp(struct ib_qp *base_qp)
{
	WRITE_ONCE(to_siw_qp(base_qp)->exported, true);
}

static void siw_park_qp(struct ib_qp *base_qp)
{
	siw_park_ring(&to_siw_qp(base_qp)->sq_entry);
	siw_park_ring(&to_siw_qp(base_qp)->rq_entry);
}

/*
 * A blank ends up with the old rings, and must never take an entry from them. With
 * no sizes it flushes none, and in the error state it cannot be connected.
 */
static int siw_retire_blank(struct siw_qp *blank)
{
	int rv = -EBUSY;

	down_write(&blank->state_lock);
	if (blank->attrs.state == SIW_QP_STATE_IDLE && !blank->cep &&
	    !blank->sq_get && !READ_ONCE(blank->sendq->flags) &&
	    !blank->rq_get && !(blank->recvq && READ_ONCE(blank->recvq->flags))) {
		blank->attrs.state = SIW_QP_STATE_ERROR;
		blank->attrs.sq_size = 0;
		blank->attrs.rq_size = 0;
		rv = 0;
	}
	up_write(&blank->state_lock);
	return rv;
}

static void siw_move_sq(struct siw_qp *qp, struct siw_qp *blank)
{
	u32 size = qp->attrs.sq_size, count = 0, i;

	spin_lock_irq(&qp->sq_lock);
	while (count < size && READ_ONCE(qp->sendq[(qp->sq_get + count) % size].flags))
		count++;
	for (i = 0; i < count; i++)
		blank->sendq[size - count + i] = qp->sendq[(qp->sq_get + i) % size];
	qp->sq_get = -count;
	swap(qp->sendq, blank->sendq);
	spin_unlock_irq(&qp->sq_lock);

	swap(qp->sq_entry, blank->sq_entry);
}

static void siw_move_rq(struct siw_qp *qp, struct siw_qp *blank)
{
	u32 size = qp->attrs.rq_size, count = 0, i;

	spin_lock_irq(&qp->rq_lock);
	while (count < size && READ_ONCE(qp->recvq[(qp->rq_get + count) % size].flags))
		count++;
	for (i = 0; i < count; i++)
		blank->recvq[size - count + i] = qp->recvq[(qp->rq_get + i) % size];
	qp->rq_get = -count;
	swap(qp->recvq, blank->recvq);
	spin_unlock_irq(&qp->rq_lock);

	swap(qp->rq_entry, blank->rq_entry);
}

static int siw_adopt_qp(struct ib_qp *base_qp, struct ib_qp *base_blank)
{
	struct siw_qp *qp = to_siw_qp(base_qp), *blank = to_siw_qp(base_blank);
	const struct ib_send_wr *bad_wr;
	int rv;

	rv = siw_retire_blank(blank);
	if (rv)
		return rv;

	/*
	 * This keeps a flush out. It must not be a write lock: the socket's
	 * callbacks only try the lock, and drop their wake-up if they fail.
	 */
	down_read(&qp->state_lock);
	siw_move_rq(qp, blank);
	siw_move_sq(qp, blank);
	up_read(&qp->state_lock);

	/*
	 * The last owner may have died without ringing the doorbell, and the
	 * provider does not ring it behind an entry that is waiting. A failure
	 * is the connection's, and not that of the adoption.
	 */
	siw_post_send(base_qp, NULL, &bad_wr);
	return 0;
}

const struct ib_handover_ops siw_handover_ops = {
	.describe_qp = siw_describe_qp,
	.export_qp = siw_export_qp,
	.park_cq = siw_park_cq,
	.park_qp = siw_park_qp,
	.adopt_cq = siw_adopt_cq,
	.adopt_qp = siw_adopt_qp,
};
