/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_CQ_H
#define _RDMA_SHARE_CQ_H

#include "queue.h"

/**
 * struct ib_share_cq - An exported CQ
 * @queue: Its holders and its owner. It has no parent.
 * @cq: The hardware object, once the first export has succeeded
 * @cqe: Its size
 * @lock: Held to park or adopt it, and to park, adopt or destroy any exported QP
 *	that uses it. That keeps @parked_uses in step with its usecnt.
 * @parked_uses: The part of that which is due to parked QPs
 * @comp_lock: Covers its cq_context, and the use of that
 * @users: The processes that made or adopted it, and that last exported it, for as
 *	long as they have its context open. See orphan.c.
 */
struct ib_share_cq {
	struct ib_share_queue queue;
	struct ib_cq *cq;
	int cqe;
	struct mutex lock; /* taken inside any lock of uverbs */
	int parked_uses;
	spinlock_t comp_lock; /* taken inside any lock of a driver */
	struct pid *users[2];
};

extern const struct ib_share_kind ib_share_cq_ops;
extern const struct uapi_definition uverbs_def_share_cq[];

static inline struct ib_share_cq *to_share_cq(struct ib_share *share)
{
	return container_of(share, struct ib_share_cq, queue.hw.share);
}

bool ib_share_has_open(struct task_struct *task, struct ib_uverbs_file *ufile);

#ifdef CONFIG_INFINIBAND_USER_SHARE
void ib_share_init_cq(struct ib_cq *cq);
#else
static inline void ib_share_init_cq(struct ib_cq *cq) {}
#endif

#endif /* _RDMA_SHARE_CQ_H */
