/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_CORE_SHARE_FD_H
#define _RDMA_CORE_SHARE_FD_H

#include <linux/fs.h>

struct ib_share;
struct ib_share_queue;
struct ib_uverbs_device;

struct file *ib_share_file_create(struct ib_uverbs_device *udev,
				  struct ib_share *share);
struct ib_share *ib_share_get_from_fd(struct ib_uverbs_device *udev, int fd);
void ib_share_wake_exports(struct ib_uverbs_device *udev, struct ib_share_queue *queue);

bool ib_share_show_device(struct seq_file *m, struct ib_uverbs_device *udev);
void ib_share_show(struct seq_file *m, struct ib_share *share);

#ifdef CONFIG_INFINIBAND_USER_SHARE
void ib_share_drop_exports(struct ib_uverbs_device *udev);
void ib_share_show_context(struct seq_file *m, struct file *file);
#else
static inline void ib_share_drop_exports(struct ib_uverbs_device *udev) {}
#define ib_share_show_context NULL
#endif

#endif /* _RDMA_CORE_SHARE_FD_H */
