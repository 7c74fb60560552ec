/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */

#ifndef _MLX5_IB_SHARE_H
#define _MLX5_IB_SHARE_H

#include <rdma/ib_share.h>
#include "mlx5_ib.h"

extern const struct ib_share_ops mlx5_ib_share_ops;

/*
 * With scatter-to-CQE the device puts a short message in the completion, and
 * userspace copies it to the SGE's address, taken as a pointer. The addresses
 * of a shared MR are not pointers for those who import it. A receive's keys
 * belong to the SRQ's PD if there is an SRQ.
 */
static inline bool mlx5_ib_qp_uses_shareable_pd(const struct ib_qp *qp)
{
	return (qp->pd && ib_pd_is_shareable(qp->pd)) ||
	       (qp->srq && ib_pd_is_shareable(qp->srq->pd));
}

/* mlx5_ib_dereg_mr() frees a live view by the address of its first member. */
struct mlx5_ib_view {
	struct mlx5_ib_mr mr;
	struct hlist_node revoked;
};

/* revoke.c */
bool mlx5_ib_key_is_revoked(struct ib_device *device, u32 key);
int mlx5_ib_revoke_view(struct ib_mr *ibmr);
bool mlx5_ib_free_revoked_view(struct mlx5_ib_mr *mr);

/* mr.c */
void set_mkc_access_pd_addr_fields(void *mkc, int acc, u64 start_addr,
				   struct ib_pd *pd);
int mlx5_ib_create_mkey(struct mlx5_ib_dev *dev, struct mlx5_ib_mkey *mkey,
			u32 *in, int inlen);
unsigned long mlx5_ib_mtt_page_sizes(struct mlx5_ib_dev *dev);

#endif /* _MLX5_IB_SHARE_H */
