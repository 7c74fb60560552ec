// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Moving a CQ or QP into the rings of a blank one.
 *
 * The provider keeps both indexes of a ring in the ring's header, and the
 * requester keeps a third of its own. So each entry keeps its index.
 */

#include <rdma/ib_handover.h>

#include "rxe.h"
#include "rxe_queue.h"

/* A later context may get the address of this one, and must not find the ring. */
static void rxe_park_ring(struct rxe_queue *q)
{
	spin_lock_bh(&q->rxe->pending_lock);
	list_del_init(&q->ip->pending_mmaps);
	spin_unlock_bh(&q->rxe->pending_lock);
}

/* Whoever has @old mapped can write anything to its header. */
static void rxe_copy_ring(struct rxe_queue *new, struct rxe_queue *old)
{
	u32 prod = queue_get_producer(old, old->type) & new->index_mask;
	u32 cons = queue_get_consumer(old, old->type) & new->index_mask;
	u32 i;

	for (i = cons; i != prod; i = queue_next_index(new, i))
		memcpy(queue_addr_from_index(new, i), queue_addr_from_index(old, i),
		       min(new->elem_size, old->elem_size));

	new->index = new->type == QUEUE_TYPE_TO_CLIENT ? prod : cons;
	WRITE_ONCE(new->buf->consumer_index, cons);
	/* Pairs with queue_get_producer(), and with the same in the provider */
	smp_store_release(&new->buf->producer_index, prod);
}

static void rxe_park_cq(struct ib_cq *ibcq)
{
	rxe_park_ring(to_rcq(ibcq)->queue);
}

static int rxe_adopt_cq(struct ib_cq *ibcq, struct ib_cq *ibblank)
{
	struct rxe_cq *cq = to_rcq(ibcq), *blank = to_rcq(ibblank);

	if (blank->notify || blank->queue->index ||
	    !queue_empty(blank->queue, QUEUE_TYPE_TO_CLIENT))
		return -EBUSY;

	spin_lock_irq(&cq->cq_lock);
	rxe_copy_ring(blank->queue, cq->queue);
	swap(cq->queue, blank->queue);
	cq->notify = 0;
	spin_unlock_irq(&cq->cq_lock);
	return 0;
}

static void rxe_describe_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr)
{
	rxe_qp_to_init(to_rqp(ibqp), attr);
}

static void rxe_park_qp(struct ib_qp *ibqp)
{
	rxe_park_ring(to_rqp(ibqp)->sq.queue);
	rxe_park_ring(to_rqp(ibqp)->rq.queue);
}

/*
 * Only @task uses the ring of a QP that has no handle, and it keeps no pointer
 * into it from one run to the next.
 */
static void rxe_move_ring(struct rxe_task *task, struct rxe_queue **ring,
			  struct rxe_queue **blank)
{
	struct rxe_queue *old = *ring;

	rxe_pause_task(task);
	rxe_copy_ring(*blank, old);
	*ring = *blank;
	rxe_resume_task(task);

	*blank = NULL;
	rxe_queue_cleanup(old);
}

static int rxe_adopt_qp(struct ib_qp *ibqp, struct ib_qp *ibblank)
{
	struct rxe_qp *qp = to_rqp(ibqp), *blank = to_rqp(ibblank);

	if (qp_state(blank) > IB_QPS_INIT ||
	    !queue_empty(blank->sq.queue, QUEUE_TYPE_FROM_CLIENT) ||
	    !queue_empty(blank->rq.queue, QUEUE_TYPE_FROM_CLIENT))
		return -EBUSY;

	/* A blank that was connected and then reset may still have a timer running. */
	rxe_disable_task(&blank->recv_task);
	rxe_disable_task(&blank->send_task);

	rxe_move_ring(&qp->recv_task, &qp->rq.queue, &blank->rq.queue);
	rxe_move_ring(&qp->send_task, &qp->sq.queue, &blank->sq.queue);

	/* The last owner may have died without ringing the doorbell. */
	rxe_sched_task(&qp->recv_task);
	if (qp_state(qp) >= IB_QPS_RTS)
		rxe_sched_task(&qp->send_task);
	return 0;
}

const struct ib_handover_ops rxe_handover_ops = {
	.describe_qp = rxe_describe_qp,
	.park_cq = rxe_park_cq,
	.park_qp = rxe_park_qp,
	.adopt_cq = rxe_adopt_cq,
	.adopt_qp = rxe_adopt_qp,
};
