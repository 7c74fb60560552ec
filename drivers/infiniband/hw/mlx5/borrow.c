// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Views that must use their parent's MTTs, and so be indirect mkeys.
 *
 * The firmware has the last word. But by then a parent has been registered for
 * nothing, so what it is known to refuse is ruled out first.
 */
#include "borrow.h"
#include "revoke.h"

/* Bit n of the capability stands for operands of 2^n bytes. */
static u64 largest_atomic_operand(struct mlx5_core_dev *mdev)
{
	if (!MLX5_CAP_GEN(mdev, atomic))
		return 1;
	return rounddown_pow_of_two(MLX5_CAP_ATOMIC(mdev, atomic_size_qp) | 1);
}

static bool can_borrow_atomics(struct mlx5_core_dev *mdev, const struct ib_mr_view_attr *attr)
{
	return !MLX5_CAP_GEN(mdev, umr_modify_atomic_disabled) &&
	       !(attr->access & IB_ACCESS_RELAXED_ORDERING) &&
	       IS_ALIGNED(attr->iova | attr->length, largest_atomic_operand(mdev));
}

bool mlx5_ib_can_borrow(struct ib_device *device, const struct ib_mr_view_attr *attr)
{
	struct mlx5_ib_dev *dev = to_mdev(device);

	if ((attr->access & IB_ACCESS_REMOTE_ATOMIC) && !can_borrow_atomics(dev->mdev, attr))
		return false;
	return mlx5_ib_view_fits_klms(dev, attr);
}

struct ib_mr *mlx5_ib_reg_or_borrow_view(struct ib_pd *pd, struct ib_mr *parent,
					 const struct ib_mr_view_attr *attr)
{
	if (attr->borrow)
		return mlx5_ib_reg_until_fresh(mlx5_ib_reg_indirect_view, pd, parent, attr);
	return mlx5_ib_reg_fresh_view(pd, parent, attr);
}
