// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The commands for PDs that files name, and for registrations that reuse. The
 * flags and outcomes in verbs.h have the kernel's values.
 */

#include "cmd_share.h"

int ibv_cmd_open_shareable_pd(struct ibv_context *context, int fd,
			      uint32_t flags, struct ibv_pd *pd,
			      struct ibv_command_buffer *driver)
{
	DECLARE_COMMAND_BUFFER_LINK(cmdb, UVERBS_OBJECT_PD,
				    UVERBS_METHOD_PD_OPEN, 3, driver);

	if (fill_attr_in_needed_fd(cmdb, UVERBS_ATTR_PD_OPEN_FD, fd))
		return errno;
	if (flags)
		fill_attr_in_uint32(cmdb, UVERBS_ATTR_PD_OPEN_FLAGS, flags);

	return execute_pd_cmd(context, cmdb, UVERBS_ATTR_PD_OPEN_HANDLE, pd);
}

int ibv_cmd_query_mr_reuse(struct ibv_mr *mr, struct ibv_mr_reuse_info *info)
{
	DECLARE_COMMAND_BUFFER(cmdb, UVERBS_OBJECT_MR,
			       UVERBS_METHOD_MR_QUERY_REUSE, 2);
	struct ib_uverbs_share_reuse_info resp;
	int ret;

	if (!check_comp_mask(info->comp_mask, 0)) {
		errno = EOPNOTSUPP;
		return errno;
	}

	if (fill_attr_in_mr(cmdb, UVERBS_ATTR_MR_QUERY_REUSE_HANDLE, mr))
		return errno;
	fill_attr_out_ptr(cmdb, UVERBS_ATTR_MR_QUERY_REUSE_RESP_INFO, &resp);

	ret = execute_ioctl(mr->context, cmdb);
	if (ret)
		return ret;

	info->outcome = resp.outcome;
	info->pinned = resp.pinned;
	return 0;
}
