/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_DOMAIN_H
#define _RDMA_SHARE_DOMAIN_H

#include "pd.h"

int ib_share_open_pd(struct uverbs_attr_bundle *attrs);

#endif /* _RDMA_SHARE_DOMAIN_H */
