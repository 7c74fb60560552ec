// SPDX-License-Identifier: GPL-2.0
#include "raw_view.h"

int raw_grant_mr(const struct raw *ctx, uint32_t mr, const struct ib_uverbs_share_range *grant)
{
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_EXPORT);
	raw_req_handle(&req, UVERBS_ATTR_MR_EXPORT_HANDLE, mr);
	raw_req_in(&req, UVERBS_ATTR_MR_EXPORT_GRANT, grant, sizeof(*grant));
	return raw_call_for_fd(ctx, &req, UVERBS_ATTR_MR_EXPORT_RESP_FD);
}

int raw_view_mr(const struct raw *ctx, int fd, uint32_t pd,
		const struct ib_uverbs_share_range *range, const uint64_t *iova,
		struct ib_uverbs_share_mr_info *info)
{
	return raw_mapped_view_mr(ctx, fd, pd, range, iova, NULL, info);
}

int raw_mapped_view_mr(const struct raw *ctx, int fd, uint32_t pd,
		       const struct ib_uverbs_share_range *range, const uint64_t *iova,
		       const uint64_t *address, struct ib_uverbs_share_mr_info *info)
{
	struct ib_uverbs_share_mr_info unused;
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_VIEW);
	raw_req_handle(&req, UVERBS_ATTR_MR_VIEW_FD, fd);
	raw_req_handle(&req, UVERBS_ATTR_MR_VIEW_PD_HANDLE, pd);
	raw_req_out(&req, UVERBS_ATTR_MR_VIEW_RESP_INFO, info ?: &unused, sizeof(*info));
	if (range)
		raw_req_in(&req, UVERBS_ATTR_MR_VIEW_RANGE, range, sizeof(*range));
	if (iova)
		raw_req_in(&req, UVERBS_ATTR_MR_VIEW_IOVA, iova, sizeof(*iova));
	if (address)
		raw_req_in(&req, UVERBS_ATTR_MR_VIEW_ADDRESS, address, sizeof(*address));
	return raw_call_for_handle(ctx, &req, UVERBS_ATTR_MR_VIEW_HANDLE);
}
