// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Shares that cover part of an MR.
 *
 * A view is a key of its own over some of an MR's bytes, with some of its
 * rights. It pins nothing, and holds what it was made from instead. Each is
 * checked once, when it is made, so a driver can trust what it is given.
 *
 * A grant has no hardware object. It stands between an MR and views, and
 * bounds them.
 */
#include <kunit/visibility.h>
#include <linux/overflow.h>
#include <rdma/ib_verbs.h>

#include "restrack.h"
#include "share_revoke.h"
#include "share_view.h"

/* The rights that part of an MR can carry */
#define IB_SHARE_ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | \
			 IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

/* Check @range against @outer, and put it in @attr as a range of the MR. */
static int share_narrow(struct ib_device *device, struct ib_share *outer,
			const struct ib_uverbs_share_range *range,
			struct ib_mr_view_attr *attr)
{
	u32 access = range->access & ~IB_ACCESS_OPTIONAL;

	if (!device->ops.share->reg_view)
		return -EOPNOTSUPP;
	if (range->reserved || !range->length || range->length > outer->length ||
	    range->offset > outer->length - range->length)
		return -EINVAL;
	if ((access & ~IB_SHARE_ACCESS) || ib_check_mr_access(device, access))
		return -EINVAL;
	if (access & ~outer->access)
		return -EACCES;

	attr->offset = outer->offset + range->offset;
	attr->length = range->length;
	attr->access = access;
	return 0;
}

static struct ib_share *share_alloc_part(enum ib_share_type type,
					 struct ib_share *parent,
					 const struct ib_mr_view_attr *attr)
{
	struct ib_share *share = ib_share_alloc(type);

	if (IS_ERR(share))
		return share;
	share->parent = ib_share_get(parent);
	share->offset = attr->offset;
	share->length = attr->length;
	share->access = attr->access;
	return share;
}

/**
 * ib_share_create_grant - Set part of an MR aside for views
 * @mr: The share of an MR
 * @range: The bytes and rights, unchecked
 * @tag: What to revoke it by
 *
 * Return: A share with the caller as its one holder, or an ERR_PTR().
 */
struct ib_share *ib_share_create_grant(struct ib_share *mr,
				       const struct ib_uverbs_share_range *range,
				       u64 tag)
{
	struct ib_mr_view_attr attr;
	struct ib_share *grant;
	int ret;

	ret = share_narrow(mr->pd->device, mr, range, &attr);
	if (ret)
		return ERR_PTR(ret);

	grant = share_alloc_part(IB_SHARE_GRANT, mr, &attr);
	if (IS_ERR(grant))
		return grant;

	ret = ib_share_link_grant(grant, tag);
	if (ret) {
		ib_share_put(grant);
		return ERR_PTR(ret);
	}
	return grant;
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_create_grant);

/* The caller has entered the view's source, which gave it @parent. */
static int view_make_key(struct ib_share *share, struct ib_mr *parent,
			 struct ib_mr_view_attr *attr, const u64 *iova)
{
	u64 last, page_offset = (parent->iova + attr->offset) & ~PAGE_MASK;
	struct ib_pd *pd = share->pd;
	struct ib_mr *mr;

	attr->iova = iova ? *iova : page_offset;
	if ((attr->iova & ~PAGE_MASK) != page_offset ||
	    check_add_overflow(attr->iova, attr->length - 1, &last))
		return -EINVAL;

	mr = pd->device->ops.share->reg_view(pd, parent, attr);
	if (IS_ERR(mr))
		return PTR_ERR(mr);

	mr->device = pd->device;
	mr->pd = pd;
	mr->type = IB_MR_TYPE_USER;
	mr->iova = attr->iova;
	mr->length = attr->length;
	atomic_inc(&pd->usecnt);

	rdma_restrack_new(&mr->res, RDMA_RESTRACK_MR);
	rdma_restrack_set_name(&mr->res, NULL);
	rdma_restrack_add(&mr->res);

	share->mr = mr;
	share->res_id = mr->res.id;
	ib_share_link_view(share);
	return mr->res.valid ? 0 : -ENOMEM;
}

/**
 * ib_share_create_view - Have the driver make a key over part of an MR
 * @source: The share of an exported MR, or of part of one
 * @pd: The PD of the new key. The caller keeps it until the view is put.
 * @range: The bytes and rights within @source, unchecked, or NULL for all
 * @iova: The first byte's address, unchecked, or NULL for its page offset
 * @address: Where the caller must have the same pages mapped, or NULL
 *
 * Return: A share with the caller as its one holder, or an ERR_PTR().
 */
struct ib_share *ib_share_create_view(struct ib_share *source, struct ib_pd *pd,
				      const struct ib_uverbs_share_range *range,
				      const u64 *iova,
				      const u64 *address)
{
	const struct ib_uverbs_share_range all = {
		.length = source->length,
		.access = source->access & IB_SHARE_ACCESS,
	};
	struct ib_mr_view_attr attr;
	struct ib_share *share, *mr;
	int ret;

	ret = share_narrow(pd->device, source, range ?: &all, &attr);
	if (ret)
		return ERR_PTR(ret);
	/* This is no right, so it needs no leave from the MR or the grant. */
	if (range)
		attr.access |= range->access & IB_ACCESS_RELAXED_ORDERING;

	if (address) {
		ret = ib_share_check_mapped(source, &attr, *address);
		if (ret)
			return ERR_PTR(ret);
	}

	share = share_alloc_part(IB_SHARE_VIEW, source, &attr);
	if (IS_ERR(share))
		return share;

	share->pd = pd;
	mr = ib_share_enter(source);
	if (IS_ERR(mr)) {
		ret = PTR_ERR(mr);
	} else {
		ret = view_make_key(share, mr->mr, &attr, iova);
		ib_share_leave(source);
	}
	if (ret) {
		ib_share_put(share);
		return ERR_PTR(ret);
	}
	return share;
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_create_view);
