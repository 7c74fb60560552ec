/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_EXPORT_H
#define _RDMA_SHARE_EXPORT_H

#include "../uverbs.h"
#include "object.h"

int ib_share_export(struct uverbs_attr_bundle *attrs, u16 fd_attr, struct ib_share *share,
		    struct ib_uobject *uobj);
struct ib_share *ib_share_get_from_fd(struct uverbs_attr_bundle *attrs, u16 fd_attr);
void ib_share_wake(struct ib_share *share, __poll_t events);
void ib_share_drop_exports(struct ib_uverbs_device *udev);
bool ib_share_show_device(struct seq_file *m, struct ib_uverbs_device *udev);

#endif /* _RDMA_SHARE_EXPORT_H */
