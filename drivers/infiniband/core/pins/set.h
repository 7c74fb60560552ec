/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_PINS_SET_H
#define _RDMA_PINS_SET_H

#include <linux/scatterlist.h>

#include "mapping.h"

/**
 * struct ib_pins - The pages of a range, as uses of pieces
 * @parts: A struct ib_pins_part for each, in order
 * @npages: Their total
 * @fresh: How many of those were pinned for this set, and not found
 * @mm: The process that registered the range, or NULL if this is a copy
 */
struct ib_pins {
	struct list_head parts;
	unsigned long npages;
	unsigned long fresh;
	struct mm_struct *mm;
};

/**
 * struct ib_pins_part - One piece in a set
 * @entry: In the set
 * @use: Of that piece, or NULL while it is being exchanged for another
 * @address: Where it is mapped. This and the rest are for ib_pins_get().
 * @rank: What it is claimed with
 * @anonymous: As in its run
 * @checked: The piece is known to have the caller's pages
 */
struct ib_pins_part {
	struct list_head entry;
	struct ib_pin_use *use;
	unsigned long address;
	enum ib_pin_rank rank;
	bool anonymous;
	bool checked;
};

/**
 * struct ib_pins_request - Memory of the caller's that is to be registered
 * @address: Its first byte
 * @length: Its size, which is not 0 and does not wrap
 * @gup_flags: What it would be pinned with
 * @writable: The device may write to it
 * @files_only: Refuse private mappings
 * @max_runs: Refuse more than this many files, or ranges of one. It also bounds
 *	how many small pieces of others are worth using.
 */
struct ib_pins_request {
	unsigned long address;
	size_t length;
	unsigned int gup_flags;
	bool writable;
	bool files_only;
	unsigned long max_runs;
};

/* The pages of all sets that are not copies */
extern atomic_long_t ib_pins_registered;

struct ib_pins *ib_pins_alloc(void);
struct ib_pins_part *ib_pins_add(struct ib_pins *pins, struct ib_pin_use *use);
int ib_pins_to_sgt(const struct ib_pins *pins, struct sg_append_table *table,
		   unsigned int max_segment);
bool ib_pins_have_keys(const struct ib_pins_request *request);
struct ib_pins *ib_pins_get(const struct ib_pins_request *request);
void ib_pins_put(struct ib_pins *pins);

#endif /* _RDMA_PINS_SET_H */
