// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The commands that share part of an MR. Every attribute is mandatory: a kernel
 * that ignored a range would give away more than was asked.
 */

#include "cmd_share.h"

int ibv_cmd_grant_mr(struct ibv_mr *mr, const struct ibv_grant_mr_attr *attr)
{
	DECLARE_COMMAND_BUFFER(cmdb, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_EXPORT,
			       4);
	struct ib_uverbs_share_range range = {
		.offset = attr->offset,
		.length = attr->length,
		.access = attr->access,
	};
	int32_t fd;

	if (!check_comp_mask(attr->comp_mask, IBV_GRANT_MR_MASK_TAG)) {
		errno = EOPNOTSUPP;
		return -1;
	}

	if (fill_attr_in_mr(cmdb, UVERBS_ATTR_MR_EXPORT_HANDLE, mr))
		return -1;
	fill_attr_in_ptr(cmdb, UVERBS_ATTR_MR_EXPORT_GRANT, &range);
	if (attr->comp_mask & IBV_GRANT_MR_MASK_TAG)
		fill_attr_in_uint64(cmdb, UVERBS_ATTR_MR_EXPORT_TAG, attr->tag);
	fill_attr_out_ptr(cmdb, UVERBS_ATTR_MR_EXPORT_RESP_FD, &fd);

	return execute_ioctl(mr->context, cmdb) ? -1 : fd;
}

int ibv_cmd_reg_mr_view(struct ibv_pd *pd, int fd,
			const struct ibv_mr_view_attr *attr,
			struct verbs_mr *vmr, struct ibv_shared_mr_info *info)
{
	DECLARE_COMMAND_BUFFER(cmdb, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_VIEW,
			       7);
	bool mapped = attr->comp_mask & IBV_MR_VIEW_MASK_ADDR;
	struct ib_uverbs_share_range range;
	int ret;

	if (!check_comp_mask(attr->comp_mask, IBV_MR_VIEW_MASK_RANGE |
					      IBV_MR_VIEW_MASK_IOVA |
					      IBV_MR_VIEW_MASK_ADDR)) {
		errno = EOPNOTSUPP;
		return errno;
	}

	if (fill_attr_in_needed_fd(cmdb, UVERBS_ATTR_MR_VIEW_FD, fd))
		return errno;
	fill_attr_in_obj(cmdb, UVERBS_ATTR_MR_VIEW_PD_HANDLE, pd->handle);

	if (attr->comp_mask & IBV_MR_VIEW_MASK_RANGE) {
		range = (struct ib_uverbs_share_range){
			.offset = attr->offset,
			.length = attr->length,
			.access = attr->access,
		};
		fill_attr_in_ptr(cmdb, UVERBS_ATTR_MR_VIEW_RANGE, &range);
	}

	/* As with ibv_reg_mr(), an address is its own IOVA by default. */
	if (attr->comp_mask & IBV_MR_VIEW_MASK_IOVA)
		fill_attr_in_uint64(cmdb, UVERBS_ATTR_MR_VIEW_IOVA, attr->iova);
	else if (mapped)
		fill_attr_in_uint64(cmdb, UVERBS_ATTR_MR_VIEW_IOVA,
				    (uintptr_t)attr->addr);
	if (mapped)
		fill_attr_in_uint64(cmdb, UVERBS_ATTR_MR_VIEW_ADDRESS,
				    (uintptr_t)attr->addr);

	ret = execute_shared_mr_cmd(pd, cmdb, UVERBS_ATTR_MR_VIEW_HANDLE,
				    UVERBS_ATTR_MR_VIEW_RESP_INFO, vmr, info);
	if (ret)
		return ret;

	if (mapped)
		vmr->ibv_mr.addr = attr->addr;
	return 0;
}
