// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Views of a shared MR. See Documentation/infiniband/user_share_mlx5.rst.
 *
 * In its parent's PD a view is an indirect mkey, whose KLMs point at the
 * parent's mkey. That is made whole by one command and has umr_en clear, so no
 * work request can change it. Where that cannot be, it has MTTs of its own.
 *
 * A view has no umem and is not from the mkey cache, so mlx5_ib_dereg_mr()
 * just destroys its mkey. The union in its mlx5_ib_mr must stay zero: without
 * a umem, page_shift and access_flags are read as a pointer to descriptors.
 */
#include <linux/cleanup.h>
#include <linux/slab.h>
#include "umr.h"
#include "view.h"

/* A KLM's byte count has 32 bits. This is the most that mlx5_vdpa puts in. */
#define KLM_SHIFT 30
#define KLM_LIST_ALIGN (MLX5_IB_UMR_XLT_ALIGNMENT / sizeof(struct mlx5_klm))

struct ib_umem *mlx5_ib_mr_umem(struct ib_mr *ibmr)
{
	return to_mmr(ibmr)->umem;
}

/* Return a CREATE_MKEY mailbox with room for a translation list. */
u32 *mlx5_ib_view_mailbox(struct ib_pd *pd, const struct ib_mr_view_attr *attr, int access_mode,
			  u32 octwords, int *inlen)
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

bool mlx5_ib_view_fits_klms(struct mlx5_ib_dev *dev, const struct ib_mr_view_attr *attr)
{
	return MLX5_CAP_GEN(dev->mdev, max_indirection) &&
	       ALIGN(mlx5_ib_view_blocks(attr, KLM_SHIFT), KLM_LIST_ALIGN) <=
		       BIT_ULL(MLX5_CAP_GEN(dev->mdev, log_max_klm_list_size));
}

static int create_indirect_mkey(struct mlx5_ib_mkey *mkey, struct ib_pd *pd, struct ib_mr *parent,
				const struct ib_mr_view_attr *attr)
{
	u32 *in, klms = mlx5_ib_view_blocks(attr, KLM_SHIFT);
	struct mlx5_ib_dev *dev = to_mdev(pd->device);
	int inlen, err;

	if (pd != parent->pd || !mlx5_ib_view_fits_klms(dev, attr))
		return -EOPNOTSUPP;
	/* Either of the two mkeys might decide the ordering, so they must agree. */
	if ((attr->access ^ to_mmr(parent)->access_flags) & IB_ACCESS_RELAXED_ORDERING)
		return -EOPNOTSUPP;

	in = mlx5_ib_view_mailbox(pd, attr, MLX5_MKC_ACCESS_MODE_KLMS, ALIGN(klms, KLM_LIST_ALIGN),
				  &inlen);
	if (!in)
		return -ENOMEM;

	MLX5_SET(create_mkey_in, in, translations_octword_actual_size, klms);
	fill_klms(MLX5_ADDR_OF(create_mkey_in, in, klm_pas_mtt), parent, attr);

	err = mlx5_ib_create_mkey(dev, mkey, in, inlen);
	kvfree(in);
	/* The firmware refuses some with atomic rights, and no capability says which. */
	return err == -EINVAL ? -EOPNOTSUPP : err;
}

typedef int (*create_mkey_t)(struct mlx5_ib_mkey *mkey, struct ib_pd *pd, struct ib_mr *parent,
			     const struct ib_mr_view_attr *attr);

static struct ib_mr *reg_with(create_mkey_t create, struct ib_pd *pd,
			      struct ib_mr *parent, const struct ib_mr_view_attr *attr)
{
	struct mlx5_ib_view *view __free(kfree) =
		kzalloc(sizeof(*view), GFP_KERNEL_ACCOUNT);
	struct mlx5_ib_mr *mr;
	int err;

	if (!view)
		return ERR_PTR(-ENOMEM);

	mr = &view->mr;
	err = create(&mr->mmkey, pd, parent, attr);
	if (err)
		return ERR_PTR(err);

	mr->mmkey.type = MLX5_MKEY_MR;
	mr->ibmr.lkey = mr->mmkey.key;
	mr->ibmr.rkey = mr->mmkey.key;
	return &no_free_ptr(view)->mr.ibmr;
}

/* This fails with -EOPNOTSUPP if the view needs MTTs of its own. */
struct ib_mr *mlx5_ib_reg_indirect_view(struct ib_pd *pd, struct ib_mr *parent,
					const struct ib_mr_view_attr *attr)
{
	return reg_with(create_indirect_mkey, pd, parent, attr);
}

struct ib_mr *mlx5_ib_reg_view(struct ib_pd *pd, struct ib_mr *parent,
			       const struct ib_mr_view_attr *attr)
{
	struct ib_mr *mr = mlx5_ib_reg_indirect_view(pd, parent, attr);

	if (mr == ERR_PTR(-EOPNOTSUPP))
		mr = reg_with(mlx5_ib_create_mtt_view, pd, parent, attr);
	return mr;
}
