/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_QUEUE_H
#define _RDMA_SHARE_QUEUE_H

#include <rdma/ib_handover.h>

#include "export.h"
#include "handle.h"

/* As many as a QP has types of asynchronous event */
#define IB_SHARE_MAX_EVENTS 8

/**
 * struct ib_share_queue - What an exported CQ and an exported QP have in common
 * @hw: Its holders and its restrack id
 * @driver: Its device's operations
 * @nobody: Its uobject while it is parked, which is in no context
 * @exported_at: The state of RCU when it was first exported
 * @parked: It has no owner. Changing this takes its CQs' mutexes too.
 * @nr_events: Entries in @events
 * @events: Each type that no owner is known to have read, oldest first, with the
 *	value of @raised when it was last raised
 * @raised: What the owner's events_reported will be when it has read them all
 *
 * The last four are under ib_share_event_lock.
 */
struct ib_share_queue {
	struct ib_share_hw hw;
	const struct ib_handover_ops *driver;
	struct ib_uobject *nobody;
	unsigned long exported_at;
	bool parked;
	u8 nr_events;
	struct {
		u32 type;
		u32 number;
	} events[IB_SHARE_MAX_EVENTS];
	u32 raised;
};

extern spinlock_t ib_share_event_lock;

static inline const struct ib_handover_ops *ib_handover_ops(struct ib_device *device)
{
	const struct ib_share_ops *ops = ib_device_share_ops(device);

	return ops ? ops->handover : NULL;
}

static inline struct ib_share_queue *to_share_queue(struct ib_share *share)
{
	return container_of(share, struct ib_share_queue, hw.share);
}

void *ib_share_alloc_queue(size_t size, const struct ib_share_kind *ops, struct ib_share *parent,
			   struct ib_uobject *uobj, const struct rdma_restrack_entry *res);
int ib_share_export_queue(struct uverbs_attr_bundle *attrs, u16 handle_attr, u16 fd_attr,
			  struct ib_share *(*prepare)(struct ib_uobject *uobj));
struct ib_share *ib_share_get_queue(struct uverbs_attr_bundle *attrs, u16 fd_attr,
				    const struct ib_share_kind *ops);
int ib_share_queue_destroyed(struct ib_share_queue *queue, const char *name, int err);
__poll_t ib_share_poll_queue(struct ib_share *share);
void ib_share_show_queue(struct seq_file *m, struct ib_share_queue *queue);

void ib_share_commit_queue(struct ib_share_queue *queue, struct ib_uobject *uobj);
void ib_share_mark_parked(struct ib_share_queue *queue, struct ib_uevent_object *owner);
void ib_share_mark_owned(struct ib_share_queue *queue, struct ib_uevent_object *owner);
void ib_share_raise(struct ib_uevent_object *uevent, enum ib_event_type type);

#endif /* _RDMA_SHARE_QUEUE_H */
