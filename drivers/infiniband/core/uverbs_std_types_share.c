// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The methods that share PDs and MRs between contexts.
 */
#include <linux/file.h>
#include <rdma/ib_user_share.h>

#include "rdma_core.h"
#include "restrack.h"
#include "share_fd.h"
#include "share_handle.h"
#include "share_view.h"
#include "uverbs.h"

static int export_share(struct uverbs_attr_bundle *attrs, u16 fd_attr,
			struct ib_share *share)
{
	struct file *file;
	int fd, ret;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;

	file = ib_share_file_create(attrs->ufile->device, share);
	if (IS_ERR(file)) {
		ret = PTR_ERR(file);
		goto err_fd;
	}

	ret = uverbs_copy_to(attrs, fd_attr, &fd, sizeof(fd));
	if (ret)
		goto err_file;

	ret = ib_share_charge(share);
	if (ret)
		goto err_file;

	fd_install(fd, file);
	return 0;

err_file:
	fput(file);
err_fd:
	put_unused_fd(fd);
	return ret;
}

static struct ib_share *get_source(struct uverbs_attr_bundle *attrs, u16 fd_attr)
{
	int fd, ret;

	ret = uverbs_get_raw_fd(&fd, attrs, fd_attr);
	if (ret)
		return ERR_PTR(ret);
	return ib_share_get_from_fd(attrs->ufile->device, fd);
}

/* The new handle takes over the caller's hold, even if the method then fails. */
static void set_handle(struct uverbs_attr_bundle *attrs, u16 handle_attr,
		       struct ib_share *share)
{
	uobj_share_set(uverbs_attr_get_uobject(attrs, handle_attr), share);
	uverbs_finalize_uobj_create(attrs, handle_attr);
}

static int copy_mr_info(struct uverbs_attr_bundle *attrs, u16 info_attr,
			const struct ib_share *share)
{
	const struct ib_uverbs_share_mr_info info = {
		.iova = share->mr->iova,
		.length = share->length,
		.lkey = share->mr->lkey,
		.rkey = share->mr->rkey,
		.access = share->access,
	};

	return uverbs_copy_to(attrs, info_attr, &info, sizeof(info));
}

static int UVERBS_HANDLER(UVERBS_METHOD_QUERY_SHARE)(struct uverbs_attr_bundle *attrs)
{
	struct ib_uverbs_device *udev = attrs->ufile->device;
	struct ib_device *device;
	u64 caps = 0;

	device = srcu_dereference(udev->ib_dev, &udev->disassociate_srcu);
	if (!device)
		return -EIO;

	if (device->ops.share)
		caps |= IB_UVERBS_SHARE_CAP_IMPORT;
	if (device->ops.share && device->ops.share->reg_view)
		caps |= IB_UVERBS_SHARE_CAP_VIEW | IB_UVERBS_SHARE_CAP_MAPPED_VIEW;
	if (device->ops.share && device->ops.share->revoke_view)
		caps |= IB_UVERBS_SHARE_CAP_REVOKE;
	if (device->ops.share && device->ops.share->handover)
		caps |= IB_UVERBS_SHARE_CAP_HANDOVER;
	return uverbs_copy_to(attrs, UVERBS_ATTR_QUERY_SHARE_RESP_CAPS, &caps, sizeof(caps));
}

static int UVERBS_HANDLER(UVERBS_METHOD_PD_ALLOC_SHAREABLE)(struct uverbs_attr_bundle *attrs)
{
	struct ib_device *device = attrs->context->device;
	struct ib_share *share;
	struct ib_pd *pd;
	int ret;

	if (!device->ops.share)
		return -EOPNOTSUPP;

	pd = rdma_zalloc_drv_obj_gfp(device, ib_pd, GFP_KERNEL_ACCOUNT);
	if (!pd)
		return -ENOMEM;

	pd->device = device;
	pd->flags = IB_PD_SHAREABLE;
	rdma_restrack_new(&pd->res, RDMA_RESTRACK_PD);
	rdma_restrack_set_name(&pd->res, NULL);

	ret = device->ops.alloc_pd(pd, &attrs->driver_udata);
	if (ret) {
		rdma_restrack_put(&pd->res);
		kfree(pd);
		return ret;
	}
	rdma_restrack_add(&pd->res);

	/* From here a failure frees it as it would any PD. */
	uverbs_attr_get_uobject(attrs, UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE)->object = pd;
	uverbs_finalize_uobj_create(attrs, UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE);

	share = ib_share_create_pd(pd);
	if (IS_ERR(share))
		return PTR_ERR(share);
	set_handle(attrs, UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE, share);
	return 0;
}

static int UVERBS_HANDLER(UVERBS_METHOD_PD_EXPORT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_share *share =
		uobj_share(uverbs_attr_get_uobject(attrs, UVERBS_ATTR_PD_EXPORT_HANDLE));

	if (!share)
		return -EPERM;
	return export_share(attrs, UVERBS_ATTR_PD_EXPORT_RESP_FD, share);
}

static int UVERBS_HANDLER(UVERBS_METHOD_PD_IMPORT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_share *source = get_source(attrs, UVERBS_ATTR_PD_IMPORT_FD);

	if (IS_ERR(source))
		return PTR_ERR(source);

	if (source->type == IB_SHARE_GRANT) {
		ib_share_put(source);
		return -EACCES;
	}

	if (source->type != IB_SHARE_PD && source->type != IB_SHARE_MR &&
	    source->type != IB_SHARE_QP) {
		ib_share_put(source);
		return -EINVAL;
	}

	set_handle(attrs, UVERBS_ATTR_PD_IMPORT_HANDLE,
		   ib_share_get(ib_share_find(source, IB_SHARE_PD)));
	ib_share_put(source);
	return 0;
}

static int export_grant(struct uverbs_attr_bundle *attrs, struct ib_share *share)
{
	struct ib_uverbs_share_range range;
	struct ib_share *grant;
	u64 tag = 0;
	int ret;

	ret = uverbs_copy_from(&range, attrs, UVERBS_ATTR_MR_EXPORT_GRANT);
	if (!ret && uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_EXPORT_TAG))
		ret = uverbs_copy_from(&tag, attrs, UVERBS_ATTR_MR_EXPORT_TAG);
	if (ret)
		return ret;

	grant = ib_share_create_grant(share, &range, tag);
	if (IS_ERR(grant))
		return PTR_ERR(grant);
	ret = export_share(attrs, UVERBS_ATTR_MR_EXPORT_RESP_FD, grant);
	ib_share_put(grant);
	return ret;
}

static int UVERBS_HANDLER(UVERBS_METHOD_MR_EXPORT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_share *share =
		uobj_share(uverbs_attr_get_uobject(attrs, UVERBS_ATTR_MR_EXPORT_HANDLE));

	if (!share || share->type != IB_SHARE_MR)
		return -EPERM;
	if (!share->umem)
		return -EOPNOTSUPP;

	if (uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_EXPORT_GRANT))
		return export_grant(attrs, share);
	if (uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_EXPORT_TAG))
		return -EINVAL;
	return export_share(attrs, UVERBS_ATTR_MR_EXPORT_RESP_FD, share);
}

static int UVERBS_HANDLER(UVERBS_METHOD_MR_IMPORT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_pd *pd = uverbs_attr_get_obj(attrs, UVERBS_ATTR_MR_IMPORT_PD_HANDLE);
	struct ib_share *source = get_source(attrs, UVERBS_ATTR_MR_IMPORT_FD);

	if (IS_ERR(source))
		return PTR_ERR(source);

	if (source->type == IB_SHARE_GRANT) {
		ib_share_put(source);
		return -EACCES;
	}

	if (source->type != IB_SHARE_MR || source->pd != pd) {
		ib_share_put(source);
		return -EINVAL;
	}

	set_handle(attrs, UVERBS_ATTR_MR_IMPORT_HANDLE, source);
	return copy_mr_info(attrs, UVERBS_ATTR_MR_IMPORT_RESP_INFO, source);
}

static int UVERBS_HANDLER(UVERBS_METHOD_MR_VIEW)(struct uverbs_attr_bundle *attrs)
{
	struct ib_pd *pd = uverbs_attr_get_obj(attrs, UVERBS_ATTR_MR_VIEW_PD_HANDLE);
	bool has_address = uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_VIEW_ADDRESS);
	bool has_range = uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_VIEW_RANGE);
	bool has_iova = uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_VIEW_IOVA);
	struct ib_uverbs_share_range range;
	struct ib_share *source, *view;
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

	source = get_source(attrs, UVERBS_ATTR_MR_VIEW_FD);
	if (IS_ERR(source))
		return PTR_ERR(source);

	if (source->type != IB_SHARE_MR && source->type != IB_SHARE_GRANT)
		view = ERR_PTR(-EINVAL);
	else
		view = ib_share_create_view(source, pd, has_range ? &range : NULL,
					    has_iova ? &iova : NULL,
					    has_address ? &address : NULL);
	ib_share_put(source);
	if (IS_ERR(view))
		return PTR_ERR(view);

	set_handle(attrs, UVERBS_ATTR_MR_VIEW_HANDLE, view);
	return copy_mr_info(attrs, UVERBS_ATTR_MR_VIEW_RESP_INFO, view);
}

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_QUERY_SHARE,
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_QUERY_SHARE_RESP_CAPS,
						UVERBS_ATTR_TYPE(u64), UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_PD_ALLOC_SHAREABLE,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE,
					    UVERBS_OBJECT_PD, UVERBS_ACCESS_NEW, UA_MANDATORY),
			    UVERBS_ATTR_UHW());

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_PD_EXPORT,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_PD_EXPORT_HANDLE,
					    UVERBS_OBJECT_PD, UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_PD_EXPORT_RESP_FD,
						UVERBS_ATTR_TYPE(s32), UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_PD_IMPORT,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_PD_IMPORT_HANDLE,
					    UVERBS_OBJECT_PD, UVERBS_ACCESS_NEW, UA_MANDATORY),
			    UVERBS_ATTR_RAW_FD(UVERBS_ATTR_PD_IMPORT_FD, UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_MR_EXPORT,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_MR_EXPORT_HANDLE,
					    UVERBS_OBJECT_MR, UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_IN(UVERBS_ATTR_MR_EXPORT_GRANT,
					       UVERBS_ATTR_TYPE(struct ib_uverbs_share_range),
					       UA_OPTIONAL),
			    UVERBS_ATTR_PTR_IN(UVERBS_ATTR_MR_EXPORT_TAG,
					       UVERBS_ATTR_TYPE(u64), UA_OPTIONAL),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_MR_EXPORT_RESP_FD,
						UVERBS_ATTR_TYPE(s32), UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_MR_IMPORT,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_MR_IMPORT_HANDLE,
					    UVERBS_OBJECT_MR, UVERBS_ACCESS_NEW, UA_MANDATORY),
			    UVERBS_ATTR_RAW_FD(UVERBS_ATTR_MR_IMPORT_FD, UA_MANDATORY),
			    UVERBS_ATTR_IDR(UVERBS_ATTR_MR_IMPORT_PD_HANDLE,
					    UVERBS_OBJECT_PD, UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_MR_IMPORT_RESP_INFO,
						UVERBS_ATTR_TYPE(struct ib_uverbs_share_mr_info),
						UA_MANDATORY));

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

ADD_UVERBS_METHODS(share_device_methods, UVERBS_OBJECT_DEVICE,
		   &UVERBS_METHOD(UVERBS_METHOD_QUERY_SHARE));

ADD_UVERBS_METHODS(share_pd_methods, UVERBS_OBJECT_PD,
		   &UVERBS_METHOD(UVERBS_METHOD_PD_ALLOC_SHAREABLE),
		   &UVERBS_METHOD(UVERBS_METHOD_PD_EXPORT),
		   &UVERBS_METHOD(UVERBS_METHOD_PD_IMPORT));

ADD_UVERBS_METHODS(share_mr_methods, UVERBS_OBJECT_MR,
		   &UVERBS_METHOD(UVERBS_METHOD_MR_VIEW),
		   &UVERBS_METHOD(UVERBS_METHOD_MR_EXPORT),
		   &UVERBS_METHOD(UVERBS_METHOD_MR_IMPORT));

const struct uapi_definition uverbs_def_share[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &share_device_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_PD, &share_pd_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_MR, &share_mr_methods),
	UAPI_DEF_CHAIN(uverbs_def_handover),
	UAPI_DEF_CHAIN(uverbs_def_revoke),
	{}
};
