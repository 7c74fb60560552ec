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

static inline void siw_sgl_copy_end(struct siw_wqe *wqe, int count)
{
	while (count--)
		if (wqe->mem[count])
			siw_copy_end(wqe->mem[count]);
}

static inline bool siw_sgl_copy_begin(struct siw_wqe *wqe)
{
	for (int i = 0; i < SIW_MAX_SGE; i++) {
		if (wqe->mem[i] && !siw_copy_begin(wqe->mem[i])) {
			siw_sgl_copy_end(wqe, i);
			return false;
		}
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
