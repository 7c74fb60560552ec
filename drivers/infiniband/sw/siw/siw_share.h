/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef _SIW_SHARE_H
#define _SIW_SHARE_H

#include <rdma/ib_share.h>

#include "siw.h"

extern const struct ib_share_ops siw_share_ops;
extern const struct ib_handover_ops siw_handover_ops;

void siw_share_init_mem(struct siw_mem *mem, u64 iova);

#endif
