/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _MLX5_IB_BORROW_H
#define _MLX5_IB_BORROW_H

#include <rdma/ib_share.h>

bool mlx5_ib_can_borrow(struct ib_device *device, const struct ib_mr_view_attr *attr);
struct ib_mr *mlx5_ib_reg_or_borrow_view(struct ib_pd *pd, struct ib_mr *parent,
					 const struct ib_mr_view_attr *attr);

#endif /* _MLX5_IB_BORROW_H */
