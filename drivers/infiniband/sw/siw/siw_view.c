// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause

#include <linux/random.h>

#include "siw.h"
#include "siw_mem.h"
#include "siw_share.h"
#include "siw_view.h"

/*
 * A random index for each view would cost up to two xarray nodes, several
 * times the view itself. Instead each run of indices, which ends with its node,
 * starts at random, and the key is random too.
 */
static int siw_view_alloc_stag(struct siw_device *sdev, u32 *stag)
{
	u32 index, next = READ_ONCE(sdev->next_view_index);
	int rv;

	if (!(next % XA_CHUNK_SIZE))
		next = get_random_u32() & SIW_STAG_MAX_INDEX;

	rv = xa_alloc_cyclic(&sdev->mem_xa, &index, NULL,
			     XA_LIMIT(1, SIW_STAG_MAX_INDEX), &next,
			     GFP_KERNEL_ACCOUNT);
	if (rv < 0)
		return -ENOMEM;

	WRITE_ONCE(sdev->next_view_index, next);
	*stag = index << 8 | get_random_u8();
	return 0;
}

/*
 * A view is a siw_mem that borrows its parent's siw_umem, with other bounds and
 * another shift. The core ends it before its parent goes.
 */
struct ib_mr *siw_reg_view(struct ib_pd *pd, struct ib_mr *base_parent,
			   const struct ib_mr_view_attr *attr)
{
	struct siw_mem *parent = to_siw_mr(base_parent)->mem;
	struct siw_device *sdev = to_siw_dev(pd->device);
	struct siw_mem *mem = NULL;
	struct siw_mr *mr = NULL;

	if (atomic_inc_return(&sdev->num_mr) > SIW_MAX_MR)
		goto err_out;

	mr = kzalloc_obj(*mr, GFP_KERNEL_ACCOUNT);
	mem = kzalloc_obj(*mem, GFP_KERNEL_ACCOUNT);
	if (!mr || !mem || siw_view_alloc_stag(sdev, &mem->stag))
		goto err_out;

	kref_init(&mem->ref);
	mem->sdev = sdev;
	mem->pd = pd;
	mem->perms = attr->access & IWARP_ACCESS_MASK;
	mem->va = parent->va + parent->umem_shift + attr->offset;
	mem->len = attr->length;
	siw_share_init_mem(mem, attr->iova);

	mem->is_view = true;
	mem->umem = parent->umem;
	mem->stag_valid = 1;

	mr->mem = mem;
	mr->base_mr.lkey = mem->stag;
	mr->base_mr.rkey = mem->stag;

	/* The index is reserved, so this cannot fail. */
	xa_store(&sdev->mem_xa, mem->stag >> 8, mem, GFP_KERNEL);
	return &mr->base_mr;

err_out:
	kfree(mem);
	kfree(mr);
	atomic_dec(&sdev->num_mr);
	return ERR_PTR(-ENOMEM);
}
