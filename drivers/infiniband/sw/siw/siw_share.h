/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef _SIW_SHARE_H
#define _SIW_SHARE_H

#include <rdma/ib_share.h>

#include "siw.h"

extern const struct ib_share_ops siw_share_ops;

void siw_share_init_mem(struct siw_mem *mem, u64 iova);
void siw_share_drop_mem(struct siw_mem *mem);
void siw_share_free_mem(struct siw_mem *mem);

/* True for a view, and for an MR in a shareable PD */
static inline bool siw_mem_is_shared(const struct siw_mem *mem)
{
	return IS_ENABLED(CONFIG_INFINIBAND_USER_SHARE) && mem->is_shared;
}

#endif
