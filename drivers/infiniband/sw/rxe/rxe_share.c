// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * An rxe PD or pinned MR refers to neither its context nor its process, so it
 * can be shared as it is.
 */

#include <rdma/ib_share.h>

#include "rxe.h"

static struct ib_umem *rxe_mr_umem(struct ib_mr *ibmr)
{
	return to_rmr(ibmr)->umem;
}

/*
 * A view is an MR with no umem, whose page table is a slice of its parent's.
 * The data path cannot tell it from any other user MR.
 *
 * It needs no reference on the parent: the core revokes or deregisters the view
 * first, and either waits for whoever is still using it.
 *
 * Nothing can change a view. Only IB_MR_TYPE_MEM_REG can be invalidated, and
 * binding a window takes IB_ACCESS_MW_BIND, which no view has.
 */
static struct ib_mr *rxe_reg_view(struct ib_pd *ibpd, struct ib_mr *ibparent,
				  const struct ib_mr_view_attr *attr)
{
	struct rxe_dev *rxe = to_rdev(ibpd->device);
	struct rxe_mr *parent = to_rmr(ibparent);
	u64 start = ib_umem_offset(parent->umem) + attr->offset;
	struct rxe_mr *mr;

	mr = kzalloc_obj(*mr, GFP_KERNEL_ACCOUNT);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	/* A full pool answers EINVAL, which would blame the caller's range. */
	if (rxe_add_to_pool(&rxe->mr_pool, mr)) {
		kfree(mr);
		return ERR_PTR(-ENOMEM);
	}

	rxe_get(to_rpd(ibpd));
	rxe_mr_init(attr->access, mr);

	/* A peer can use the key before the core has filled these in. */
	mr->ibmr.device = ibpd->device;
	mr->ibmr.pd = ibpd;
	mr->ibmr.type = IB_MR_TYPE_USER;
	mr->ibmr.iova = attr->iova;
	mr->ibmr.length = attr->length;

	mr->is_view = true;
	mr->page_info = &parent->page_info[start >> PAGE_SHIFT];
	mr->nbuf = PFN_UP(offset_in_page(start) + attr->length);
	mr->state = RXE_MR_STATE_VALID;

	rxe_finalize(mr);
	return &mr->ibmr;
}

static int rxe_revoke_view(struct ib_mr *ibmr)
{
	struct rxe_mr *mr = to_rmr(ibmr);
	struct rxe_pool_elem *elem = &mr->elem;

	/* In an allocating xarray this keeps the index, and cannot fail. */
	xa_store(&elem->pool->xa, elem->index, NULL, GFP_KERNEL);
	rxe_put(mr);
	wait_for_completion(&elem->complete);
	/* rxe_cleanup() will wait too. */
	complete(&elem->complete);
	return 0;
}

const struct ib_share_ops rxe_share_ops = {
	.mr_umem = rxe_mr_umem,
	.reg_view = rxe_reg_view,
	.revoke_view = rxe_revoke_view,
	.handover = &rxe_handover_ops,
};
