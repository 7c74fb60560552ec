/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_OBJECT_H
#define _RDMA_SHARE_OBJECT_H

#include <linux/seq_file.h>
#include <rdma/ib_share.h>

struct ib_share;

/**
 * struct ib_share_kind - The operations of one kind of share
 * @destroy: The last holder has left. If this fails, the share is leaked.
 * @show: Describe it in fdinfo, and leave the line open. This runs under RCU,
 *	with no hold, so it must not look at a hardware object.
 * @show_id: Optional. Add lines to the fdinfo of any export fd that keeps it.
 * @export: Optional. The last step in exporting it through a handle.
 * @poll: Optional. What its export fds poll. This runs as @show does.
 * @drop_handle: Optional. A handle is about to let go, unless this fails.
 * @gate: Set if its holders must not import its parents. It is the way to those.
 */
struct ib_share_kind {
	int (*destroy)(struct ib_share *share);
	void (*show)(struct seq_file *m, struct ib_share *share);
	void (*show_id)(struct seq_file *m, struct ib_share *share);
	int (*export)(struct ib_share *share, struct ib_uobject *uobj);
	__poll_t (*poll)(struct ib_share *share);
	int (*drop_handle)(struct ib_share *share, struct ib_uobject *uobj);
	const struct ib_share_gate *gate;
};

/**
 * struct ib_share - The first member of every shared object
 * @holders: Handles, export fds and other shares that keep this one alive
 * @ops: Those of its kind
 * @parent: The share that this one holds, or NULL
 * @exports: Its export fds, see export.c
 * @rcu: A share and its parents can be read without a hold
 */
struct ib_share {
	refcount_t holders;
	const struct ib_share_kind *ops;
	struct ib_share *parent;
	struct hlist_head exports;
	struct rcu_head rcu;
};

/**
 * struct ib_share_hw - A share whose hardware object can outlive all its handles
 * @share: Its holders
 * @device: Where the object is
 * @cg_obj: The object's own rdma cgroup charge
 * @id: Its restrack id
 * @uid: The real user who made the share
 */
struct ib_share_hw {
	struct ib_share share;
	struct ib_device *device;
	struct ib_rdmacg_object cg_obj;
	u32 id;
	kuid_t uid;
};

void *ib_share_alloc(size_t size, const struct ib_share_kind *ops, struct ib_share *parent);
void *ib_share_alloc_hw(size_t size, const struct ib_share_kind *ops, struct ib_share *parent,
			struct ib_device *device, const struct rdma_restrack_entry *res);
int ib_share_hw_destroyed(struct ib_share_hw *hw, const char *name, int err);
void ib_share_put(struct ib_share *share);

static inline struct ib_share *ib_share_get(struct ib_share *share)
{
	refcount_inc(&share->holders);
	return share;
}

#endif /* _RDMA_SHARE_OBJECT_H */
