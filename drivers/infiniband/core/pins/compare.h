/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_PINS_COMPARE_H
#define _RDMA_PINS_COMPARE_H

#include "set.h"

static inline unsigned long ib_pins_first_pfn(const struct ib_pins *pins)
{
	const struct ib_pins_part *part = list_first_entry(&pins->parts, typeof(*part), entry);

	return part->use->piece->extents.list->pfn;
}

static inline unsigned long ib_pins_last_pfn(const struct ib_pins *pins)
{
	const struct ib_pins_part *part = list_last_entry(&pins->parts, typeof(*part), entry);

	return ib_pin_extents_last_pfn(&part->use->piece->extents);
}

bool ib_pins_equal(const struct ib_pins *a, const struct ib_pins *b);

#endif /* _RDMA_PINS_COMPARE_H */
