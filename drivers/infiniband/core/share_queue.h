/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_CORE_SHARE_QUEUE_H
#define _RDMA_CORE_SHARE_QUEUE_H

#include <rdma/ib_handover.h>

#include "share_handle.h"
#include "uverbs.h"

/* As many as a QP has types of asynchronous event */
#define IB_SHARE_MAX_MISSED 8

/**
 * struct ib_share_queue - An exported CQ or QP
 * @share: Its holders. The parent of a QP is its PD, and a CQ has none.
 * @device: The device that it is on
 * @cq: The hardware object of a CQ, once the first export has succeeded
 * @qp: The same for a QP
 * @send_cq: One of the CQs that a QP holds
 * @recv_cq: The other, which may be the same
 * @cqe: The size of a CQ
 * @cap: The sizes of a QP
 * @sq_sig_type: Which sends of a QP complete
 * @lock: That of a CQ. See share_queue.c.
 * @parked_uses: The part of a CQ's usecnt that is due to parked QPs
 * @parked: It has no owner. Changing this takes both kinds of lock.
 * @event_lock: See share_event.c
 * @exported_at: The state of RCU when it was first exported
 * @nr_missed: Entries in @missed
 * @missed: Each type of event that was raised while it was parked, oldest first
 * @exports: Its export fds, under their device's exports_lock
 * @no_ucq: The uobject of a parked CQ, which is in no context
 * @no_uqp: The same for a QP, which without one would pass for the kernel's
 */
struct ib_share_queue {
	struct ib_share share;
	struct ib_device *device;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct ib_share_queue *send_cq;
	struct ib_share_queue *recv_cq;
	int cqe;
	struct ib_qp_cap cap;
	enum ib_sig_type sq_sig_type;

	struct mutex lock; /* taken inside any lock of uverbs */
	int parked_uses;
	bool parked;

	spinlock_t event_lock; /* taken inside any lock of a driver */
	unsigned long exported_at;
	u8 nr_missed;
	u8 missed[IB_SHARE_MAX_MISSED];

	struct list_head exports;
	union {
		struct ib_ucq_object no_ucq;
		struct ib_uqp_object no_uqp;
	};
};

/* The queue that @share is of, or NULL if it is of something else or is NULL */
static inline struct ib_share_queue *ib_share_to_queue(struct ib_share *share)
{
	if (!share || (share->type != IB_SHARE_CQ && share->type != IB_SHARE_QP))
		return NULL;
	return container_of(share, struct ib_share_queue, share);
}

static inline const struct ib_handover_ops *ib_handover_ops(struct ib_device *device)
{
	return device->ops.share ? device->ops.share->handover : NULL;
}

struct ib_share_queue *ib_share_prepare_cq(struct ib_uobject *uobj);
struct ib_share_queue *ib_share_prepare_qp(struct ib_uobject *uobj);
void ib_share_commit_queue(struct ib_share_queue *queue, struct ib_uobject *uobj);
void ib_share_free_queue(struct ib_share_queue *queue);

int ib_share_adopt_cq(struct ib_share_queue *queue, struct ib_uobject *uobj);
int ib_share_adopt_qp(struct ib_share_queue *queue, struct ib_uobject *uobj);

void ib_share_divert_events(struct ib_share_queue *queue, struct ib_uobject *uobj);
void ib_share_hold_events(struct ib_share_queue *queue);
void ib_share_resume_events(struct ib_share_queue *queue, struct ib_uobject *uobj,
			    void *cq_context);

#ifdef CONFIG_INFINIBAND_USER_SHARE
void ib_share_init_cq_events(struct ib_cq *cq);
void ib_share_init_qp_events(struct ib_device *device, struct ib_qp_init_attr *attr);
int ib_share_park(struct ib_uobject *uobj);
#else
static inline void ib_share_init_cq_events(struct ib_cq *cq) {}
static inline void ib_share_init_qp_events(struct ib_device *device,
					   struct ib_qp_init_attr *attr) {}

static inline int ib_share_park(struct ib_uobject *uobj)
{
	return 0;
}
#endif

#endif /* _RDMA_CORE_SHARE_QUEUE_H */
