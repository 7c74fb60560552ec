// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * An exported CQ or QP, here called a queue.
 *
 * A queue has at most one handle, its owner. Destroying that parks the queue,
 * which runs on for as long as anything else holds it. Adopting puts it under
 * the handle of a blank object of the same kind, which is destroyed.
 *
 * The event handlers of uverbs follow ->uobject without a lock, and a driver
 * calls them from any context. So the asynchronous events of any CQ or QP that could
 * be exported are raised under ib_share_event_lock, and ->uobject changes only under
 * that. They are rare, so one lock serves all.
 *
 * An owner that dies may lose its event file, with what is in it, before its queues
 * are parked. So a queue notes its events as they are raised, and tells by the count
 * of those that were read which are left for the next owner.
 */
#include <linux/poll.h>

#include "../rdma_core.h"
#include "queue.h"

DEFINE_SPINLOCK(ib_share_event_lock);

/*
 * As ib_share_alloc_hw(), for a struct that starts with a queue for the object of
 * @uobj. Until ib_share_commit_queue(), putting it must do nothing to that object.
 */
void *ib_share_alloc_queue(size_t size, const struct ib_share_kind *ops, struct ib_share *parent,
			   struct ib_uobject *uobj, const struct rdma_restrack_entry *res)
{
	/* Without a uobject, a QP would pass for the kernel's. */
	struct ib_uobject *nobody = uobj_zalloc(uobj->uapi_object->type_attrs->obj_size);
	struct ib_share_queue *queue;

	if (!nobody)
		return ERR_PTR(-ENOMEM);

	queue = ib_share_alloc_hw(size, ops, parent, uobj->context->device, res);
	if (IS_ERR(queue)) {
		uobj_free_rcu(nobody);
		return queue;
	}
	queue->driver = ib_handover_ops(queue->hw.device);
	queue->nobody = nobody;
	uobj_share_set(nobody, &queue->hw.share);
	return queue;
}

/* As ib_share_hw_destroyed(). A driver must not fail to destroy a queue. */
int ib_share_queue_destroyed(struct ib_share_queue *queue, const char *name, int err)
{
	if (!WARN_ON_ONCE(err))
		uobj_free_rcu(queue->nobody);
	return ib_share_hw_destroyed(&queue->hw, name, err);
}

/* CQ_EXPORT or QP_EXPORT. @prepare makes the share, for the first export. */
int ib_share_export_queue(struct uverbs_attr_bundle *attrs, u16 handle_attr, u16 fd_attr,
			  struct ib_share *(*prepare)(struct ib_uobject *uobj))
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs, handle_attr);
	struct ib_share *share;
	int ret;

	if (!ib_handover_ops(attrs->context->device))
		return -EOPNOTSUPP;

	/* Locking the handle for writing instead would fail other threads' doorbells. */
	guard(mutex)(&attrs->ufile->ucontext_lock);
	share = uobj_share(uobj) ? ib_share_get(uobj_share(uobj)) : prepare(uobj);
	if (IS_ERR(share))
		return PTR_ERR(share);
	ret = ib_share_export(attrs, fd_attr, share, uobj);
	ib_share_put(share);
	return ret;
}

/* A peer can raise an event any number of times, so each type is kept once. */
static void note_event(struct ib_share_queue *queue, u32 type)
{
	int i;

	lockdep_assert_held(&ib_share_event_lock);

	queue->raised++;
	for (i = 0; i < queue->nr_events && queue->events[i].type != type; i++)
		;
	if (i == ARRAY_SIZE(queue->events))
		return;
	queue->nr_events += i == queue->nr_events;
	queue->events[i].type = type;
	queue->events[i].number = queue->raised;
}

/* Start to count an owner's events, with those that it has yet to read. */
static void note_pending(struct ib_share_queue *queue, struct ib_uevent_object *owner)
{
	struct ib_uverbs_event *event;

	queue->raised = 0;
	if (!owner->event_file)
		return;

	spin_lock(&owner->event_file->ev_queue.lock);
	queue->raised = owner->events_reported;
	list_for_each_entry(event, &owner->event_list, obj_list)
		note_event(queue, event->desc.async.event_type);
	spin_unlock(&owner->event_file->ev_queue.lock);
}

/* End the first export: @uobj becomes the owner, with a hold of its own. */
void ib_share_commit_queue(struct ib_share_queue *queue, struct ib_uobject *uobj)
{
	lockdep_assert_held(&uobj->ufile->ucontext_lock);

	scoped_guard(spinlock_irq, &ib_share_event_lock) {
		note_pending(queue, container_of(uobj, struct ib_uevent_object, uobject));
		uobj_share_set(uobj, ib_share_get(&queue->hw.share));
	}
	queue->exported_at = start_poll_synchronize_rcu();
}

/* Take a hold on the queue of an export fd, which must be of the kind @ops. */
struct ib_share *ib_share_get_queue(struct uverbs_attr_bundle *attrs, u16 fd_attr,
				    const struct ib_share_kind *ops)
{
	struct ib_share *share;

	if (!ib_handover_ops(attrs->context->device))
		return ERR_PTR(-EOPNOTSUPP);

	share = ib_share_get_from_fd(attrs, fd_attr);
	if (IS_ERR(share) || share->ops == ops)
		return share;
	ib_share_put(share);
	return ERR_PTR(-EINVAL);
}

__poll_t ib_share_poll_queue(struct ib_share *share)
{
	return READ_ONCE(to_share_queue(share)->parked) ? EPOLLIN | EPOLLRDNORM : 0;
}

void ib_share_show_queue(struct seq_file *m, struct ib_share_queue *queue)
{
	seq_printf(m, " parked=%d uid=%u", READ_ONCE(queue->parked),
		   from_kuid_munged(seq_user_ns(m), queue->hw.uid));
}

/* Raise an asynchronous event on the uobject that a CQ or QP has now. */
void ib_share_raise(struct ib_uevent_object *uevent, enum ib_event_type type)
{
	struct ib_uobject *uobj = &uevent->uobject;
	struct ib_share *share;

	share = rcu_dereference_protected(uobj_priv(uobj)->share,
					  lockdep_is_held(&ib_share_event_lock));
	if (share)
		note_event(to_share_queue(share), type);
	ib_uverbs_async_handler(uevent->event_file, uobj->user_handle, type, &uevent->event_list,
				&uevent->events_reported);
}

/* The caller has just pointed the object away from @owner, to queue->nobody. */
void ib_share_mark_parked(struct ib_share_queue *queue, struct ib_uevent_object *owner)
{
	u32 read = READ_ONCE(owner->events_reported);
	int kept = 0;

	lockdep_assert_held(&ib_share_event_lock);

	WRITE_ONCE(queue->parked, true);
	for (int i = 0; i < queue->nr_events; i++)
		if ((s32)(queue->events[i].number - read) > 0)
			queue->events[kept++] = queue->events[i];
	queue->nr_events = kept;
}

/* The caller has just pointed the object to @owner, which gets the events that none read. */
void ib_share_mark_owned(struct ib_share_queue *queue, struct ib_uevent_object *owner)
{
	int missed = queue->nr_events;

	lockdep_assert_held(&ib_share_event_lock);

	WRITE_ONCE(queue->parked, false);
	note_pending(queue, owner);
	for (int i = 0; i < missed; i++)
		ib_share_raise(owner, queue->events[i].type);
}
