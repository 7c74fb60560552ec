// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Views of a shared MR. See Documentation/infiniband/user_share_mlx5.rst.
 *
 * In its parent's PD a view is an indirect mkey, whose KLMs point at the
 * parent's mkey. Where that cannot be, it has MTTs of its own, filled from the
 * parent's DMA list. Either is made whole by one command and has umr_en clear,
 * so no work request can change it.
 *
 * The parent is only read, because views of it are made in parallel. That
 * rules out ib_umem_find_best_pgsz(), which stores the IOVA in the umem.
 *
 * A view has no umem and is not from the mkey cache, so mlx5_ib_dereg_mr()
 * just destroys its mkey. The union in its mlx5_ib_mr must stay zero: without
 * a umem, page_shift and access_flags are read as a pointer to descriptors.
 */
#include <linux/cleanup.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include "umr.h"
#include "view.h"

/* A KLM's byte count has 32 bits. This is the most that mlx5_vdpa puts in. */
#define KLM_SHIFT 30
#define KLM_LIST_ALIGN (MLX5_IB_UMR_XLT_ALIGNMENT / sizeof(struct mlx5_klm))
/* The command interface counts a mailbox's bytes, rounded up, in an int. */
#define MAX_MAILBOX_MTTS ((SZ_2G - SZ_4K) / sizeof(struct mlx5_mtt))

/* The part of a view that lies in one segment of the parent's DMA list */
struct view_piece {
	struct scatterlist *sg;
	u64 dma;
	u64 iova;
	u64 length;
	u64 left; /* from here to the end of the view */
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

/* The byte after a view may be at 2^64, so count up to its last byte. */
static u64 blocks_spanned(u64 iova, u64 length, unsigned int shift)
{
	return ((iova + length - 1) >> shift) - (iova >> shift) + 1;
}

/*
 * A page size fits if IOVA and DMA address have the same offset in a page, and
 * the DMA address jumps only where a page starts.
 */
static unsigned long fitting_page_sizes(struct view_piece piece,
					unsigned long sizes)
{
	u64 unaligned = piece.dma ^ piece.iova;
	u64 end = piece.dma + piece.length;

	while (next_piece(&piece)) {
		if (piece.dma != end)
			unaligned |= piece.dma | piece.iova;
		end = piece.dma + piece.length;
	}

	return unaligned ? sizes & GENMASK_ULL(__ffs64(unaligned), 0) : sizes;
}

static void fill_mtts(struct mlx5_mtt *mtts, struct view_piece piece,
		      unsigned int shift)
{
	u64 first = piece.iova >> shift;

	/* A page that spans pieces gets the same address from each. */
	do {
		struct mlx5_mtt *mtt = &mtts[(piece.iova >> shift) - first];
		u64 count = blocks_spanned(piece.iova, piece.length, shift);
		u64 dma = round_down(piece.dma, BIT_ULL(shift));

		for (; count; count--, mtt++, dma += BIT_ULL(shift))
			mtt->ptag = cpu_to_be64(dma);
	} while (next_piece(&piece));
}

/* KLMs end at aligned IOVAs, so that no atomic operand lies across two. */
static void fill_klms(struct mlx5_klm *klm, struct ib_mr *parent,
		      const struct ib_mr_view_attr *attr)
{
	u64 done, length;

	for (done = 0; done < attr->length; done += length, klm++) {
		u64 offset = (attr->iova + done) & (BIT_ULL(KLM_SHIFT) - 1);

		length = min(BIT_ULL(KLM_SHIFT) - offset, attr->length - done);
		klm->bcount = cpu_to_be32(length);
		klm->key = cpu_to_be32(parent->lkey);
		klm->va = cpu_to_be64(parent->iova + attr->offset + done);
	}
}

/* Return a CREATE_MKEY mailbox with room for a translation list. */
static u32 *alloc_mailbox(struct ib_pd *pd, const struct ib_mr_view_attr *attr,
			  int access_mode, u32 octwords, int *inlen)
{
	void *mkc;
	u32 *in;

	*inlen = MLX5_ST_SZ_BYTES(create_mkey_in) +
		 octwords * MLX5_IB_UMR_OCTOWORD;
	in = kvzalloc(*inlen, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!in)
		return NULL;

	mkc = MLX5_ADDR_OF(create_mkey_in, in, memory_key_mkey_entry);
	set_mkc_access_pd_addr_fields(mkc, attr->access, attr->iova, pd);
	MLX5_SET64(mkc, mkc, len, attr->length);
	MLX5_SET(mkc, mkc, access_mode_1_0, access_mode);
	MLX5_SET(mkc, mkc, translations_octword_size, octwords);
	return in;
}

static int create_indirect_mkey(struct mlx5_ib_mkey *mkey, struct ib_mr *parent,
				const struct ib_mr_view_attr *attr, u32 klms)
{
	int inlen, err;
	u32 *in;

	in = alloc_mailbox(parent->pd, attr, MLX5_MKC_ACCESS_MODE_KLMS,
			   ALIGN(klms, KLM_LIST_ALIGN), &inlen);
	if (!in)
		return -ENOMEM;

	MLX5_SET(create_mkey_in, in, translations_octword_actual_size, klms);
	fill_klms(MLX5_ADDR_OF(create_mkey_in, in, klm_pas_mtt), parent, attr);

	err = mlx5_ib_create_mkey(to_mdev(parent->device), mkey, in, inlen);
	kvfree(in);
	return err;
}

static int create_direct_mkey(struct mlx5_ib_mkey *mkey, struct ib_pd *pd,
			      struct ib_umem *umem,
			      const struct ib_mr_view_attr *attr)
{
	struct view_piece piece = first_piece(umem, attr);
	struct mlx5_ib_dev *dev = to_mdev(pd->device);
	unsigned long sizes;
	unsigned int shift;
	u32 octwords, *in;
	int inlen, err;
	u64 mtts;

	sizes = fitting_page_sizes(piece, mlx5_ib_mtt_page_sizes(dev));
	if (!sizes)
		return -EINVAL;

	shift = __fls(sizes);
	mtts = blocks_spanned(attr->iova, attr->length, shift);
	if (mtts > MAX_MAILBOX_MTTS)
		return -EINVAL;

	octwords = DIV_ROUND_UP((u32)mtts * sizeof(struct mlx5_mtt),
				MLX5_IB_UMR_OCTOWORD);
	in = alloc_mailbox(pd, attr, MLX5_MKC_ACCESS_MODE_MTT, octwords, &inlen);
	if (!in)
		return -ENOMEM;

	MLX5_SET(create_mkey_in, in, memory_key_mkey_entry.log_page_size, shift);
	MLX5_SET(create_mkey_in, in, translations_octword_actual_size, octwords);
	fill_mtts(MLX5_ADDR_OF(create_mkey_in, in, klm_pas_mtt), piece, shift);

	/* The command interface copies the mailbox, and charges nobody. */
	err = mutex_lock_killable(&dev->slow_path_mutex);
	if (!err) {
		err = mlx5_ib_create_mkey(dev, mkey, in, inlen);
		mutex_unlock(&dev->slow_path_mutex);
	}
	kvfree(in);
	return err;
}

static bool can_be_indirect(struct ib_pd *pd, struct ib_mr *parent,
			    const struct ib_mr_view_attr *attr, u64 klms)
{
	struct mlx5_core_dev *mdev = to_mdev(pd->device)->mdev;

	/* Either of the two mkeys might decide the ordering, so they must agree. */
	if ((attr->access ^ to_mmr(parent)->access_flags) &
	    IB_ACCESS_RELAXED_ORDERING)
		return false;

	return pd == parent->pd && MLX5_CAP_GEN(mdev, max_indirection) &&
	       ALIGN(klms, KLM_LIST_ALIGN) <=
		       BIT_ULL(MLX5_CAP_GEN(mdev, log_max_klm_list_size));
}

struct ib_umem *mlx5_ib_mr_umem(struct ib_mr *ibmr)
{
	return to_mmr(ibmr)->umem;
}

static int create_view_mkey(struct mlx5_ib_mr *mr, struct ib_pd *pd,
			    struct ib_mr *parent,
			    const struct ib_mr_view_attr *attr)
{
	u64 klms = blocks_spanned(attr->iova, attr->length, KLM_SHIFT);
	int err = -EINVAL;

	if (can_be_indirect(pd, parent, attr, klms))
		err = create_indirect_mkey(&mr->mmkey, parent, attr, klms);
	/* Some firmware refuses one with atomic rights, and no capability says so. */
	if (err == -EINVAL)
		err = create_direct_mkey(&mr->mmkey, pd, to_mmr(parent)->umem,
					 attr);
	return err;
}

struct ib_mr *mlx5_ib_reg_view(struct ib_pd *pd, struct ib_mr *parent,
			       const struct ib_mr_view_attr *attr)
{
	struct mlx5_ib_view *view __free(kfree) =
		kzalloc(sizeof(*view), GFP_KERNEL_ACCOUNT);
	struct mlx5_ib_mr *mr;
	int err;

	if (!view)
		return ERR_PTR(-ENOMEM);

	mr = &view->mr;
	err = create_view_mkey(mr, pd, parent, attr);
	if (err)
		return ERR_PTR(err);

	mr->mmkey.type = MLX5_MKEY_MR;
	mr->ibmr.lkey = mr->mmkey.key;
	mr->ibmr.rkey = mr->mmkey.key;
	return &no_free_ptr(view)->mr.ibmr;
}
