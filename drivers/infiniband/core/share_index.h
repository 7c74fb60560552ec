/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_CORE_SHARE_INDEX_H
#define _RDMA_CORE_SHARE_INDEX_H

#include "share.h"

void ib_share_index_add(struct ib_share *mr);
void ib_share_index_del(struct ib_share *mr);
struct ib_share *ib_share_get_by_id(struct ib_device *device, u32 id, bool admin);

#endif /* _RDMA_CORE_SHARE_INDEX_H */
