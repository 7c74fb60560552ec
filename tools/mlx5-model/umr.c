// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* UMR work requests, which change an mkey without a command. */
#include "mkey.h"

/* libmlx5 and the kernel use the name CHECK_FREE for different bits. */
#define FAIL_IF_IN_USE BIT(5)
#define FAIL_IF_FREE BIT(6)

/* Those of the mask that libmlx5 has no name for */
#define MASK_PAGE_SIZE BIT_ULL(1)
#define MASK_PD BIT_ULL(7)
#define MASK_EN_RINVAL BIT_ULL(8)
#define MASK_LOCAL_READ BIT_ULL(17)
#define MASK_RELAXED_WRITE BIT_ULL(25)
#define MASK_RELAXED_READ BIT_ULL(47)

/* The driver pads a list to this, even past the size that it created. */
#define LIST_ALIGNMENT 64

struct umr {
	struct mlx5_wqe_umr_ctrl_seg control;
	uint32_t context[DEVX_ST_SZ_DW(mkc)];
	struct mlx5_wqe_data_seg list[];
};

static bool load_list(const struct actor *actor, struct mkey *mkey, struct umr *umr, size_t room)
{
	uint64_t length = (uint64_t)be16toh(umr->control.klm_octowords) * OCTOWORD, offset = 0;
	scoped_span from = {}, to = {};
	char padding[LIST_ALIGNMENT];
	uint32_t high;

	if (!length)
		return true;

	if (umr->control.flags & MLX5_WQE_UMR_CTRL_FLAG_TRNSLATION_OFFSET) {
		memcpy(&high, umr->control.rsvd1, sizeof(high));
		offset = (uint64_t)be32toh(high) << 16 | be16toh(umr->control.translation_offset);
		offset *= OCTOWORD;
	}
	if (offset > mkey->list_bytes ||
	    offset + length > roundup(mkey->list_bytes, LIST_ALIGNMENT))
		return false;
	span_add(&to, mkey->list + offset, mkey->list_bytes - offset);
	span_add(&to, padding, sizeof(padding));

	if (umr->control.flags & MLX5_WQE_UMR_CTRL_FLAG_INLINE)
		span_add(&from, umr->list, MIN(length, room));
	else if (room >= sizeof(*umr->list))
		translate(&from, actor, LOCAL_READ, be32toh(umr->list->lkey),
			  be64toh(umr->list->addr), length);
	if (from.length != length)
		return false;
	span_copy(&to, &from);
	return true;
}

#define TAKE(bit, field) \
	(mask & (bit) ? DEVX_SET(mkc, to, field, DEVX_GET(mkc, from, field)) : (void)0)

static void change_context(void *to, const void *from, uint64_t mask)
{
	if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_LEN)
		DEVX_SET64(mkc, to, len, DEVX_GET64(mkc, from, len));
	if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_START_ADDR)
		DEVX_SET64(mkc, to, start_addr, DEVX_GET64(mkc, from, start_addr));
	TAKE(MLX5_WQE_UMR_CTRL_MKEY_MASK_LEN, length64);
	TAKE(MASK_PAGE_SIZE, log_page_size);
	TAKE(MASK_PD, pd);
	TAKE(MASK_EN_RINVAL, en_rinval);
	TAKE(MLX5_WQE_UMR_CTRL_MKEY_MASK_MKEY, mkey_7_0);
	TAKE(MLX5_WQE_UMR_CTRL_MKEY_MASK_QPN, qpn);
	TAKE(MASK_LOCAL_READ, lr);
	TAKE(MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_LOCAL_WRITE, lw);
	TAKE(MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_READ, rr);
	TAKE(MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_WRITE, rw);
	TAKE(MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_ATOMIC, a);
	TAKE(MASK_RELAXED_WRITE, relaxed_ordering_write);
	TAKE(MASK_RELAXED_READ, relaxed_ordering_read);
}

/*
 * Assumed: without fre, a QP can do no more to a direct key than free it. Every MR has
 * umr_en set, so its user could otherwise load physical addresses, or add a right.
 */
static bool may_change(const struct actor *actor, const struct mkey *mkey, const struct umr *umr)
{
	if (actor->fast_registers || mkey_is_indirect(mkey))
		return true;
	if (umr->control.klm_octowords)
		return false;
	return control.umr_any_qp ||
	       ((be64toh(umr->control.mkey_mask) & MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE) &&
		DEVX_GET(mkc, umr->context, free));
}

bool umr_execute(const struct actor *actor, uint32_t key, void *request, size_t length)
{
	struct mkey *mkey = mkey_find(actor, key);
	struct umr *umr = request;
	struct object *pd;
	uint64_t mask;

	/* Assumed: no QP may change a key with umr_en clear. */
	if (length < sizeof(*umr) || !mkey || !(MKEY(mkey, umr_en) || control.umr_always))
		return false;
	if (umr->control.flags & (MKEY(mkey, free) ? FAIL_IF_FREE : FAIL_IF_IN_USE))
		return false;
	if (!may_change(actor, mkey, umr))
		return false;

	mask = be64toh(umr->control.mkey_mask);
	pd = mkey->object.holds[0];
	if (mask & MASK_PD)
		pd = object_find(KIND_PD, DEVX_GET(mkc, umr->context, pd));
	/* Assumed: only the driver's QP for UMRs may move a key to another PD. */
	if (!pd || (actor->pd && pd != actor->pd) ||
	    !load_list(actor, mkey, umr, length - sizeof(*umr)))
		return false;

	mkey->object.holds[0]->users--;
	mkey->object.holds[0] = pd;
	pd->users++;
	change_context(mkey->context, umr->context, mask);
	if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE)
		mkey_set_free(mkey, DEVX_GET(mkc, umr->context, free));
	control.umrs++;
	return true;
}

bool umr_invalidate_remotely(const struct actor *actor, uint32_t key)
{
	struct mkey *mkey = mkey_find(actor, key);

	if (!mkey || !MKEY(mkey, en_rinval) || MKEY(mkey, mkey_7_0) != (key & 0xff))
		return false;
	mkey_set_free(mkey, true);
	DEVX_SET(mkc, mkey->context, qpn, ANY_QP);
	return true;
}
