// SPDX-License-Identifier: GPL-2.0
#include "raw_domain.h"

int raw_open_pd(const struct raw *ctx, int fd, uint32_t flags)
{
	char out[RAW_DRIVER_ROOM];
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_OPEN);
	raw_req_handle(&req, UVERBS_ATTR_PD_OPEN_FD, fd);
	if (flags)
		raw_req_in(&req, UVERBS_ATTR_PD_OPEN_FLAGS, &flags, sizeof(flags));
	raw_req_out(&req, UVERBS_ATTR_UHW_OUT, out, sizeof(out));
	return raw_call_for_handle(ctx, &req, UVERBS_ATTR_PD_OPEN_HANDLE);
}

int raw_import_pd_with(const struct raw *ctx, int fd, uint32_t flags)
{
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_IMPORT);
	raw_req_handle(&req, UVERBS_ATTR_PD_IMPORT_FD, fd);
	raw_req_in(&req, UVERBS_ATTR_PD_IMPORT_FLAGS, &flags, sizeof(flags));
	return raw_call_for_handle(ctx, &req, UVERBS_ATTR_PD_IMPORT_HANDLE);
}

int raw_query_reuse(const struct raw *ctx, uint32_t mr, struct ib_uverbs_share_reuse_info *info)
{
	struct ib_uverbs_share_reuse_info unused;
	union raw_req req;

	info = info ?: &unused;
	raw_req_init(&req, ctx, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_QUERY_REUSE);
	raw_req_handle(&req, UVERBS_ATTR_MR_QUERY_REUSE_HANDLE, mr);
	raw_req_out(&req, UVERBS_ATTR_MR_QUERY_REUSE_RESP_INFO, info, sizeof(*info));
	return raw_call(ctx, &req) ?: (int)info->outcome;
}
