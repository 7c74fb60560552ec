// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* From a key and an address to guest memory. Every access to data comes through here. */
#include "mkey.h"

struct walk {
	struct span *span;
	const struct actor *actor;
	enum right right;
	unsigned int depth;
};

static bool walk_key(struct walk walk, uint32_t key, uint64_t address, uint64_t length);

static bool writes(enum right right)
{
	return right != LOCAL_READ && right != REMOTE_READ;
}

static bool has_right(const struct mkey *mkey, const struct walk *walk)
{
	const bool rights[] = {
		[LOCAL_READ] = MKEY(mkey, lr),
		[LOCAL_WRITE] = MKEY(mkey, lw),
		[REMOTE_READ] = MKEY(mkey, rr),
		[REMOTE_WRITE] = MKEY(mkey, rw),
		[REMOTE_ATOMIC] = MKEY(mkey, a),
	};

	if (walk->depth ? control.parent_any_right :
			  control.indirect_any_right && mkey_is_indirect(mkey))
		return true;
	return rights[walk->right];
}

static bool in_bounds(const struct mkey *mkey, uint64_t offset, uint64_t length)
{
	uint64_t start = DEVX_GET64(mkc, mkey->context, start_addr);
	uint64_t size = DEVX_GET64(mkc, mkey->context, len);

	if (MKEY(mkey, length64) || (mkey_is_indirect(mkey) && control.indirect_any_length))
		return true;
	if (!mkey_is_indirect(mkey) && control.whole_pages)
		size += -(start + size) % BIT(PAGE_SHIFT);
	return length <= size && offset <= size - length;
}

/* Assumed: the key that has the addresses decides how the device uses the bus. */
static void add_dma(const struct walk *walk, const struct mkey *mkey, void *bytes, uint64_t length)
{
	if (writes(walk->right) ? MKEY(mkey, relaxed_ordering_write) :
				  MKEY(mkey, relaxed_ordering_read))
		control.relaxed_bytes += length;
	else
		control.ordered_bytes += length;
	span_add(walk->span, bytes, length);
}

static bool walk_mtts(const struct walk *walk, const struct mkey *mkey, uint64_t offset,
		      uint64_t length)
{
	uint64_t page = BIT_ULL(MKEY(mkey, log_page_size)), run = iommu_contiguous(page), step;
	const uint64_t *mtts = mkey->list;

	offset += DEVX_GET64(mkc, mkey->context, start_addr) % page;
	for (; length; offset += step, length -= step) {
		uint64_t dma;

		if (page < BIT(PAGE_SHIFT) || offset / page >= mkey->list_bytes / sizeof(*mtts))
			return false;
		/* Assumed: the bits of an address below the page size are ignored. */
		dma = be64toh(mtts[offset / page]) & -page;
		step = MIN(length, run - offset % run);
		add_dma(walk, mkey, guest_memory(dma + offset % page, step), step);
	}
	return true;
}

static bool walk_umem(const struct walk *walk, const struct mkey *mkey, uint64_t offset,
		      uint64_t length)
{
	const struct buffer *buffer = &((struct umem *)mkey->object.holds[1])->buffer;
	uint64_t page = iommu_contiguous(BIT_ULL(buffer->page_shift)), step;

	for (; length; offset += step, length -= step) {
		step = MIN(length, page - (buffer->offset + offset) % page);
		if (offset + step > buffer->length)
			return false;
		add_dma(walk, mkey, buffer_at(buffer, offset, step), step);
	}
	return true;
}

/* Assumed: the keys behind an indirect one need the same PD, and local rights. */
static bool walk_klms(struct walk walk, const struct mkey *mkey, uint64_t offset, uint64_t length)
{
	const struct mlx5_wqe_umr_klm_seg *klm = mkey->list, *end = mkey->list + mkey->list_bytes;
	bool atomic = walk.right == REMOTE_ATOMIC;

	walk.right = writes(walk.right) ? LOCAL_WRITE : LOCAL_READ;
	if (++walk.depth > MAX_INDIRECTION)
		return false;

	for (; length && klm < end; klm++) {
		uint64_t size = be32toh(klm->byte_count), step;

		if (control.indirect_any_length && (klm + 1 == end || !klm[1].byte_count))
			size = UINT64_MAX;
		if (offset >= size) {
			offset -= size;
			continue;
		}
		step = MIN(length, size - offset);
		/* Assumed: an atomic operand cannot lie across two KLMs. */
		if ((atomic && step < length) ||
		    !walk_key(walk, be32toh(klm->mkey), be64toh(klm->address) + offset, step))
			return false;
		length -= step;
		offset = 0;
	}
	return !length;
}

/* Assumed: the key that it names is used at the same address, from its own PD. */
static bool walk_across(struct walk walk, const struct mkey *mkey, uint64_t address,
			uint64_t length)
{
	uint32_t key = MKEY(mkey, translations_octword_size);
	const struct mkey *crossed = object_find(KIND_MKEY, key >> 8);
	struct actor across = { .pd = crossed ? crossed->object.holds[0] : NULL };

	walk.actor = &across;
	return ++walk.depth <= MAX_INDIRECTION && walk_key(walk, key, address, length);
}

static bool walk_key(struct walk walk, uint32_t key, uint64_t address, uint64_t length)
{
	const struct mkey *mkey = mkey_find(walk.actor, key);
	uint64_t offset;

	if (!mkey || MKEY(mkey, free) || MKEY(mkey, mkey_7_0) != (key & 0xff))
		return false;
	offset = address - DEVX_GET64(mkc, mkey->context, start_addr);
	if (!has_right(mkey, &walk) || !in_bounds(mkey, offset, length))
		return false;

	if (mkey_is_crossing(mkey))
		return walk_across(walk, mkey, address, length);
	if (MKEY(mkey, access_mode_1_0) == MLX5_MKC_ACCESS_MODE_PA) {
		span_add(walk.span, guest_memory(address, length), length);
		return true;
	}
	if (control.umr_required && !MKEY(mkey, umr_en))
		return false;
	if (mkey_is_indirect(mkey))
		return walk_klms(walk, mkey, offset, length);
	if (mkey->object.holds[1])
		return walk_umem(&walk, mkey, offset, length);
	return walk_mtts(&walk, mkey, offset, length);
}

bool translate(struct span *span, const struct actor *actor, enum right right, uint32_t key,
	       uint64_t address, uint64_t length)
{
	return !length || walk_key((struct walk){ span, actor, right, 0 }, key, address, length);
}
