/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_QP_H
#define _RDMA_SHARE_QP_H

#include <rdma/uverbs_ioctl.h>

extern const struct uapi_definition uverbs_def_share_qp[];

#ifdef CONFIG_INFINIBAND_USER_SHARE
void ib_share_init_qp(struct ib_device *device, struct ib_qp_init_attr *attr);
#else
static inline void ib_share_init_qp(struct ib_device *device, struct ib_qp_init_attr *attr) {}
#endif

#endif /* _RDMA_SHARE_QP_H */
