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
	IB_SHARE_CQ,
	IB_SHARE_QP,
};

/**
 * struct ib_share_grant - What it takes to revoke a grant
 * @lock: See share_revoke.c
 * @views: Those whose keys are live
 * @tag: The exporter's name for it, which need not be unique
 * @waiters: Those who poll its export fd, while that holds it
 * @index: In its MR's grants
 * @closed: It makes no more views
 */
struct ib_share_grant {
	struct mutex lock; /* taken inside any lock of uverbs */
	struct list_head views;
	u64 tag;
	struct wait_queue_head __rcu *waiters;
	u32 index;
	bool closed;
};

/**
 * struct ib_share - The lifetime of a shareable PD, or of what is shared in it
 * @holders: Handles, export fds and other shares that keep this one alive
 * @type: What is shared
 * @parent: The share that this one holds, NULL for a PD or a revoked grant
 * @pd: The hardware object of a PD, or the PD that an MR or a view is in
 * @mr: The hardware object of an MR or a view
 * @offset: Where in the MR a part of it starts
 * @length: Bytes that it covers, unless it is a PD
 * @access: Its rights, unless it is a PD
 * @res_id: The hardware object's restrack id, or that of a grant's MR
 * @mr_id: An MR's number which, unlike a restrack id, is never used again
 * @cg_obj: The rdma cgroup charge of a PD or MR
 * @payer: Who is charged for an MR
 * @uid: The real user who created a PD or MR, or a grant's MR
 * @umem: An MR's pinned pages, or NULL if the MR cannot be exported
 * @charge_lock: Serializes charging @umem
 * @grants: Those of an MR that are not revoked
 * @in_index: Links an MR into share_index.c
 * @grant: The rest of a grant
 * @in_grant: Links a view into the views of its grant
 * @rcu: fdinfo reads a share and its parents without holding them
 *
 * Nothing that fdinfo reads changes after creation, but for @holders and @parent.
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
	u64 mr_id;
	struct ib_rdmacg_object cg_obj;
	struct ib_umem_payer payer;
	kuid_t uid;
	struct ib_umem *umem;
	spinlock_t charge_lock; /* a leaf lock */
	union {
		struct {
			struct xarray grants;
			struct hlist_node in_index;
		};
		struct ib_share_grant grant;
		struct list_head in_grant;
	};
	struct rcu_head rcu;
};

struct ib_share *ib_share_alloc(enum ib_share_type type);
struct ib_share *ib_share_create_pd(struct ib_pd *pd);
struct ib_share *ib_share_create_mr(struct ib_share *pd, struct ib_mr *mr,
				    u32 access, bool context_bound);
int ib_share_charge(struct ib_share *share);
int ib_share_destroy_view(struct ib_share *view);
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
		share = READ_ONCE(share->parent);
	return share;
}

#endif /* _RDMA_CORE_SHARE_H */
