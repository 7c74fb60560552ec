/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ADMIN_ABILITIES_H
#define ADMIN_ABILITIES_H

#include "census.h"

/* What each device that this process can see is able to share, in order of name */
struct rdma_share_device *census_devices(struct census *census);

#endif /* ADMIN_ABILITIES_H */
