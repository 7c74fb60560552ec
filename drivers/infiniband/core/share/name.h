/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_NAME_H
#define _RDMA_SHARE_NAME_H

#include <linux/rbtree.h>

#include "object.h"

/**
 * struct ib_share_name - What a share can be found by. It starts zeroed, but for its key.
 * @node: In the tree of all names, from when it is claimed
 * @key: The first word is the address of something that outlasts the name
 * @share: What it names, or NULL while that is being made. It is not held.
 */
struct ib_share_name {
	struct rb_node node;
	u64 key[6];
	struct ib_share *share;
};

struct ib_share *ib_share_find_or_claim(struct ib_share_name *name, long timeout);
void ib_share_name_publish(struct ib_share_name *name, struct ib_share *share);
void ib_share_name_remove(struct ib_share_name *name);

#endif /* _RDMA_SHARE_NAME_H */
