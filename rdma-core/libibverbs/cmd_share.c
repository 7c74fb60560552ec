// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The commands that share PDs and MRs between contexts. They have no write()
 * form. An import is a handle of the importing context's own, so the usual
 * destroy commands release it.
 */

#include <ccan/minmax.h>

#include "cmd_share.h"

int ibv_cmd_query_share_caps(struct ibv_context *context, uint64_t *caps)
{
	DECLARE_COMMAND_BUFFER(cmdb, UVERBS_OBJECT_DEVICE,
			       UVERBS_METHOD_QUERY_SHARE, 1);

	fill_attr_out_ptr(cmdb, UVERBS_ATTR_QUERY_SHARE_RESP_CAPS, caps);

	return execute_ioctl(context, cmdb);
}

/* Execute a method whose result is a new PD handle. */
int execute_pd_cmd(struct ibv_context *context, struct ibv_command_buffer *cmdb,
		   uint16_t handle_id, struct ibv_pd *pd)
{
	struct ib_uverbs_attr *handle = fill_attr_out_obj(cmdb, handle_id);
	int ret;

	ret = execute_ioctl(context, cmdb);
	if (ret)
		return ret;

	pd->context = context;
	pd->handle = read_attr_obj(handle_id, handle);
	return 0;
}

int ibv_cmd_alloc_shareable_pd(struct ibv_context *context, struct ibv_pd *pd,
			       struct ibv_command_buffer *driver)
{
	DECLARE_COMMAND_BUFFER_LINK(cmdb, UVERBS_OBJECT_PD,
				    UVERBS_METHOD_PD_ALLOC_SHAREABLE, 1,
				    driver);

	return execute_pd_cmd(context, cmdb,
			      UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE, pd);
}

int ibv_cmd_export_pd(struct ibv_pd *pd)
{
	DECLARE_COMMAND_BUFFER(cmdb, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_EXPORT,
			       2);
	int32_t fd;

	fill_attr_in_obj(cmdb, UVERBS_ATTR_PD_EXPORT_HANDLE, pd->handle);
	fill_attr_out_ptr(cmdb, UVERBS_ATTR_PD_EXPORT_RESP_FD, &fd);

	return execute_ioctl(pd->context, cmdb) ? -1 : fd;
}

int ibv_cmd_import_pd_fd(struct ibv_context *context, int fd, uint32_t flags,
			 struct ibv_pd *pd)
{
	DECLARE_COMMAND_BUFFER(cmdb, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_IMPORT,
			       3);

	if (fill_attr_in_needed_fd(cmdb, UVERBS_ATTR_PD_IMPORT_FD, fd))
		return errno;
	if (flags)
		fill_attr_in_uint32(cmdb, UVERBS_ATTR_PD_IMPORT_FLAGS, flags);

	return execute_pd_cmd(context, cmdb, UVERBS_ATTR_PD_IMPORT_HANDLE, pd);
}

int ibv_cmd_export_mr(struct ibv_mr *mr)
{
	DECLARE_COMMAND_BUFFER(cmdb, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_EXPORT,
			       2);
	int32_t fd;

	if (fill_attr_in_mr(cmdb, UVERBS_ATTR_MR_EXPORT_HANDLE, mr))
		return -1;
	fill_attr_out_ptr(cmdb, UVERBS_ATTR_MR_EXPORT_RESP_FD, &fd);

	return execute_ioctl(mr->context, cmdb) ? -1 : fd;
}

/*
 * Execute a method whose result is a new handle for memory that is registered
 * already. This adds two attributes to @cmdb.
 */
int execute_shared_mr_cmd(struct ibv_pd *pd, struct ibv_command_buffer *cmdb,
			  uint16_t handle_id, uint16_t info_id,
			  struct verbs_mr *vmr, struct ibv_shared_mr_info *info)
{
	struct ib_uverbs_share_mr_info resp;
	struct ib_uverbs_attr *handle;
	int ret;

	if (info && !check_comp_mask(info->comp_mask, 0)) {
		errno = EOPNOTSUPP;
		return errno;
	}

	handle = fill_attr_out_obj(cmdb, handle_id);
	fill_attr_out_ptr(cmdb, info_id, &resp);

	ret = execute_ioctl(pd->context, cmdb);
	if (ret)
		return ret;

	vmr->ibv_mr = (struct ibv_mr){
		.context = pd->context,
		.pd = pd,
		.length = min_t(uint64_t, resp.length, SIZE_MAX),
		.handle = read_attr_obj(handle_id, handle),
		.lkey = resp.lkey,
		.rkey = resp.rkey,
	};
	/* Nothing was pinned, so ibv_dereg_mr() has no fork range to undo. */
	vmr->mr_type = IBV_MR_TYPE_IMPORTED_MR;
	vmr->access = resp.access;

	if (info) {
		info->access = resp.access;
		info->iova = resp.iova;
		info->length = resp.length;
	}
	return 0;
}

int ibv_cmd_import_mr_fd(struct ibv_pd *pd, int fd, struct verbs_mr *vmr,
			 struct ibv_shared_mr_info *info)
{
	DECLARE_COMMAND_BUFFER(cmdb, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_IMPORT,
			       4);

	if (fill_attr_in_needed_fd(cmdb, UVERBS_ATTR_MR_IMPORT_FD, fd))
		return errno;
	fill_attr_in_obj(cmdb, UVERBS_ATTR_MR_IMPORT_PD_HANDLE, pd->handle);

	return execute_shared_mr_cmd(pd, cmdb, UVERBS_ATTR_MR_IMPORT_HANDLE,
				     UVERBS_ATTR_MR_IMPORT_RESP_INFO, vmr,
				     info);
}
