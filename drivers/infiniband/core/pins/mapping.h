/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_PINS_MAPPING_H
#define _RDMA_PINS_MAPPING_H

#include "piece.h"

/* Nobody waits for a claim of a lower rank than its own. */
enum ib_pin_rank {
	IB_PIN_READER = 1,
	IB_PIN_WRITER,
};

/**
 * struct ib_pin_run - VMAs that are adjacent, and whose keys are too
 * @key: Of all their pages
 * @rank: IB_PIN_READER if they map a file that is not open for writing
 * @anonymous: They are private, and no file system takes part in their faults
 */
struct ib_pin_run {
	struct ib_pin_key key;
	enum ib_pin_rank rank;
	bool anonymous;
};

bool ib_pin_find_run(struct ib_pin_run *run, unsigned long address, unsigned long end,
		     unsigned int gup_flags);
bool ib_pin_piece_is_mapped(struct ib_pin_piece *piece, unsigned long address,
			    unsigned int gup_flags, unsigned long *probed);
bool ib_pin_has_marker(struct mm_struct *mm, unsigned long address, unsigned long end);

#endif /* _RDMA_PINS_MAPPING_H */
