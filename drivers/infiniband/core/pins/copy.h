/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_PINS_COPY_H
#define _RDMA_PINS_COPY_H

#include "set.h"

struct ib_pins *ib_pins_copy(const struct ib_pins *pins, atomic_long_t *account,
			     unsigned long limit);

#endif /* _RDMA_PINS_COPY_H */
