/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What a driver provides to let uverbs contexts share its PDs and MRs.
 * See Documentation/infiniband/user_share.rst.
 */
#ifndef IB_SHARE_H
#define IB_SHARE_H

#include <rdma/ib_verbs.h>

struct ib_handover_ops;

/**
 * struct ib_mr_view_attr - A view, as checked by the core
 * @offset: First byte, counted from the parent's first byte
 * @length: Number of bytes. It is not 0, and the range is inside the parent.
 * @iova: Address of the first byte. It has that byte's offset in its page.
 *	The last byte's address does not wrap, but may be U64_MAX.
 * @access: Those of IB_ACCESS_LOCAL_WRITE, _REMOTE_READ, _REMOTE_WRITE and
 *	_REMOTE_ATOMIC that the view has. The parent has them too. It may also
 *	have IB_ACCESS_RELAXED_ORDERING, whether or not the parent does.
 */
struct ib_mr_view_attr {
	u64 offset;
	u64 length;
	u64 iova;
	int access;
};

/**
 * struct ib_share_ops - A driver's opt-in to sharing
 * @mr_umem: Return the umem behind a user MR, or NULL if it has none. The core
 *	charges it, and refuses to share one that is not plain pinned memory.
 * @reg_view: Optional. Create a new key in a PD, which may be any user PD,
 *	over the pages of a parent MR, without pinning them. Calls for one
 *	parent can run in parallel. The core fills in the common fields of the
 *	new MR, and passes it to dereg_mr() before it passes the parent.
 * @revoke_view: Optional. Make a view's key reach no memory, even in the middle
 *	of a message, without waiting for the view's owner or for a peer. Do not
 *	reuse the key. The parent may go at once, and dereg_mr() gets the view
 *	later. After a failure the view must be as it was.
 * @handover: Optional. CQs and QPs can pass to another context, see ib_handover.h.
 *
 * By setting &ib_device_ops.share a driver promises that a shareable PD and
 * the MRs in it do not depend on the context or process that made them. Their
 * uobject pointers are NULL, and so is the udata when they are destroyed.
 */
struct ib_share_ops {
	struct ib_umem *(*mr_umem)(struct ib_mr *mr);
	struct ib_mr *(*reg_view)(struct ib_pd *pd, struct ib_mr *parent,
				  const struct ib_mr_view_attr *attr);
	int (*revoke_view)(struct ib_mr *view);
	const struct ib_handover_ops *handover;
};

/**
 * ib_pd_is_shareable - Tell whether a PD can outlive its creator
 * @pd: The PD. The answer is fixed before alloc_pd() is called.
 *
 * Return: true if @pd came from UVERBS_METHOD_PD_ALLOC_SHAREABLE.
 */
static inline bool ib_pd_is_shareable(const struct ib_pd *pd)
{
	return IS_ENABLED(CONFIG_INFINIBAND_USER_SHARE) &&
	       (pd->flags & IB_PD_SHAREABLE);
}

#endif /* IB_SHARE_H */
