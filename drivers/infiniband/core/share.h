/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_CORE_SHARE_H
#define _RDMA_CORE_SHARE_H

#include <linux/refcount.h>
#include <rdma/ib_share.h>

#include "umem_charge.h"

enum ib_share_type {
	IB_SHARE_PD,
	IB_SHARE_MR,
	IB_SHARE_GRANT,
	IB_SHARE_VIEW,
};

/**
 * struct ib_share - The lifetime of a shareable PD, or of what is shared in it
 * @holders: Handles, export fds and other shares that keep this one alive
 * @type: What is shared
 * @parent: The share that this one holds, NULL for a PD
 * @pd: The hardware object of a PD, or the PD that an MR is in
 * @mr: The hardware object of an MR or a view
 * @offset: Where in the MR a part of it starts
 * @length: Bytes that it covers, unless it is a PD
 * @access: Its rights, unless it is a PD
 * @res_id: The hardware object's restrack id
 * @cg_obj: The rdma cgroup charge of a PD or MR
 * @payer: Who is charged for an MR
 * @uid: The real user who created a PD or MR
 * @umem: An MR's pinned pages, or NULL if the MR cannot be exported
 * @charge_lock: Serializes charging @umem
 * @rcu: fdinfo reads a share and its parents without holding them
 *
 * Nothing that fdinfo reads changes after creation, but for @holders.
 */
struct ib_share {
	refcount_t holders;
	enum ib_share_type type;
	struct ib_share *parent;
	struct ib_pd *pd;
	struct ib_mr *mr;
	u64 offset;
	u64 length;
	u32 access;
	u32 res_id;
	struct ib_rdmacg_object cg_obj;
	struct ib_umem_payer payer;
	kuid_t uid;
	struct ib_umem *umem;
	spinlock_t charge_lock; /* a leaf lock */
	struct rcu_head rcu;
};

struct ib_share *ib_share_alloc(enum ib_share_type type);
struct ib_share *ib_share_create_pd(struct ib_pd *pd);
struct ib_share *ib_share_create_mr(struct ib_share *pd, struct ib_mr *mr,
				    u32 access, bool context_bound);
int ib_share_charge(struct ib_share *share);
void ib_share_put(struct ib_share *share);

static inline struct ib_share *ib_share_get(struct ib_share *share)
{
	refcount_inc(&share->holders);
	return share;
}

/* The nearest of @share and its parents that has @type, or NULL */
static inline struct ib_share *ib_share_find(struct ib_share *share,
					     enum ib_share_type type)
{
	while (share && share->type != type)
		share = share->parent;
	return share;
}

#endif /* _RDMA_CORE_SHARE_H */
