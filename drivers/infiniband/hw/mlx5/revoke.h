/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _MLX5_IB_REVOKE_H
#define _MLX5_IB_REVOKE_H

#include "view.h"

typedef struct ib_mr *(*mlx5_ib_reg_view_t)(struct ib_pd *pd, struct ib_mr *parent,
					    const struct ib_mr_view_attr *attr);

struct ib_mr *mlx5_ib_reg_until_fresh(mlx5_ib_reg_view_t reg, struct ib_pd *pd,
				      struct ib_mr *parent, const struct ib_mr_view_attr *attr);
struct ib_mr *mlx5_ib_reg_fresh_view(struct ib_pd *pd, struct ib_mr *parent,
				     const struct ib_mr_view_attr *attr);
int mlx5_ib_revoke_view(struct ib_mr *ibmr);
bool mlx5_ib_free_revoked_view(struct mlx5_ib_mr *mr);

#endif /* _MLX5_IB_REVOKE_H */
