// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Shares that cover part of an MR.
 *
 * A view is a key of its own over some of an MR's bytes, with some of its
 * rights. It pins nothing, and holds its source instead: the MR, or a grant. Each
 * is checked once, when it is made, so a driver can trust what it is given.
 *
 * A grant has no hardware object. It stands between an MR and views, and
 * bounds them.
 */
#include <kunit/visibility.h>
#include <linux/overflow.h>

#include "export.h"
#include "mapped.h"
#include "view.h"
#include "../restrack.h"

/* Do at an MR's first export what would otherwise make each view depend on its size. */
int ib_share_prepare_views(struct ib_share_mr *mr)
{
	struct ib_umem_mark *marks = READ_ONCE(mr->marks) ? NULL : ib_umem_mark(mr->umem);

	if (IS_ERR_OR_NULL(marks))
		return PTR_ERR_OR_ZERO(marks);
	if (cmpxchg(&mr->marks, NULL, marks))
		kvfree(marks);
	return 0;
}

/* Check @range, or all if that is NULL, against @source. Put it in @out as a range of the MR. */
static int narrow(struct ib_device *device, struct ib_share *source,
		  const struct ib_uverbs_share_range *range, struct ib_uverbs_share_range *out)
{
	struct ib_share_mr *mr = to_share_mr(source);
	u32 access;

	if (source->ops->gate)
		*out = container_of(source, struct ib_share_grant, share)->range;
	else if (!mr)
		return -EINVAL;
	else if (ib_share_mr_driver(mr)->reg_view)
		*out = (typeof(*out)){ 0, mr->length, mr->access & IB_SHARE_ACCESS };
	else
		return -EOPNOTSUPP;
	if (!range)
		return out->length ? 0 : -EINVAL;

	access = range->access & ~IB_ACCESS_OPTIONAL;
	if (range->reserved || !range->length || range->length > out->length ||
	    range->offset > out->length - range->length)
		return -EINVAL;
	if ((access & ~IB_SHARE_ACCESS) || ib_check_mr_access(device, access))
		return -EINVAL;
	if (access & ~out->access)
		return -EACCES;

	out->offset += range->offset;
	out->length = range->length;
	out->access = access;
	return 0;
}

/* As ib_share_alloc(), for a struct that starts with a grant of @range, which is unchecked */
void *ib_share_alloc_grant(size_t size, const struct ib_share_kind *ops, struct ib_share_mr *mr,
			   const struct ib_uverbs_share_range *range)
{
	struct ib_uverbs_share_range checked;
	struct ib_share_grant *grant;
	int ret;

	ret = narrow(mr->hw.device, &mr->hw.share, range, &checked);
	if (ret)
		return ERR_PTR(ret);

	grant = ib_share_alloc(size, ops, &mr->hw.share);
	if (!IS_ERR(grant))
		grant->range = checked;
	return grant;
}

void ib_share_show_bounds(struct seq_file *m, const struct ib_share_grant *grant)
{
	seq_printf(m, " grant-offset=%llu grant-length=%llu grant-access=0x%x",
		   grant->range.offset, grant->range.length, grant->range.access);
}

static void grant_show(struct seq_file *m, struct ib_share *share)
{
	share->parent->ops->show(m, share->parent);
	ib_share_show_bounds(m, container_of(share, struct ib_share_grant, share));
}

static int grant_destroy(struct ib_share *share)
{
	return 0;
}

static struct ib_share_mr *grant_enter(struct ib_share *share)
{
	return to_share_mr(share->parent);
}

static const struct ib_share_kind grant_ops = {
	.destroy = grant_destroy,
	.show = grant_show,
	.export = ib_share_export_charge,
	.gate = &(const struct ib_share_gate){ .enter = grant_enter },
};

/* Make a grant that holds its MR for as long as it exists. */
struct ib_share_grant *ib_share_create_grant(struct ib_share_mr *mr,
					     const struct ib_uverbs_share_range *range)
{
	return ib_share_alloc_grant(sizeof(struct ib_share_grant), &grant_ops, mr, range);
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_create_grant);

/* MR_EXPORT with a grant, through the handle of an MR that can be exported */
int ib_share_export_grant(struct uverbs_attr_bundle *attrs, struct ib_uobject *uobj)
{
	struct ib_uverbs_share_range range;
	struct ib_share_grant *grant;
	int ret;

	ret = uverbs_copy_from(&range, attrs, UVERBS_ATTR_MR_EXPORT_GRANT);
	if (ret)
		return ret;

	grant = ib_share_create_grant(to_share_mr(uobj_share(uobj)), &range);
	if (IS_ERR(grant))
		return PTR_ERR(grant);
	ret = ib_share_export(attrs, UVERBS_ATTR_MR_EXPORT_RESP_FD, &grant->share, uobj);
	ib_share_put(&grant->share);
	return ret;
}

static struct ib_share_mr *source_enter(struct ib_share *source)
{
	return source->ops->gate ? source->ops->gate->enter(source) : to_share_mr(source);
}

static void source_leave(struct ib_share *source, struct ib_share_view *made)
{
	if (source->ops->gate && source->ops->gate->leave)
		source->ops->gate->leave(source, made);
}

/* Return 0, or the driver's error, which leaves the view as it was. */
int ib_share_destroy_key(struct ib_share_view *view)
{
	int ret = ib_dereg_mr_user(view->mr, NULL);

	if (!ret)
		view->mr = NULL;
	return ret;
}

/* A view has no other holder, so this can fail and be retried as it can for any MR. */
static int view_drop_handle(struct ib_share *share, struct ib_uobject *uobj)
{
	struct ib_share_view *view = container_of(share, struct ib_share_view, share);
	const struct ib_share_gate *gate = share->parent->ops->gate;

	if (gate && gate->destroy_key)
		return gate->destroy_key(share->parent, view);
	return ib_share_destroy_key(view);
}

int ib_share_view_destroy(struct ib_share *share)
{
	struct ib_share_view *view = container_of(share, struct ib_share_view, share);
	int ret = view->mr ? view_drop_handle(share, NULL) : 0;

	if (ret)
		ibdev_warn(view->mr->device, "leaking shared MR %u: error %d\n", view->id, ret);
	return ret;
}

void ib_share_show_view(struct seq_file *m, const struct ib_share_view *view)
{
	seq_printf(m, " view-mrn=%u view-offset=%llu view-length=%llu view-access=0x%x",
		   view->id, view->range.offset, view->range.length, view->range.access);
}

static void view_show(struct seq_file *m, struct ib_share *share)
{
	share->parent->ops->show(m, share->parent);
	ib_share_show_view(m, container_of(share, struct ib_share_view, share));
}

static const struct ib_share_kind view_ops = {
	.destroy = ib_share_view_destroy,
	.show = view_show,
	.drop_handle = view_drop_handle,
};

/*
 * Whether the caller has exactly the pages of @range mapped at @address. That gives
 * no right: the export fd alone would yield the same view.
 */
static int check_mapped(struct ib_share *source, const struct ib_uverbs_share_range *range,
			u64 address)
{
	unsigned long next, pages = PFN_UP(offset_in_page(address) + range->length);
	struct ib_share_mr *mr = source_enter(source);
	struct ib_mapped_pages mapped;
	u64 offset;
	int ret;

	if (IS_ERR(mr))
		return PTR_ERR(mr);
	offset = ib_umem_offset(mr->umem) + range->offset;
	source_leave(source, NULL);

	if (offset_in_page(address) != offset_in_page(offset))
		return -EINVAL;
	if (overflows_type(address, next))
		return -EFAULT;

	next = untagged_addr((unsigned long)address) & PAGE_MASK;
	offset -= offset_in_page(offset);
	for (; pages; pages -= mapped.count) {
		/* The caller can hold mmap_lock up, so the source is not entered for this. */
		ret = ib_share_find_mapped(&mapped, next, ib_access_writable(range->access));
		if (ret)
			return ret;
		mapped.count = min(mapped.count, pages);

		mr = source_enter(source);
		if (IS_ERR(mr))
			return PTR_ERR(mr);
		ret = ib_share_match_mapped(mr, offset, &mapped);
		source_leave(source, NULL);
		if (ret)
			return ret;

		next += mapped.count << PAGE_SHIFT;
		offset += (u64)mapped.count << PAGE_SHIFT;
		cond_resched();
	}
	return 0;
}

/* Have the driver make a view's key. After a failure, the view may still have one. */
int ib_share_make_key(struct ib_share_view *view, const struct ib_share_ops *driver,
		      struct ib_pd *pd, struct ib_mr *parent, const struct ib_mr_view_attr *attr)
{
	struct ib_mr *mr = driver->reg_view(pd, parent, attr);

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

	view->mr = mr;
	view->id = mr->res.id;
	return mr->res.valid ? 0 : -ENOMEM;
}

static int make_key(struct ib_share_view *view, struct ib_pd *pd, struct ib_share_mr *parent,
		    const u64 *iova)
{
	u64 last, page_offset = (parent->mr->iova + view->range.offset) & ~PAGE_MASK;
	const struct ib_mr_view_attr attr = {
		.offset = view->range.offset,
		.length = view->range.length,
		.iova = iova ? *iova : page_offset,
		.access = view->range.access,
		.marks = parent->marks,
	};

	if ((attr.iova & ~PAGE_MASK) != page_offset ||
	    check_add_overflow(attr.iova, attr.length - 1, &last))
		return -EINVAL;
	return ib_share_make_key(view, ib_share_mr_driver(parent), pd, parent->mr, &attr);
}

/**
 * ib_share_create_view - Have the driver make a key over part of an MR
 * @source: An exported MR, or a grant
 * @pd: The PD of the new key. The caller keeps it until the view is put.
 * @range: The bytes and rights within @source, unchecked, or NULL for all
 * @iova: The first byte's address, unchecked, or NULL for its page offset
 * @address: Where the caller must have the same pages mapped, or NULL
 *
 * Return: A view with the caller as its one holder, or an ERR_PTR().
 */
struct ib_share_view *ib_share_create_view(struct ib_share *source, struct ib_pd *pd,
					   const struct ib_uverbs_share_range *range,
					   const u64 *iova, const u64 *address)
{
	struct ib_uverbs_share_range checked;
	struct ib_share_view *view;
	struct ib_share_mr *mr;
	int ret;

	ret = narrow(pd->device, source, range, &checked);
	if (!ret && address)
		ret = check_mapped(source, &checked, *address);
	if (ret)
		return ERR_PTR(ret);

	view = ib_share_alloc(sizeof(*view), &view_ops, source);
	if (IS_ERR(view))
		return view;
	view->range = checked;
	/* This is no right, so it needs no leave from the MR or the grant. */
	if (range)
		view->range.access |= range->access & IB_ACCESS_RELAXED_ORDERING;

	mr = source_enter(source);
	ret = PTR_ERR_OR_ZERO(mr);
	if (!ret) {
		ret = make_key(view, pd, mr, iova);
		source_leave(source, view->mr ? view : NULL);
	}
	if (ret) {
		ib_share_put(&view->share);
		return ERR_PTR(ret);
	}
	return view;
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_create_view);

static int UVERBS_HANDLER(UVERBS_METHOD_MR_VIEW)(struct uverbs_attr_bundle *attrs)
{
	struct ib_pd *pd = uverbs_attr_get_obj(attrs, UVERBS_ATTR_MR_VIEW_PD_HANDLE);
	bool has_address = uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_VIEW_ADDRESS);
	bool has_range = uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_VIEW_RANGE);
	bool has_iova = uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_VIEW_IOVA);
	struct ib_uverbs_share_range range;
	struct ib_share_view *view;
	struct ib_share *source;
	u64 iova, address;
	int ret = 0;

	if (has_range)
		ret = uverbs_copy_from(&range, attrs, UVERBS_ATTR_MR_VIEW_RANGE);
	if (!ret && has_iova)
		ret = uverbs_copy_from(&iova, attrs, UVERBS_ATTR_MR_VIEW_IOVA);
	if (!ret && has_address)
		ret = uverbs_copy_from(&address, attrs, UVERBS_ATTR_MR_VIEW_ADDRESS);
	if (ret)
		return ret;

	source = ib_share_get_from_fd(attrs, UVERBS_ATTR_MR_VIEW_FD);
	if (IS_ERR(source))
		return PTR_ERR(source);

	view = ib_share_create_view(source, pd, has_range ? &range : NULL, has_iova ? &iova : NULL,
				    has_address ? &address : NULL);
	ib_share_put(source);
	if (IS_ERR(view))
		return PTR_ERR(view);

	uobj_share_create(attrs, UVERBS_ATTR_MR_VIEW_HANDLE, &view->share, view->mr);
	return ib_share_copy_mr_info(attrs, UVERBS_ATTR_MR_VIEW_RESP_INFO, view->mr,
				     view->range.access);
}

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_MR_VIEW,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_MR_VIEW_HANDLE,
					    UVERBS_OBJECT_MR, UVERBS_ACCESS_NEW, UA_MANDATORY),
			    UVERBS_ATTR_RAW_FD(UVERBS_ATTR_MR_VIEW_FD, UA_MANDATORY),
			    UVERBS_ATTR_IDR(UVERBS_ATTR_MR_VIEW_PD_HANDLE,
					    UVERBS_OBJECT_PD, UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_MR_VIEW_RESP_INFO,
						UVERBS_ATTR_TYPE(struct ib_uverbs_share_mr_info),
						UA_MANDATORY),
			    UVERBS_ATTR_PTR_IN(UVERBS_ATTR_MR_VIEW_RANGE,
					       UVERBS_ATTR_TYPE(struct ib_uverbs_share_range),
					       UA_OPTIONAL),
			    UVERBS_ATTR_PTR_IN(UVERBS_ATTR_MR_VIEW_IOVA,
					       UVERBS_ATTR_TYPE(u64), UA_OPTIONAL),
			    UVERBS_ATTR_PTR_IN(UVERBS_ATTR_MR_VIEW_ADDRESS,
					       UVERBS_ATTR_TYPE(u64), UA_OPTIONAL));

ADD_UVERBS_METHODS(view_methods, UVERBS_OBJECT_MR, &UVERBS_METHOD(UVERBS_METHOD_MR_VIEW));

const struct uapi_definition uverbs_def_share_view[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_MR, &view_methods),
	{}
};
