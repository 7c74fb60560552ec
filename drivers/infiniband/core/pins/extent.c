// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Pinned pages, kept as extents. Unlike a scatterlist they are for no device,
 * and take at most 8 bytes a page.
 */
#include <linux/pagemap.h>
#include <linux/slab.h>

#include "extent.h"

#define PAGES_PER_GUP 512U

static_assert(IB_PIN_MAX_PAGES <= U16_MAX);
static_assert(sizeof(struct ib_pin_extent) == sizeof(struct page *));

/* @pages starts where the next extent goes, and each is read before it is overwritten. */
static void append(struct ib_pin_extents *extents, struct page **pages, unsigned int npages)
{
	struct ib_pin_extent *next = extents->list + extents->count;
	struct page **end = pages + npages;
	struct page *first, *after;

	/* The last extent may go on. */
	if (extents->count) {
		next--;
		first = pfn_to_page(next->pfn);
		after = first + next->npages;
	} else {
		first = *pages;
		after = first;
	}

	for (; pages != end; pages++, after++) {
		struct page *page = *pages;

		if (page == after)
			continue;
		*next++ = (struct ib_pin_extent){ after - first, page_to_pfn(first) };
		first = page;
		after = page;
	}
	*next++ = (struct ib_pin_extent){ after - first, page_to_pfn(first) };
	extents->count = next - extents->list;
}

/* The list had room for the worst case. If it cannot be made smaller, it stays. */
static void trim(struct ib_pin_extents *extents, unsigned int npages)
{
	struct ib_pin_extent *list;

	if (extents->count > npages / 2)
		return;

	list = kmemdup(extents->list, extents->count * sizeof(*list),
		       GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN);
	if (list) {
		kvfree(extents->list);
		extents->list = list;
	}
}

/* Pin at most IB_PIN_MAX_PAGES of the caller's. Return 0, or an error with none pinned. */
int ib_pin_extents_get(struct ib_pin_extents *extents, unsigned long address, unsigned int npages,
		       unsigned int gup_flags)
{
	unsigned int left;
	int pinned;

	extents->count = 0;
	extents->list = kvmalloc_array(npages, sizeof(*extents->list), GFP_KERNEL | __GFP_NOWARN);
	if (!extents->list)
		return -ENOMEM;

	for (left = npages; left; left -= pinned, address += pinned * PAGE_SIZE) {
		struct page **pages = (struct page **)(extents->list + extents->count);

		cond_resched();
		pinned = pin_user_pages_fast(address, min(left, PAGES_PER_GUP), gup_flags, pages);
		if (pinned < 0) {
			ib_pin_extents_put(extents, false);
			return pinned;
		}
		append(extents, pages, pinned);
	}
	trim(extents, npages);
	return 0;
}

void ib_pin_extents_put(struct ib_pin_extents *extents, bool dirty)
{
	const struct ib_pin_extent *extent, *end = extents->list + extents->count;

	for (extent = extents->list; extent != end; extent++)
		unpin_user_page_range_dirty_lock(pfn_to_page(extent->pfn), extent->npages, dirty);
	kvfree(extents->list);
	*extents = (struct ib_pin_extents){};
}

bool ib_pin_extents_equal(const struct ib_pin_extents *a, const struct ib_pin_extents *b)
{
	return a->count == b->count && !memcmp(a->list, b->list, a->count * sizeof(*a->list));
}

/**
 * ib_pin_extents_in_file - Tell whether pages are those that a file has now
 * @extents: The pages
 * @mapping: The file's address space, which is only compared
 * @index: Where in the file the first should be
 *
 * A pinned folio is not moved, split or reclaimed, and one that is cut out of
 * its file loses its ->mapping for good. So this takes no lock.
 *
 * Return: true if they are, and none is poisoned.
 */
bool ib_pin_extents_in_file(const struct ib_pin_extents *extents, const void *mapping,
			    pgoff_t index)
{
	const struct ib_pin_extent *extent, *end = extents->list + extents->count;

	for (extent = extents->list; extent != end; extent++) {
		struct page *page = pfn_to_page(extent->pfn);
		pgoff_t after = index + extent->npages;

		do {
			struct folio *folio = page_folio(page);

			if (READ_ONCE(folio->mapping) != mapping)
				return false;

			if (likely(!folio_test_large(folio))) {
				if (folio->index != index || folio_test_hwpoison(folio))
					return false;
				page++;
				index++;
				continue;
			}

			if (folio_pgoff(folio) + folio_page_idx(folio, page) != index ||
			    folio_contain_hwpoisoned_page(folio))
				return false;
			page = folio_page(folio, folio_nr_pages(folio));
			index = folio_pgoff(folio) + folio_nr_pages(folio);
		} while (index < after);
		index = after;
	}
	return true;
}
