/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_PINS_EXTENT_H
#define _RDMA_PINS_EXTENT_H

#include <linux/mm.h>
#include <linux/sizes.h>

/* The most pages that one list of extents has */
#define IB_PIN_MAX_PAGES (SZ_64M >> PAGE_SHIFT)

/* Pages that are physically contiguous. It is as long as it can be. */
struct ib_pin_extent {
	u64 npages : 16;
	u64 pfn : 48;
};

/* Pinned pages, in the order in which they are mapped */
struct ib_pin_extents {
	struct ib_pin_extent *list;
	unsigned int count;
};

static inline unsigned long ib_pin_extents_last_pfn(const struct ib_pin_extents *extents)
{
	const struct ib_pin_extent *last = &extents->list[extents->count - 1];

	return last->pfn + last->npages - 1;
}

int ib_pin_extents_get(struct ib_pin_extents *extents, unsigned long address, unsigned int npages,
		       unsigned int gup_flags);
void ib_pin_extents_put(struct ib_pin_extents *extents, bool dirty);
bool ib_pin_extents_equal(const struct ib_pin_extents *a, const struct ib_pin_extents *b);
bool ib_pin_extents_in_file(const struct ib_pin_extents *extents, const void *mapping,
			    pgoff_t index);

#endif /* _RDMA_PINS_EXTENT_H */
