// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "raw_share.h"

bool kernel_shares_pins(void)
{
	return !access("/sys/module/ib_core/parameters/shared_pin_min", F_OK);
}

int raw_query_share(const struct raw *ctx, uint64_t *caps)
{
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_SHARE);
	raw_req_out(&req, UVERBS_ATTR_QUERY_SHARE_RESP_CAPS, caps, sizeof(*caps));
	return raw_call(ctx, &req);
}

int raw_alloc_shareable_pd(const struct raw *ctx)
{
	char out[RAW_DRIVER_ROOM];
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_ALLOC_SHAREABLE);
	raw_req_out(&req, UVERBS_ATTR_UHW_OUT, out, sizeof(out));
	return raw_call_for_handle(ctx, &req, UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE);
}

int raw_export_pd(const struct raw *ctx, uint32_t pd)
{
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_EXPORT);
	raw_req_handle(&req, UVERBS_ATTR_PD_EXPORT_HANDLE, pd);
	return raw_call_for_fd(ctx, &req, UVERBS_ATTR_PD_EXPORT_RESP_FD);
}

int raw_import_pd(const struct raw *ctx, int fd)
{
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_IMPORT);
	raw_req_handle(&req, UVERBS_ATTR_PD_IMPORT_FD, fd);
	return raw_call_for_handle(ctx, &req, UVERBS_ATTR_PD_IMPORT_HANDLE);
}

int raw_export_mr(const struct raw *ctx, uint32_t mr)
{
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_EXPORT);
	raw_req_handle(&req, UVERBS_ATTR_MR_EXPORT_HANDLE, mr);
	return raw_call_for_fd(ctx, &req, UVERBS_ATTR_MR_EXPORT_RESP_FD);
}

int raw_import_mr(const struct raw *ctx, int fd, uint32_t pd,
		  struct ib_uverbs_share_mr_info *info)
{
	struct ib_uverbs_share_mr_info unused;
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_IMPORT);
	raw_req_handle(&req, UVERBS_ATTR_MR_IMPORT_FD, fd);
	raw_req_handle(&req, UVERBS_ATTR_MR_IMPORT_PD_HANDLE, pd);
	raw_req_out(&req, UVERBS_ATTR_MR_IMPORT_RESP_INFO, info ?: &unused, sizeof(*info));
	return raw_call_for_handle(ctx, &req, UVERBS_ATTR_MR_IMPORT_HANDLE);
}
