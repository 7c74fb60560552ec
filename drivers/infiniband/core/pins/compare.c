// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Whether two sets have the same pages. They mostly have the same pieces too,
 * but that depends on what else was registered when each was made.
 */
#include "compare.h"

/* A page in a set: so many into an extent of a part */
struct cursor {
	const struct ib_pins_part *part;
	unsigned int extent;
	unsigned int page;
};

static const struct ib_pin_extents *extents_at(const struct cursor *at)
{
	return &at->part->use->piece->extents;
}

static unsigned int left_in_extent(const struct cursor *at)
{
	return extents_at(at)->list[at->extent].npages - at->page;
}

static unsigned long pfn_at(const struct cursor *at)
{
	return extents_at(at)->list[at->extent].pfn + at->page;
}

static void next_part(struct cursor *at)
{
	*at = (struct cursor){ .part = list_next_entry(at->part, entry) };
	cond_resched();
}

static void advance(struct cursor *at, unsigned int npages)
{
	at->page += npages;
	if (left_in_extent(at))
		return;
	at->page = 0;
	if (++at->extent == extents_at(at)->count)
		next_part(at);
}

bool ib_pins_equal(const struct ib_pins *a, const struct ib_pins *b)
{
	struct cursor x = { .part = list_first_entry(&a->parts, struct ib_pins_part, entry) };
	struct cursor y = { .part = list_first_entry(&b->parts, struct ib_pins_part, entry) };
	unsigned int npages;

	if (a->npages != b->npages)
		return false;

	while (!list_entry_is_head(x.part, &a->parts, entry)) {
		if (extents_at(&x) == extents_at(&y) && x.extent == y.extent && x.page == y.page) {
			next_part(&x);
			next_part(&y);
			continue;
		}
		if (pfn_at(&x) != pfn_at(&y))
			return false;
		npages = min(left_in_extent(&x), left_in_extent(&y));
		advance(&x, npages);
		advance(&y, npages);
	}
	return true;
}
EXPORT_SYMBOL_GPL(ib_pins_equal);
