/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_ORPHAN_H
#define _RDMA_SHARE_ORPHAN_H

#include <linux/fs.h>

int ib_share_flush_context(struct file *file, fl_owner_t id);

#endif /* _RDMA_SHARE_ORPHAN_H */
