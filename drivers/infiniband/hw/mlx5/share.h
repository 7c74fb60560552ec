/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */

#ifndef _MLX5_IB_SHARE_H
#define _MLX5_IB_SHARE_H

#include <rdma/ib_share.h>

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

#endif /* _MLX5_IB_SHARE_H */
