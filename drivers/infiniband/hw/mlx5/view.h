/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _MLX5_IB_VIEW_H
#define _MLX5_IB_VIEW_H

#include <rdma/ib_share.h>
#include "mlx5_ib.h"

/* mlx5_ib_dereg_mr() frees a view by the address of its first member. */
struct mlx5_ib_view {
	struct mlx5_ib_mr mr;
	struct hlist_node by_key; /* for whoever must find it by its key */
};

/* The byte after a view may be at 2^64, so count up to its last byte. */
static inline u64 mlx5_ib_view_blocks(const struct ib_mr_view_attr *attr, unsigned int shift)
{
	return ((attr->iova + attr->length - 1) >> shift) - (attr->iova >> shift) + 1;
}

/* view.c */
struct ib_umem *mlx5_ib_mr_umem(struct ib_mr *ibmr);
u32 *mlx5_ib_view_mailbox(struct ib_pd *pd, const struct ib_mr_view_attr *attr, int access_mode,
			  u32 octwords, int *inlen);
bool mlx5_ib_view_fits_klms(struct mlx5_ib_dev *dev, const struct ib_mr_view_attr *attr);
struct ib_mr *mlx5_ib_reg_indirect_view(struct ib_pd *pd, struct ib_mr *parent,
					const struct ib_mr_view_attr *attr);
struct ib_mr *mlx5_ib_reg_view(struct ib_pd *pd, struct ib_mr *parent,
			       const struct ib_mr_view_attr *attr);

/* view_mtt.c */
int mlx5_ib_create_mtt_view(struct mlx5_ib_mkey *mkey, struct ib_pd *pd, struct ib_mr *parent,
			    const struct ib_mr_view_attr *attr);

/* mr.c */
void set_mkc_access_pd_addr_fields(void *mkc, int acc, u64 start_addr,
				   struct ib_pd *pd);
int mlx5_ib_create_mkey(struct mlx5_ib_dev *dev, struct mlx5_ib_mkey *mkey,
			u32 *in, int inlen);
unsigned long mlx5_ib_mtt_page_sizes(struct mlx5_ib_dev *dev);

#endif /* _MLX5_IB_VIEW_H */
