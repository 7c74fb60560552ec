// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Shareable PDs.
 *
 * pd->usecnt counts every context's objects, so it cannot say whether one
 * context's handle is busy. Instead each handle is the parent of the uobjects,
 * of whatever type, that were made by calls that named it.
 */
#include <kunit/visibility.h>
#include <rdma/ib_user_share.h>

#include "export.h"
#include "pd.h"
#include "../restrack.h"

static int pd_destroy(struct ib_share *share)
{
	struct ib_share_pd *pd = to_share_pd(share);
	int ret = atomic_read(&pd->pd->usecnt) ? -EBUSY : ib_dealloc_pd_user(pd->pd, NULL);

	if (pd->on_destroy)
		pd->on_destroy->func(pd->on_destroy);
	return ib_share_hw_destroyed(&pd->hw, "PD", ret);
}

static void pd_show(struct seq_file *m, struct ib_share *share)
{
	struct ib_share_hw *hw = &to_share_pd(share)->hw;

	seq_printf(m, "rdma-pd:\tpdn=%u uid=%u", hw->id, from_kuid_munged(seq_user_ns(m), hw->uid));
}

static const struct ib_share_kind pd_ops = {
	.destroy = pd_destroy,
	.show = pd_show,
};

/* Hand a new PD over to its holders. It remains the caller's on failure. */
struct ib_share_pd *ib_share_create_pd(struct ib_pd *ibpd)
{
	struct ib_share_pd *pd;

	pd = ib_share_alloc_hw(sizeof(*pd), &pd_ops, NULL, ibpd->device, &ibpd->res);
	if (IS_ERR(pd))
		return pd;
	pd->pd = ibpd;
	pd->driver = ib_device_share_ops(ibpd->device);
	return pd;
}
EXPORT_SYMBOL_IF_KUNIT(ib_share_create_pd);

/* What uobj_get_pd_read() does, for an ioctl that has locked the attributes @uobjects */
void ib_share_link_to_pd(struct uverbs_attr_bundle *attrs, const unsigned long *uobjects)
{
	struct ib_uobject *child = NULL, *pd = NULL;
	unsigned int i;

	for_each_set_bit(i, uobjects, UVERBS_API_ATTR_BKEY_LEN) {
		const struct uverbs_obj_attr *attr = &attrs->attrs[i].obj_attr;
		u8 access = attr->attr_elm->spec.u.obj.access;
		struct ib_share *share;

		if (access == UVERBS_ACCESS_NEW)
			child = attr->uobject;
		share = access == UVERBS_ACCESS_READ ? uobj_share(attr->uobject) : NULL;
		if (share && share->ops == &pd_ops)
			pd = attr->uobject;
	}
	if (pd && child)
		uobj_set_parent(child, pd);
}

/* Have the driver allocate a PD, which the call's new handle then holds. */
struct ib_share_pd *ib_share_alloc_pd(struct uverbs_attr_bundle *attrs, u16 handle_attr)
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs, handle_attr);
	struct ib_device *device = attrs->context->device;
	struct ib_share_pd *shared;
	struct ib_pd *pd;
	int ret;

	if (!ib_device_share_ops(device))
		return ERR_PTR(-EOPNOTSUPP);

	pd = rdma_zalloc_drv_obj_gfp(device, ib_pd, GFP_KERNEL_ACCOUNT);
	if (!pd)
		return ERR_PTR(-ENOMEM);

	pd->device = device;
	pd->flags = IB_PD_SHAREABLE;
	rdma_restrack_new(&pd->res, RDMA_RESTRACK_PD);
	rdma_restrack_set_name(&pd->res, NULL);

	ret = device->ops.alloc_pd(pd, &attrs->driver_udata);
	if (ret) {
		rdma_restrack_put(&pd->res);
		kfree(pd);
		return ERR_PTR(ret);
	}
	rdma_restrack_add(&pd->res);

	/* From here a failure frees it as it would any PD. */
	uobj->object = pd;
	uverbs_finalize_uobj_create(attrs, handle_attr);

	shared = ib_share_create_pd(pd);
	if (!IS_ERR(shared))
		uobj_share_set(uobj, &shared->hw.share);
	return shared;
}

static int UVERBS_HANDLER(UVERBS_METHOD_PD_ALLOC_SHAREABLE)(struct uverbs_attr_bundle *attrs)
{
	return PTR_ERR_OR_ZERO(ib_share_alloc_pd(attrs, UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE));
}

static int UVERBS_HANDLER(UVERBS_METHOD_PD_EXPORT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs, UVERBS_ATTR_PD_EXPORT_HANDLE);

	if (!uobj_share(uobj))
		return -EPERM;
	return ib_share_export(attrs, UVERBS_ATTR_PD_EXPORT_RESP_FD, uobj_share(uobj), uobj);
}

/* The PD that @share is or holds, unless a gate is in the way */
static struct ib_share *reach_pd(struct ib_share *share)
{
	for (; share && share->ops != &pd_ops; share = share->parent)
		if (share->ops->gate)
			return ERR_PTR(-EACCES);
	return share ?: ERR_PTR(-EINVAL);
}

int ib_share_import_pd(struct uverbs_attr_bundle *attrs)
{
	struct ib_share *share, *source = ib_share_get_from_fd(attrs, UVERBS_ATTR_PD_IMPORT_FD);

	if (IS_ERR(source))
		return PTR_ERR(source);

	share = reach_pd(source);
	if (!IS_ERR(share))
		uobj_share_create(attrs, UVERBS_ATTR_PD_IMPORT_HANDLE, ib_share_get(share),
				  to_share_pd(share)->pd);
	ib_share_put(source);
	return PTR_ERR_OR_ZERO(share);
}

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_PD_ALLOC_SHAREABLE,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE,
					    UVERBS_OBJECT_PD, UVERBS_ACCESS_NEW, UA_MANDATORY),
			    UVERBS_ATTR_UHW());

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_PD_EXPORT,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_PD_EXPORT_HANDLE,
					    UVERBS_OBJECT_PD, UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_PD_EXPORT_RESP_FD,
						UVERBS_ATTR_TYPE(s32), UA_MANDATORY));

ADD_UVERBS_METHODS(pd_methods, UVERBS_OBJECT_PD,
		   &UVERBS_METHOD(UVERBS_METHOD_PD_ALLOC_SHAREABLE),
		   &UVERBS_METHOD(UVERBS_METHOD_PD_EXPORT));

const struct uapi_definition uverbs_def_share_pd[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_PD, &pd_methods),
	{}
};
