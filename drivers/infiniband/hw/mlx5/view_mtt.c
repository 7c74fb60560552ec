// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The mkey of a view that has MTTs of its own, filled from its parent's DMA list.
 *
 * A short list goes in the command that makes the mkey. A long one is loaded as
 * an ordinary MR's is, by work requests, because the command interface copies
 * a mailbox into memory that it charges to nobody and never frees.
 *
 * The parent is only read, because views of it are made in parallel. That
 * rules out ib_umem_find_best_pgsz(), which stores the IOVA in the umem.
 */
#include <linux/cleanup.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include "umr.h"
#include "view.h"

#define SHORT_LIST_MTTS (SZ_4K / sizeof(struct mlx5_mtt))
/* What one work request loads. A larger buffer would be a costly allocation. */
#define STEP_BYTES SZ_32K
#define STEP_MTTS (STEP_BYTES / sizeof(struct mlx5_mtt))
/* The command interface counts a mailbox's bytes, rounded up, in an int. */
#define MAX_MAILBOX_MTTS ((SZ_2G - SZ_4K) / sizeof(struct mlx5_mtt))

/* The rest of a view that lies in one segment of the parent's DMA list */
struct view_piece {
	struct scatterlist *sg;
	u64 dma;
	u64 iova;
	u64 length;
	u64 left; /* from here to the end of the view */
};

/* The MTTs that are yet to be written */
struct mtt_list {
	struct view_piece piece;
	unsigned int shift;
	u64 count;
};

/* A list can have millions of segments, so yield after each page of them. */
static struct scatterlist *next_segment(struct scatterlist *sg)
{
	if (sg_is_chain(sg + 1))
		cond_resched();
	return sg_next(sg);
}

static struct view_piece first_piece(struct ib_umem *umem,
				     const struct ib_mr_view_attr *attr)
{
	u64 skip = ib_umem_offset(umem) + attr->offset;
	struct scatterlist *sg = ib_umem_seek(umem, attr->marks, true, &skip);

	return (struct view_piece){
		.sg = sg,
		.dma = sg_dma_address(sg) + skip,
		.iova = attr->iova,
		.length = min(sg_dma_len(sg) - skip, attr->length),
		.left = attr->length,
	};
}

static bool next_piece(struct view_piece *piece)
{
	piece->left -= piece->length;
	if (!piece->left)
		return false;

	piece->sg = next_segment(piece->sg);
	piece->dma = sg_dma_address(piece->sg);
	piece->iova += piece->length;
	piece->length = min_t(u64, sg_dma_len(piece->sg), piece->left);
	return true;
}

static void skip_bytes(struct view_piece *piece, u64 bytes)
{
	while (bytes >= piece->length) {
		bytes -= piece->length;
		if (!next_piece(piece))
			return;
	}
	piece->dma += bytes;
	piece->iova += bytes;
	piece->length -= bytes;
	piece->left -= bytes;
}

/*
 * Return the shift of the largest of @sizes that fits, or an error. One fits if
 * IOVA and DMA address have the same offset in a page, and the DMA address jumps
 * only where a page starts.
 */
static int best_page_shift(struct view_piece piece, unsigned long sizes)
{
	u64 unaligned = piece.dma ^ piece.iova;
	u64 end = piece.dma + piece.length;

	while (next_piece(&piece)) {
		if (fatal_signal_pending(current))
			return -EINTR;
		if (piece.dma != end)
			unaligned |= piece.dma | piece.iova;
		end = piece.dma + piece.length;
	}

	if (unaligned)
		sizes &= GENMASK_ULL(__ffs64(unaligned), 0);
	return sizes ? (int)__fls(sizes) : -EINVAL;
}

static void take_mtts(struct mlx5_mtt *mtt, struct mtt_list *list, u64 count, u64 flags)
{
	u64 size = BIT_ULL(list->shift);

	for (list->count -= count; count; count--, mtt++) {
		mtt->ptag = cpu_to_be64(round_down(list->piece.dma, size) | flags);
		skip_bytes(&list->piece, size - (list->piece.iova & (size - 1)));
	}
}

static u32 list_octwords(const struct mtt_list *list)
{
	return DIV_ROUND_UP_ULL(list->count, MLX5_IB_UMR_OCTOWORD / sizeof(struct mlx5_mtt));
}

static int create_whole(struct mlx5_ib_mkey *mkey, struct ib_pd *pd,
			const struct ib_mr_view_attr *attr, struct mtt_list *list)
{
	u32 *in, octwords = list_octwords(list);
	int inlen, err;

	in = mlx5_ib_view_mailbox(pd, attr, MLX5_MKC_ACCESS_MODE_MTT, octwords, &inlen);
	if (!in)
		return -ENOMEM;

	MLX5_SET(create_mkey_in, in, memory_key_mkey_entry.log_page_size, list->shift);
	MLX5_SET(create_mkey_in, in, translations_octword_actual_size, octwords);
	take_mtts(MLX5_ADDR_OF(create_mkey_in, in, klm_pas_mtt), list, list->count, 0);

	err = mlx5_ib_create_mkey(to_mdev(pd->device), mkey, in, inlen);
	kvfree(in);
	return err;
}

/* The mkey has its rights and ordering from the start: not every device lets a UMR set them. */
static int create_free(struct mlx5_ib_mkey *mkey, struct mlx5_ib_dev *dev,
		       const struct ib_mr_view_attr *attr, const struct mtt_list *list)
{
	int inlen, err;
	void *mkc;
	u32 *in;

	in = mlx5_ib_view_mailbox(dev->umrc.pd, attr, MLX5_MKC_ACCESS_MODE_MTT, 0, &inlen);
	if (!in)
		return -ENOMEM;

	mkc = MLX5_ADDR_OF(create_mkey_in, in, memory_key_mkey_entry);
	MLX5_SET(mkc, mkc, free, 1);
	MLX5_SET(mkc, mkc, umr_en, 1);
	MLX5_SET(mkc, mkc, log_page_size, list->shift);
	MLX5_SET(mkc, mkc, translations_octword_size, list_octwords(list));

	err = mlx5_ib_create_mkey(dev, mkey, in, inlen);
	kvfree(in);
	return err;
}

/* The last step also puts the mkey in @draft's PD and enables it. */
static int load_step(struct mlx5_ib_mr *draft, struct mlx5_mtt *buffer, struct mtt_list *list,
		     u64 offset)
{
	struct mlx5_ib_dev *dev = mr_to_mdev(draft);
	struct device *ddev = &dev->mdev->pdev->dev;
	size_t count = min_t(u64, list->count, STEP_MTTS);
	struct ib_sge sg = {
		.length = ALIGN(count * sizeof(*buffer), MLX5_UMR_FLEX_ALIGNMENT),
		.lkey = dev->umrc.pd->local_dma_lkey,
	};
	int err;

	if (fatal_signal_pending(current))
		return -EINTR;

	take_mtts(buffer, list, count, MLX5_IB_MTT_PRESENT);
	memset(buffer + count, 0, sg.length - count * sizeof(*buffer));

	sg.addr = dma_map_single(ddev, buffer, sg.length, DMA_TO_DEVICE);
	if (dma_mapping_error(ddev, sg.addr))
		return -ENOMEM;
	err = mlx5r_umr_load_mtts(draft, &sg, offset, !list->count);
	dma_unmap_single(ddev, sg.addr, sg.length, DMA_TO_DEVICE);
	return err;
}

/* The parent's registration has set up the QP for UMRs. */
static int create_in_steps(struct mlx5_ib_mkey *mkey, struct ib_pd *pd,
			   const struct ib_mr_view_attr *attr, struct mtt_list *list)
{
	struct mlx5_mtt *buffer __free(kfree) = kmalloc(STEP_BYTES, GFP_KERNEL_ACCOUNT);
	struct mlx5_ib_dev *dev = to_mdev(pd->device);
	/* UMRs are built from fields that the view itself must leave zero. */
	struct mlx5_ib_mr draft = {
		.ibmr.device = pd->device,
		.ibmr.pd = pd,
		.ibmr.iova = attr->iova,
		.ibmr.length = attr->length,
		.page_shift = list->shift,
		.access_flags = attr->access,
	};
	int err;

	if (!buffer)
		return -ENOMEM;
	err = create_free(mkey, dev, attr, list);
	if (err)
		return err;

	draft.mmkey.key = mkey->key;
	for (u64 offset = 0; list->count && !err; offset += STEP_BYTES)
		err = load_step(&draft, buffer, list, offset);
	if (err && mlx5_core_destroy_mkey(dev->mdev, mkey->key))
		mlx5_ib_warn(dev, "leaking mkey 0x%x\n", mkey->key);
	return err;
}

int mlx5_ib_create_mtt_view(struct mlx5_ib_mkey *mkey, struct ib_pd *pd, struct ib_mr *parent,
			    const struct ib_mr_view_attr *attr)
{
	struct mtt_list list = { .piece = first_piece(to_mmr(parent)->umem, attr) };
	struct mlx5_ib_dev *dev = to_mdev(pd->device);
	int ret;

	ret = best_page_shift(list.piece, mlx5_ib_mtt_page_sizes(dev));
	if (ret < 0)
		return ret;
	list.shift = ret;
	list.count = mlx5_ib_view_blocks(attr, list.shift);

	if (list.count <= SHORT_LIST_MTTS)
		return create_whole(mkey, pd, attr, &list);
	if (mlx5r_umr_can_load_pas(dev, attr->length))
		return create_in_steps(mkey, pd, attr, &list);

	/* On this device an ordinary MR of that size is one long command too, and takes turns. */
	if (list.count > MAX_MAILBOX_MTTS)
		return -EINVAL;
	ret = mutex_lock_killable(&dev->slow_path_mutex);
	if (ret)
		return ret;
	ret = create_whole(mkey, pd, attr, &list);
	mutex_unlock(&dev->slow_path_mutex);
	return ret;
}
