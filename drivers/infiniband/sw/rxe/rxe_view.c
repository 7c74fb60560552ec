// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

#include <rdma/ib_share.h>

#include "rxe.h"

/*
 * A view is an MR with no umem, whose page table is a slice of its parent's.
 * The data path cannot tell it from any other user MR.
 *
 * It needs no reference on the parent: the core ends the view first, and that
 * waits for whoever is still using it.
 *
 * Nothing can change a view. Only IB_MR_TYPE_MEM_REG can be invalidated, and
 * binding a window takes IB_ACCESS_MW_BIND, which no view has.
 */
struct ib_mr *rxe_reg_view(struct ib_pd *ibpd, struct ib_mr *ibparent,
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
