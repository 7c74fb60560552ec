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

struct ib_umem *mlx5_ib_mr_umem(struct ib_mr *ibmr);
struct ib_mr *mlx5_ib_reg_view(struct ib_pd *pd, struct ib_mr *parent,
			       const struct ib_mr_view_attr *attr);

/* mr.c */
void set_mkc_access_pd_addr_fields(void *mkc, int acc, u64 start_addr,
				   struct ib_pd *pd);
int mlx5_ib_create_mkey(struct mlx5_ib_dev *dev, struct mlx5_ib_mkey *mkey,
			u32 *in, int inlen);
unsigned long mlx5_ib_mtt_page_sizes(struct mlx5_ib_dev *dev);

#endif /* _MLX5_IB_VIEW_H */
