// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The sharing methods, as verbs. Each call is one ioctl, whose new handle the
 * provider then wraps. The kernel checks every argument.
 */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <rdma-share/verbs.h>

#include "provider.h"

/* Drop a handle that could not be wrapped, and keep the errno of that. */
static void destroy(struct ibv_context *context, uint16_t object,
		    uint16_t method, uint16_t attr, uint32_t handle)
{
	union uverbs_req req;
	int err = errno;

	if (share_begin(&req, context, object, method)) {
		uverbs_req_handle(&req, attr, handle);
		uverbs_req_call(&req, context->cmd_fd);
	}
	errno = err;
}

static struct ibv_pd *make_pd(const struct share_provider *provider,
			      struct ibv_context *context,
			      union uverbs_req *req, uint16_t handle_id)
{
	struct ib_uverbs_attr *handle = uverbs_req_new(req, handle_id);
	struct ibv_pd *pd;

	if (uverbs_req_call(req, context->cmd_fd))
		return NULL;
	pd = provider->wrap_pd(context, handle->data);
	if (!pd)
		destroy(context, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY,
			UVERBS_ATTR_DESTROY_PD_HANDLE, handle->data);
	return pd;
}

static struct ibv_mr *make_mr(const struct share_provider *provider,
			      struct ibv_pd *pd, union uverbs_req *req,
			      uint16_t handle_id, uint16_t info_id,
			      struct rdma_share_mr_info *info)
{
	struct ib_uverbs_attr *handle = uverbs_req_new(req, handle_id);
	struct ib_uverbs_share_mr_info resp = {};
	struct ibv_mr *mr;

	uverbs_req_out(req, info_id, &resp, sizeof(resp));
	if (uverbs_req_call(req, pd->context->cmd_fd))
		return NULL;
	mr = provider->wrap_mr(pd, handle->data);
	if (!mr) {
		destroy(pd->context, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY,
			UVERBS_ATTR_DESTROY_MR_HANDLE, handle->data);
		return NULL;
	}

	mr->addr = (void *)(uintptr_t)resp.iova;
	mr->length = resp.length < SIZE_MAX ? resp.length : SIZE_MAX;
	mr->lkey = resp.lkey;
	mr->rkey = resp.rkey;
	if (info) {
		info->iova = resp.iova;
		info->length = resp.length;
		info->access = resp.access;
	}
	return mr;
}

static struct ib_uverbs_share_range
range_to_abi(const struct rdma_share_range *range)
{
	return (struct ib_uverbs_share_range){
		.offset = range->offset,
		.length = range->length,
		.access = range->access,
	};
}

int rdma_share_query(struct ibv_context *context, uint64_t *caps)
{
	union uverbs_req req;

	if (!share_begin(&req, context, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_SHARE))
		return -1;
	uverbs_req_out(&req, UVERBS_ATTR_QUERY_SHARE_RESP_CAPS, caps, sizeof(*caps));
	return uverbs_req_call(&req, context->cmd_fd);
}

/* For the methods that may reach the driver's alloc_pd. */
static struct ibv_pd *alloc_pd(const struct share_provider *provider,
			       struct ibv_context *context,
			       union uverbs_req *req, uint16_t handle_id)
{
	uint64_t resp;

	/* The driver needs room to answer; its provider asks again later. */
	assert(provider->alloc_pd_resp_len <= sizeof(resp));
	if (provider->alloc_pd_resp_len)
		uverbs_req_out(req, UVERBS_ATTR_UHW_OUT, &resp,
			       provider->alloc_pd_resp_len);
	return make_pd(provider, context, req, handle_id);
}

struct ibv_pd *rdma_share_alloc_pd(struct ibv_context *context)
{
	const struct share_provider *provider;
	union uverbs_req req;

	provider = share_begin(&req, context, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_ALLOC_SHAREABLE);
	if (!provider)
		return NULL;
	return alloc_pd(provider, context, &req, UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE);
}

struct ibv_pd *rdma_share_open_pd(struct ibv_context *context, int fd, unsigned int flags)
{
	const struct share_provider *provider;
	union uverbs_req req;

	provider = share_begin(&req, context, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_OPEN);
	if (!provider)
		return NULL;
	uverbs_req_fd(&req, UVERBS_ATTR_PD_OPEN_FD, fd);
	if (flags)
		uverbs_req_in(&req, UVERBS_ATTR_PD_OPEN_FLAGS, &flags, sizeof(flags));
	return alloc_pd(provider, context, &req, UVERBS_ATTR_PD_OPEN_HANDLE);
}

/* @cmd_fd is @context's, or that of another context on the same device. */
static int export_pd(struct ibv_context *context, int cmd_fd, uint32_t handle)
{
	union uverbs_req req;
	int32_t fd = -1;

	if (!share_begin(&req, context, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_EXPORT))
		return -1;
	uverbs_req_handle(&req, UVERBS_ATTR_PD_EXPORT_HANDLE, handle);
	uverbs_req_out(&req, UVERBS_ATTR_PD_EXPORT_RESP_FD, &fd, sizeof(fd));
	return uverbs_req_call(&req, cmd_fd) ? -1 : fd;
}

static int export_mr(struct ibv_context *context, int cmd_fd, uint32_t handle,
		     const struct ib_uverbs_share_range *grant, uint64_t tag)
{
	union uverbs_req req;
	int32_t fd = -1;

	if (!share_begin(&req, context, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_EXPORT))
		return -1;
	uverbs_req_handle(&req, UVERBS_ATTR_MR_EXPORT_HANDLE, handle);
	uverbs_req_out(&req, UVERBS_ATTR_MR_EXPORT_RESP_FD, &fd, sizeof(fd));
	if (grant)
		uverbs_req_in(&req, UVERBS_ATTR_MR_EXPORT_GRANT, grant,
			      sizeof(*grant));
	if (tag)
		uverbs_req_in(&req, UVERBS_ATTR_MR_EXPORT_TAG, &tag, sizeof(tag));
	return uverbs_req_call(&req, cmd_fd) ? -1 : fd;
}

int rdma_share_export_pd(struct ibv_pd *pd)
{
	return export_pd(pd->context, pd->context->cmd_fd, pd->handle);
}

int rdma_share_export_mr(struct ibv_mr *mr)
{
	return export_mr(mr->context, mr->context->cmd_fd, share_mr_handle(mr), NULL, 0);
}

int rdma_share_grant_mr(struct ibv_mr *mr, const struct rdma_share_range *grant)
{
	return rdma_share_grant_mr_tag(mr, grant, 0);
}

int rdma_share_grant_mr_tag(struct ibv_mr *mr,
			    const struct rdma_share_range *grant, uint64_t tag)
{
	struct ib_uverbs_share_range abi;

	/* A missing grant must not turn into an unlimited one. */
	if (!grant) {
		errno = EINVAL;
		return -1;
	}
	abi = range_to_abi(grant);
	return export_mr(mr->context, mr->context->cmd_fd, share_mr_handle(mr), &abi, tag);
}

/* @match is NULL if @req names the grant. */
static int revoke_grants(struct ibv_context *context, union uverbs_req *req,
			 const struct ib_uverbs_share_match *match)
{
	uint32_t count;

	if (match)
		uverbs_req_in(req, UVERBS_ATTR_MR_REVOKE_MATCH, match,
			      sizeof(*match));
	uverbs_req_out(req, UVERBS_ATTR_MR_REVOKE_RESP_COUNT, &count,
		       sizeof(count));
	return uverbs_req_call(req, context->cmd_fd) ?: (int)count;
}

int rdma_share_revoke_fd(struct ibv_mr *mr, int fd)
{
	union uverbs_req req;

	if (!share_begin(&req, mr->context, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_REVOKE))
		return -1;
	uverbs_req_handle(&req, UVERBS_ATTR_MR_REVOKE_HANDLE, share_mr_handle(mr));
	uverbs_req_fd(&req, UVERBS_ATTR_MR_REVOKE_FD, fd);
	return revoke_grants(mr->context, &req, NULL);
}

int rdma_share_revoke_tag(struct ibv_mr *mr, uint64_t tag, uint64_t mask)
{
	const struct ib_uverbs_share_match match = { tag, mask };
	union uverbs_req req;

	if (!share_begin(&req, mr->context, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_REVOKE))
		return -1;
	uverbs_req_handle(&req, UVERBS_ATTR_MR_REVOKE_HANDLE, share_mr_handle(mr));
	return revoke_grants(mr->context, &req, &match);
}

int rdma_share_revoke_id(struct ibv_context *context, uint32_t mrn,
			 uint64_t tag, uint64_t mask)
{
	const struct ib_uverbs_share_match match = { tag, mask };
	union uverbs_req req;

	if (!share_begin(&req, context, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_REVOKE))
		return -1;
	uverbs_req_in(&req, UVERBS_ATTR_MR_REVOKE_MR_ID, &mrn, sizeof(mrn));
	return revoke_grants(context, &req, &match);
}

struct ibv_pd *rdma_share_import_pd(struct ibv_context *context, int fd)
{
	const struct share_provider *provider;
	union uverbs_req req;

	provider = share_begin(&req, context, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_IMPORT);
	if (!provider)
		return NULL;
	uverbs_req_fd(&req, UVERBS_ATTR_PD_IMPORT_FD, fd);
	return make_pd(provider, context, &req, UVERBS_ATTR_PD_IMPORT_HANDLE);
}

struct ibv_mr *rdma_share_import_mr(struct ibv_pd *pd, int fd,
				    struct rdma_share_mr_info *info)
{
	const struct share_provider *provider;
	union uverbs_req req;

	provider = share_begin(&req, pd->context, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_IMPORT);
	if (!provider)
		return NULL;
	uverbs_req_fd(&req, UVERBS_ATTR_MR_IMPORT_FD, fd);
	uverbs_req_handle(&req, UVERBS_ATTR_MR_IMPORT_PD_HANDLE, pd->handle);
	return make_mr(provider, pd, &req, UVERBS_ATTR_MR_IMPORT_HANDLE,
		       UVERBS_ATTR_MR_IMPORT_RESP_INFO, info);
}

static struct ibv_mr *view(struct ibv_pd *pd, int fd,
			   const struct rdma_share_range *range,
			   const uint64_t *iova, const uint64_t *address,
			   struct rdma_share_mr_info *info)
{
	const struct share_provider *provider;
	struct ib_uverbs_share_range abi;
	union uverbs_req req;

	provider = share_begin(&req, pd->context, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_VIEW);
	if (!provider)
		return NULL;
	uverbs_req_fd(&req, UVERBS_ATTR_MR_VIEW_FD, fd);
	uverbs_req_handle(&req, UVERBS_ATTR_MR_VIEW_PD_HANDLE, pd->handle);
	if (range) {
		abi = range_to_abi(range);
		uverbs_req_in(&req, UVERBS_ATTR_MR_VIEW_RANGE, &abi,
			      sizeof(abi));
	}
	if (iova)
		uverbs_req_in(&req, UVERBS_ATTR_MR_VIEW_IOVA, iova,
			      sizeof(*iova));
	if (address)
		uverbs_req_in(&req, UVERBS_ATTR_MR_VIEW_ADDRESS, address,
			      sizeof(*address));
	return make_mr(provider, pd, &req, UVERBS_ATTR_MR_VIEW_HANDLE,
		       UVERBS_ATTR_MR_VIEW_RESP_INFO, info);
}

struct ibv_mr *rdma_share_view_mr(struct ibv_pd *pd, int fd,
				  const struct rdma_share_range *range,
				  const uint64_t *iova,
				  struct rdma_share_mr_info *info)
{
	return view(pd, fd, range, iova, NULL, info);
}

struct ibv_mr *rdma_share_view_mapping(struct ibv_pd *pd, int fd,
				       const struct rdma_share_range *range,
				       const void *addr)
{
	uint64_t address = (uintptr_t)addr;

	return view(pd, fd, range, &address, &address, NULL);
}

/*
 * Name the cause of a failed export from @cmd_fd. A file that is no context
 * answers ENOTTY, and a context of another driver EINVAL.
 */
static void *bad_source(struct ibv_context *context, int cmd_fd)
{
	struct stat ours, theirs;

	if (errno == ENOTTY)
		errno = EBADF;
	else if (errno == EINVAL && !fstat(context->cmd_fd, &ours) &&
		 !fstat(cmd_fd, &theirs) && ours.st_rdev != theirs.st_rdev)
		errno = EXDEV;
	return NULL;
}

struct ibv_pd *rdma_share_import_pd_handle(struct ibv_context *context,
					   int cmd_fd, uint32_t handle)
{
	int fd = export_pd(context, cmd_fd, handle);
	struct ibv_pd *pd;

	if (fd < 0)
		return bad_source(context, cmd_fd);
	pd = rdma_share_import_pd(context, fd);
	close(fd);
	return pd;
}

struct ibv_mr *rdma_share_import_mr_handle(struct ibv_pd *pd, int cmd_fd,
					   uint32_t handle,
					   struct rdma_share_mr_info *info)
{
	int fd = export_mr(pd->context, cmd_fd, handle, NULL, 0);
	struct ibv_mr *mr;

	if (fd < 0)
		return bad_source(pd->context, cmd_fd);
	mr = rdma_share_import_mr(pd, fd, info);
	close(fd);
	return mr;
}
