// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The method that revokes grants.
 */
#include <linux/capability.h>
#include <rdma/ib_user_share.h>

#include "rdma_core.h"
#include "share_fd.h"
#include "share_handle.h"
#include "share_index.h"
#include "share_revoke.h"
#include "uverbs.h"

static struct ib_share *get_mr_by_handle(struct uverbs_attr_bundle *attrs)
{
	struct ib_share *mr =
		uobj_share(uverbs_attr_get_uobject(attrs, UVERBS_ATTR_MR_REVOKE_HANDLE));

	if (!mr || mr->type != IB_SHARE_MR)
		return ERR_PTR(-EPERM);
	return ib_share_get(mr);
}

static struct ib_share *get_mr_by_id(struct uverbs_attr_bundle *attrs,
				     struct ib_device *device)
{
	struct ib_share *mr;
	u32 id;
	int ret;

	ret = uverbs_copy_from(&id, attrs, UVERBS_ATTR_MR_REVOKE_MR_ID);
	if (ret)
		return ERR_PTR(ret);

	mr = ib_share_get_by_id(device, id, false);
	if (mr == ERR_PTR(-EPERM) && capable(CAP_SYS_ADMIN))
		mr = ib_share_get_by_id(device, id, true);
	return mr;
}

static int revoke_by_fd(struct uverbs_attr_bundle *attrs, struct ib_share *mr)
{
	struct ib_share *grant;
	int fd, ret;

	ret = uverbs_get_raw_fd(&fd, attrs, UVERBS_ATTR_MR_REVOKE_FD);
	if (ret)
		return ret;

	grant = ib_share_get_from_fd(attrs->ufile->device, fd);
	if (IS_ERR(grant))
		return PTR_ERR(grant);
	ret = grant->type == IB_SHARE_GRANT ? ib_share_revoke(mr, grant) : -EINVAL;
	ib_share_put(grant);
	return ret;
}

static int UVERBS_HANDLER(UVERBS_METHOD_MR_REVOKE)(struct uverbs_attr_bundle *attrs)
{
	bool has_handle = uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_REVOKE_HANDLE);
	bool has_fd = uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_REVOKE_FD);
	/* With no handle to look up, nothing else sees that the device has gone. */
	struct ib_ucontext *context = ib_uverbs_get_ucontext(attrs);
	struct ib_uverbs_share_match match = {};
	struct ib_share *mr;
	u32 count;
	int ret;

	if (IS_ERR(context))
		return PTR_ERR(context);
	if (!context->device->ops.share || !context->device->ops.share->revoke_view)
		return -EOPNOTSUPP;
	if (has_handle == uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_REVOKE_MR_ID) ||
	    has_fd == uverbs_attr_is_valid(attrs, UVERBS_ATTR_MR_REVOKE_MATCH))
		return -EINVAL;

	if (!has_fd) {
		ret = uverbs_copy_from(&match, attrs, UVERBS_ATTR_MR_REVOKE_MATCH);
		if (ret)
			return ret;
		if (match.tag & ~match.mask)
			return -EINVAL;
	}

	mr = has_handle ? get_mr_by_handle(attrs) : get_mr_by_id(attrs, context->device);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	ret = has_fd ? revoke_by_fd(attrs, mr) : ib_share_revoke_tagged(mr, match.tag, match.mask);
	ib_share_put(mr);
	if (ret < 0)
		return ret;

	count = ret;
	ret = uverbs_copy_to(attrs, UVERBS_ATTR_MR_REVOKE_RESP_COUNT, &count, sizeof(count));
	return IS_UVERBS_COPY_ERR(ret) ? ret : 0;
}

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_MR_REVOKE,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_MR_REVOKE_HANDLE,
					    UVERBS_OBJECT_MR, UVERBS_ACCESS_READ, UA_OPTIONAL),
			    UVERBS_ATTR_PTR_IN(UVERBS_ATTR_MR_REVOKE_MR_ID,
					       UVERBS_ATTR_TYPE(u32), UA_OPTIONAL),
			    UVERBS_ATTR_RAW_FD(UVERBS_ATTR_MR_REVOKE_FD, UA_OPTIONAL),
			    UVERBS_ATTR_PTR_IN(UVERBS_ATTR_MR_REVOKE_MATCH,
					       UVERBS_ATTR_TYPE(struct ib_uverbs_share_match),
					       UA_OPTIONAL),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_MR_REVOKE_RESP_COUNT,
						UVERBS_ATTR_TYPE(u32), UA_OPTIONAL));

ADD_UVERBS_METHODS(revoke_methods, UVERBS_OBJECT_MR,
		   &UVERBS_METHOD(UVERBS_METHOD_MR_REVOKE));

const struct uapi_definition uverbs_def_revoke[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_MR, &revoke_methods),
	{}
};
