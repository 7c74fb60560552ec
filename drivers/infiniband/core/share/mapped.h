/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_MAPPED_H
#define _RDMA_SHARE_MAPPED_H

#include "mr.h"

/* Consecutive pages of a file */
struct ib_mapped_pages {
	/* Only compared. It is alive for as long as a folio points to it. */
	const struct address_space *mapping;
	pgoff_t index;
	unsigned long count;
};

int ib_share_find_mapped(struct ib_mapped_pages *mapped, unsigned long address, bool write);
int ib_share_match_mapped(struct ib_share_mr *mr, u64 offset, const struct ib_mapped_pages *mapped);

#endif /* _RDMA_SHARE_MAPPED_H */
