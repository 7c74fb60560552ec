// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The events of a CQ or QP whose uobject can change.
 *
 * The handlers of uverbs follow ->uobject and ->cq_context without a lock, and a
 * driver calls them from any context. So on a device with hand-over they are
 * wrapped. Once an object is exported, its event_lock is held around them and
 * around every change to those pointers.
 *
 * A wrapper finds that lock through the uobject, which RCU keeps. One that
 * started before the export takes no lock, so parking waits for a grace period
 * since then. That has nearly always passed already.
 */
#include <linux/rcupdate.h>
#include <linux/string.h>

#include "share_queue.h"

static struct ib_uevent_object *to_uevent(struct ib_uobject *uobj)
{
	return container_of(uobj, struct ib_uevent_object, uobject);
}

static struct ib_share_queue *cq_queue(struct ib_cq *cq)
{
	return rcu_dereference(READ_ONCE(cq->uobject)->uevent.queue);
}

static struct ib_share_queue *qp_queue(struct ib_qp *qp)
{
	return rcu_dereference(READ_ONCE(qp->uobject)->uevent.queue);
}

/* The driver read its argument outside the lock, so that may be out of date. */
static void comp_handler(struct ib_cq *cq, void *cq_context)
{
	struct ib_share_queue *queue;
	unsigned long flags;

	guard(rcu)();
	queue = cq_queue(cq);
	if (likely(!queue)) {
		ib_uverbs_comp_handler(cq, cq_context);
		return;
	}

	spin_lock_irqsave(&queue->event_lock, flags);
	ib_uverbs_comp_handler(cq, cq->cq_context);
	spin_unlock_irqrestore(&queue->event_lock, flags);
}

/* A peer can raise an event any number of times, so each type is kept once. */
static void note_missed(struct ib_share_queue *queue, enum ib_event_type type)
{
	lockdep_assert_held(&queue->event_lock);

	if (queue->nr_missed < ARRAY_SIZE(queue->missed) &&
	    !memchr(queue->missed, type, queue->nr_missed))
		queue->missed[queue->nr_missed++] = type;
}

static void deliver(struct ib_share_queue *queue, struct ib_event *event,
		    void (*handler)(struct ib_event *event, void *context))
{
	unsigned long flags;

	if (likely(!queue)) {
		handler(event, NULL);
		return;
	}

	spin_lock_irqsave(&queue->event_lock, flags);
	if (queue->parked)
		note_missed(queue, event->event);
	else
		handler(event, NULL);
	spin_unlock_irqrestore(&queue->event_lock, flags);
}

static void cq_event_handler(struct ib_event *event, void *context)
{
	guard(rcu)();
	deliver(cq_queue(event->element.cq), event, ib_uverbs_cq_event_handler);
}

static void qp_event_handler(struct ib_event *event, void *context)
{
	guard(rcu)();
	deliver(qp_queue(event->element.qp), event, ib_uverbs_qp_event_handler);
}

/* Wrap the handlers of a user CQ that is being created, if it could be exported. */
void ib_share_init_cq_events(struct ib_cq *cq)
{
	if (!ib_handover_ops(cq->device))
		return;
	cq->comp_handler = comp_handler;
	cq->event_handler = cq_event_handler;
}

/* The same for a QP */
void ib_share_init_qp_events(struct ib_device *device, struct ib_qp_init_attr *attr)
{
	if (ib_handover_ops(device) && attr->qp_type == IB_QPT_RC)
		attr->event_handler = qp_event_handler;
}

/* Have the events of a queue that @uobj has just exported take its lock. */
void ib_share_divert_events(struct ib_share_queue *queue, struct ib_uobject *uobj)
{
	struct ib_uevent_object *none = queue->cq ? &queue->no_ucq.uevent : &queue->no_uqp.uevent;

	RCU_INIT_POINTER(none->queue, queue);
	rcu_assign_pointer(to_uevent(uobj)->queue, queue);
	queue->exported_at = start_poll_synchronize_rcu();
}

/* Mark a queue as parked. On return no event is on its way to the old owner. */
void ib_share_hold_events(struct ib_share_queue *queue)
{
	cond_synchronize_rcu_expedited(queue->exported_at);

	spin_lock_irq(&queue->event_lock);
	if (queue->cq) {
		WRITE_ONCE(queue->cq->uobject, &queue->no_ucq);
		WRITE_ONCE(queue->cq->cq_context, NULL);
	} else {
		WRITE_ONCE(queue->qp->uobject, &queue->no_uqp);
	}
	WRITE_ONCE(queue->parked, true);
	spin_unlock_irq(&queue->event_lock);
}

/**
 * ib_share_resume_events - Mark a queue as owned, and raise the events it missed
 * @queue: A parked queue
 * @uobj: Its new owner
 * @cq_context: For a CQ, the event queue of the channel that @uobj holds, or NULL
 */
void ib_share_resume_events(struct ib_share_queue *queue, struct ib_uobject *uobj,
			    void *cq_context)
{
	struct ib_uevent_object *uevent = to_uevent(uobj);
	int i;

	RCU_INIT_POINTER(uevent->queue, queue);

	spin_lock_irq(&queue->event_lock);
	if (queue->cq) {
		WRITE_ONCE(queue->cq->cq_context, cq_context);
		/* Pairs with cq_queue() */
		smp_store_release(&queue->cq->uobject,
				  container_of(uevent, struct ib_ucq_object, uevent));
	} else {
		/* Pairs with qp_queue() */
		smp_store_release(&queue->qp->uobject,
				  container_of(uevent, struct ib_uqp_object, uevent));
	}
	WRITE_ONCE(queue->parked, false);

	for (i = 0; i < queue->nr_missed; i++)
		ib_uverbs_async_handler(uevent->event_file, uobj->user_handle, queue->missed[i],
					&uevent->event_list, &uevent->events_reported);
	queue->nr_missed = 0;
	spin_unlock_irq(&queue->event_lock);
}
