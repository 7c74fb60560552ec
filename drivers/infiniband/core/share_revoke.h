/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_CORE_SHARE_REVOKE_H
#define _RDMA_CORE_SHARE_REVOKE_H

#include "share.h"

int ib_share_link_grant(struct ib_share *share, u64 tag);
void ib_share_unlink_grant(struct ib_share *share);

struct ib_share *ib_share_enter(struct ib_share *source);
void ib_share_leave(struct ib_share *source);
void ib_share_link_view(struct ib_share *view);

int ib_share_revoke(struct ib_share *mr, struct ib_share *share);
int ib_share_revoke_tagged(struct ib_share *mr, u64 tag, u64 mask);

#endif /* _RDMA_CORE_SHARE_REVOKE_H */
