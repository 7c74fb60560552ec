// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "raw_revoke.h"
#include "util.h"

int raw_tagged_grant_mr(const struct raw *ctx, uint32_t mr,
			const struct ib_uverbs_share_range *grant, uint64_t tag)
{
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_EXPORT);
	raw_req_handle(&req, UVERBS_ATTR_MR_EXPORT_HANDLE, mr);
	if (grant)
		raw_req_in(&req, UVERBS_ATTR_MR_EXPORT_GRANT, grant, sizeof(*grant));
	raw_req_in(&req, UVERBS_ATTR_MR_EXPORT_TAG, &tag, sizeof(tag));
	return raw_call_for_fd(ctx, &req, UVERBS_ATTR_MR_EXPORT_RESP_FD);
}

int raw_revoke(const struct raw *ctx, const uint32_t *mr, const uint32_t *id, const int *fd,
	       const struct ib_uverbs_share_match *match)
{
	union raw_req req;
	uint32_t count;

	raw_req_init(&req, ctx, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_REVOKE);
	if (mr)
		raw_req_handle(&req, UVERBS_ATTR_MR_REVOKE_HANDLE, *mr);
	if (id)
		raw_req_in(&req, UVERBS_ATTR_MR_REVOKE_MR_ID, id, sizeof(*id));
	if (fd)
		raw_req_handle(&req, UVERBS_ATTR_MR_REVOKE_FD, *fd);
	if (match)
		raw_req_in(&req, UVERBS_ATTR_MR_REVOKE_MATCH, match, sizeof(*match));
	raw_req_out(&req, UVERBS_ATTR_MR_REVOKE_RESP_COUNT, &count, sizeof(count));
	return raw_call(ctx, &req) ?: (int)count;
}

long fdinfo_number(int fd, const char *key)
{
	char path[64];
	long value;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	return file_number(path, key, &value) ?: value;
}
