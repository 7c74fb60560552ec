// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A set of pieces, which is what a registration has in place of pins of its own.
 */
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "set.h"

atomic_long_t ib_pins_registered;

/* Return an empty set, or NULL. */
struct ib_pins *ib_pins_alloc(void)
{
	struct ib_pins *pins = kzalloc_obj(*pins, GFP_KERNEL);

	if (pins)
		INIT_LIST_HEAD(&pins->parts);
	return pins;
}

/* Append @use, which may be an ERR_PTR(). On failure it is put. */
struct ib_pins_part *ib_pins_add(struct ib_pins *pins, struct ib_pin_use *use)
{
	struct ib_pins_part *part;

	if (IS_ERR(use))
		return ERR_CAST(use);

	part = kzalloc_obj(*part, GFP_KERNEL_ACCOUNT);
	if (!part) {
		ib_pin_use_put(use);
		return ERR_PTR(-ENOMEM);
	}
	part->use = use;
	list_add_tail(&part->entry, &pins->parts);
	pins->npages += ib_pin_key_pages(&use->piece->key);
	return part;
}

/* Return the charge, and unpin what nobody else uses. */
void ib_pins_put(struct ib_pins *pins)
{
	struct ib_pins_part *part, *next;

	list_for_each_entry_safe(part, next, &pins->parts, entry) {
		if (part->use)
			ib_pin_use_put(part->use);
		kfree(part);
		cond_resched();
	}
	if (pins->mm) {
		atomic_long_sub(pins->npages, &ib_pins_registered);
		mmdrop(pins->mm);
	}
	kfree(pins);
}
EXPORT_SYMBOL_GPL(ib_pins_put);

/* A scatterlist that is being filled. Its last segment has yet to be written. */
struct sg_filler {
	struct scatterlist *sg;
	unsigned int nents;
	unsigned long max_pages;
	unsigned long pfn;
	unsigned long npages;
};

static __always_inline void write_segment(struct sg_filler *filler, unsigned long npages)
{
	sg_set_page(filler->sg, pfn_to_page(filler->pfn), npages << PAGE_SHIFT, 0);
	filler->nents++;
}

static __always_inline void add_extent(struct sg_filler *filler, struct ib_pin_extent extent)
{
	if (extent.pfn != filler->pfn + filler->npages) {
		write_segment(filler, filler->npages);
		filler->sg = sg_next(filler->sg);
		filler->pfn = extent.pfn;
		filler->npages = 0;
	}

	filler->npages += extent.npages;
	while (unlikely(filler->npages > filler->max_pages)) {
		write_segment(filler, filler->max_pages);
		filler->sg = sg_next(filler->sg);
		filler->pfn += filler->max_pages;
		filler->npages -= filler->max_pages;
	}
}

/* Fill an empty @table as sg_alloc_append_table_from_pages() would. On failure it stays empty. */
int ib_pins_to_sgt(const struct ib_pins *pins, struct sg_append_table *table,
		   unsigned int max_segment)
{
	struct sg_filler filler = { .max_pages = max_segment >> PAGE_SHIFT };
	const struct ib_pins_part *part;
	unsigned long nents;
	int ret;

	if (!filler.max_pages)
		return -EINVAL;

	nents = pins->npages / filler.max_pages;
	list_for_each_entry(part, &pins->parts, entry)
		nents += part->use->piece->extents.count;
	nents = min(nents, pins->npages);

	ret = sg_alloc_table(&table->sgt, nents, GFP_KERNEL);
	if (ret) {
		table->sgt = (struct sg_table){};
		return ret;
	}

	filler.sg = table->sgt.sgl;
	part = list_first_entry(&pins->parts, struct ib_pins_part, entry);
	filler.pfn = part->use->piece->extents.list->pfn;
	list_for_each_entry(part, &pins->parts, entry) {
		const struct ib_pin_extents *extents = &part->use->piece->extents;
		const struct ib_pin_extent *extent, *end = extents->list + extents->count;

		for (extent = extents->list; extent != end; extent++)
			add_extent(&filler, *extent);
		cond_resched();
	}
	write_segment(&filler, filler.npages);
	sg_mark_end(filler.sg);

	table->total_nents = nents;
	table->sgt.orig_nents = filler.nents;
	table->sgt.nents = filler.nents;
	return 0;
}
