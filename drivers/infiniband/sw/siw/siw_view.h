/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef _SIW_VIEW_H
#define _SIW_VIEW_H

#include <rdma/ib_share.h>

#include "siw.h"

struct ib_mr *siw_reg_view(struct ib_pd *pd, struct ib_mr *base_parent,
			   const struct ib_mr_view_attr *attr);

/* A socket would go on reading the pages of a zero-copy send after the fence. */
static inline bool siw_sgl_has_view(const struct siw_wqe *wqe)
{
	for (int i = 0; i < SIW_MAX_SGE; i++)
		if (wqe->mem[i] && wqe->mem[i]->is_view)
			return true;
	return false;
}

#endif
