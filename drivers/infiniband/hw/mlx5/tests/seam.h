/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * When the KUnit test is built, a file that includes this header sends its
 * firmware commands through functions that a test can replace. Outside a test
 * they call mlx5_core.
 */
#ifndef _MLX5_IB_TESTS_SEAM_H
#define _MLX5_IB_TESTS_SEAM_H

#include <kunit/visibility.h>
#include <linux/mlx5/driver.h>
#include <rdma/ib_verbs.h>

#if IS_ENABLED(CONFIG_KUNIT)
extern const struct ib_device_ops mlx5_ib_dev_ops;
#endif

#if IS_ENABLED(CONFIG_MLX5_INFINIBAND_SHARE_KUNIT_TEST)
int mlx5_ib_seam_exec(struct mlx5_core_dev *dev, void *in, int inlen, void *out,
		      int outlen);
int mlx5_ib_seam_create_mkey(struct mlx5_core_dev *dev, u32 *mkey, u32 *in,
			     int inlen);
int mlx5_ib_seam_destroy_mkey(struct mlx5_core_dev *dev, u32 mkey);

/* What reg_user_mr() does once it has pinned the memory. Consumes @umem. */
struct ib_mr *mlx5_ib_seam_reg_umem(struct ib_pd *pd, struct ib_umem *umem,
				    u64 iova, int access);

#define mlx5_cmd_exec(...) mlx5_ib_seam_exec(__VA_ARGS__)
#define mlx5_core_create_mkey(...) mlx5_ib_seam_create_mkey(__VA_ARGS__)
#define mlx5_core_destroy_mkey(...) mlx5_ib_seam_destroy_mkey(__VA_ARGS__)
#endif

#endif /* _MLX5_IB_TESTS_SEAM_H */
