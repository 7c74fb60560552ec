// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The kernel's methods, on the program's own context and without libibverbs. */
#include <errno.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include "shim.h"

static void begin(union uverbs_req *req, const struct call *call, uint16_t object,
		  uint16_t method)
{
	uverbs_req_init(req, call->hdr->driver_id, object, method);
}

static int invoke(union uverbs_req *req, const struct call *call)
{
	return shim_next_ioctl(call->fd, RDMA_VERBS_IOCTL, req);
}

static int create(union uverbs_req *req, const struct call *call, uint16_t attr,
		  uint32_t *handle)
{
	struct ib_uverbs_attr *new = uverbs_req_new(req, attr);

	if (invoke(req, call))
		return -1;
	*handle = new->data;
	return 0;
}

static void destroy(const struct call *call, uint16_t object, uint16_t method, uint16_t attr,
		    uint32_t handle)
{
	union uverbs_req req;
	int err = errno;

	begin(&req, call, object, method);
	uverbs_req_handle(&req, attr, handle);
	invoke(&req, call);
	errno = err;
}

int method_open_pd(const struct call *call, int fd, uint32_t flags, uint32_t *pd)
{
	struct mlx5_ib_alloc_pd_resp resp;
	union uverbs_req req;

	begin(&req, call, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_OPEN);
	uverbs_req_fd(&req, UVERBS_ATTR_PD_OPEN_FD, fd);
	if (flags)
		uverbs_req_in(&req, UVERBS_ATTR_PD_OPEN_FLAGS, &flags, sizeof(flags));
	if (call->hdr->driver_id == RDMA_DRIVER_MLX5)
		uverbs_req_out(&req, UVERBS_ATTR_UHW_OUT, &resp, sizeof(resp));
	return create(&req, call, UVERBS_ATTR_PD_OPEN_HANDLE, pd);
}

int method_import_pd(const struct call *call, int fd, uint32_t flags, uint32_t *pd)
{
	union uverbs_req req;

	begin(&req, call, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_IMPORT);
	uverbs_req_fd(&req, UVERBS_ATTR_PD_IMPORT_FD, fd);
	if (flags)
		uverbs_req_in(&req, UVERBS_ATTR_PD_IMPORT_FLAGS, &flags, sizeof(flags));
	return create(&req, call, UVERBS_ATTR_PD_IMPORT_HANDLE, pd);
}

int method_query_pdn(const struct call *call, uint32_t pd, uint32_t *pdn)
{
	union uverbs_req req;

	begin(&req, call, UVERBS_OBJECT_PD, MLX5_IB_METHOD_PD_QUERY);
	uverbs_req_handle(&req, MLX5_IB_ATTR_QUERY_PD_HANDLE, pd);
	uverbs_req_out(&req, MLX5_IB_ATTR_QUERY_PD_RESP_PDN, pdn, sizeof(*pdn));
	return invoke(&req, call);
}

void method_destroy_pd(const struct call *call, uint32_t pd)
{
	destroy(call, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY, UVERBS_ATTR_DESTROY_PD_HANDLE,
		pd);
}

void method_destroy_mr(const struct call *call, uint32_t mr)
{
	destroy(call, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY, UVERBS_ATTR_DESTROY_MR_HANDLE,
		mr);
}

int method_query_reuse(const struct call *call, uint32_t mr,
		       struct ib_uverbs_share_reuse_info *info)
{
	union uverbs_req req;

	begin(&req, call, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_QUERY_REUSE);
	uverbs_req_handle(&req, UVERBS_ATTR_MR_QUERY_REUSE_HANDLE, mr);
	uverbs_req_out(&req, UVERBS_ATTR_MR_QUERY_REUSE_RESP_INFO, info, sizeof(*info));
	return invoke(&req, call);
}

int method_view(struct request *request, int fd, uint64_t offset)
{
	const struct ib_uverbs_share_range range = {
		.offset = offset,
		.length = request->length,
		.access = request->access,
	};
	struct ib_uverbs_share_mr_info info;
	union uverbs_req req;

	begin(&req, &request->call, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_VIEW);
	uverbs_req_fd(&req, UVERBS_ATTR_MR_VIEW_FD, fd);
	uverbs_req_handle(&req, UVERBS_ATTR_MR_VIEW_PD_HANDLE, request->pd);
	uverbs_req_in(&req, UVERBS_ATTR_MR_VIEW_RANGE, &range, sizeof(range));
	uverbs_req_in(&req, UVERBS_ATTR_MR_VIEW_IOVA, &request->iova, sizeof(request->iova));
	uverbs_req_in(&req, UVERBS_ATTR_MR_VIEW_ADDRESS, &request->address,
		      sizeof(request->address));
	uverbs_req_out(&req, UVERBS_ATTR_MR_VIEW_RESP_INFO, &info, sizeof(info));
	if (create(&req, &request->call, UVERBS_ATTR_MR_VIEW_HANDLE, &request->mr.mr_handle))
		return errno;
	request->mr.lkey = info.lkey;
	request->mr.rkey = info.rkey;
	return 0;
}
