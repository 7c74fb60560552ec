/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/*
 * A peer can stall a message for ever, but not a copy to or from the socket. So
 * the pages of shared memory are held for each copy, and not for the message.
 *
 * mem->copies has one count of its own while the STag is valid. After the fence,
 * mem->umem dangles. It must not be cleared, since NULL means that the address in
 * a work request is a kernel one.
 */
#ifndef _SIW_SHARE_H
#define _SIW_SHARE_H

#include <rdma/ib_share.h>

#include "siw.h"

/*
 * A siw_umem finds its pages by the virtual address that they were pinned at, and
 * umem_shift leads there from @iova. That keeps the first byte's offset in its page.
 */
static inline void siw_share_init_mem(struct siw_mem *mem, u64 iova)
{
	mem->umem_shift = mem->va - iova;
	mem->va = iova;
	mem->is_shared = true;
	refcount_set(&mem->copies, 1);
	init_completion(&mem->copies_done);
}

static inline bool siw_copy_begin(struct siw_mem *mem)
{
	/* Copies that overlap must not keep the count above zero. */
	return !mem->is_shared ||
	       (READ_ONCE(mem->stag_valid) && refcount_inc_not_zero(&mem->copies));
}

static inline void siw_copy_end(struct siw_mem *mem)
{
	if (mem->is_shared && refcount_dec_and_test(&mem->copies))
		complete(&mem->copies_done);
}

/* On return no copy is in progress, and none can begin. */
static inline void siw_mem_fence(struct siw_mem *mem)
{
	if (!mem->stag_valid)
		return;
	WRITE_ONCE(mem->stag_valid, 0);
	siw_copy_end(mem);
	wait_for_completion(&mem->copies_done);
}

/*
 * The shared memory that a sender has begun to copy from. It cannot look at its
 * WQE again to end that, as another sender may have finished the WQE meanwhile.
 */
struct siw_sgl_copy {
	struct siw_mem *mem[SIW_MAX_SGE];
	int count;
};

static inline void siw_sgl_copy_end(struct siw_sgl_copy *copy)
{
	while (copy->count)
		siw_copy_end(copy->mem[--copy->count]);
}

static inline bool siw_sgl_copy_begin(struct siw_sgl_copy *copy, const struct siw_wqe *wqe)
{
	copy->count = 0;
	for (int i = 0; i < SIW_MAX_SGE; i++) {
		struct siw_mem *mem = READ_ONCE(wqe->mem[i]);

		if (!mem || !mem->is_shared)
			continue;
		if (!siw_copy_begin(mem)) {
			siw_sgl_copy_end(copy);
			return false;
		}
		copy->mem[copy->count++] = mem;
	}
	return true;
}

#endif
