/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_PINS_LOAN_H
#define _RDMA_PINS_LOAN_H

#include "umem.h"

struct ib_mr;
struct ib_pd;

#ifdef CONFIG_INFINIBAND_SHARED_PINS
bool ib_umem_borrow_pins(struct ib_umem *umem);
#else
static inline bool ib_umem_borrow_pins(struct ib_umem *umem)
{
	return false;
}
#endif

struct ib_mr *ib_reg_pins(struct ib_pd *pd, const struct ib_pins *pins, u64 start, u64 length,
			  u64 iova, int access, const struct ib_pins **copy);

#endif /* _RDMA_PINS_LOAN_H */
