/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/*
 * A peer can stall a message for ever, but not a copy to or from the socket. So
 * the pages of shared memory are held for each copy, and not for the message.
 *
 * mem->copies has one count of its own while the STag is valid. After the fence,
 * mem->umem dangles. It must not be cleared, since NULL means that the address in
 * a work request is a kernel one.
 */
#ifndef _SIW_FENCE_H
#define _SIW_FENCE_H

#include "siw.h"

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

/* A socket would go on reading the pages of a zero-copy send after the fence. */
static inline bool siw_sgl_has_view(const struct siw_wqe *wqe)
{
	for (int i = 0; i < SIW_MAX_SGE; i++)
		if (wqe->mem[i] && wqe->mem[i]->is_view)
			return true;
	return false;
}

#endif
