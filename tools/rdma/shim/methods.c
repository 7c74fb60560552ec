// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The kernel's methods, on the program's own context and without libibverbs. */
#include <errno.h>
#include <sys/stat.h>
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

enum outcome method_supported(const struct call *call, uint64_t cap)
{
	union uverbs_req req;
	uint64_t caps;

	begin(&req, call, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_SHARE);
	uverbs_req_out(&req, UVERBS_ATTR_QUERY_SHARE_RESP_CAPS, &caps, sizeof(caps));
	if (invoke(&req, call))
		return errno == EPROTONOSUPPORT ? NO_MAPPED_VIEWS : KERNEL_REFUSED;
	if (caps & cap)
		return SHARED;
	return caps & IB_UVERBS_SHARE_CAP_VIEW ? NO_MAPPED_VIEWS : NO_DRIVER;
}

uint64_t method_device(const struct call *call)
{
	struct stat st;

	return fstat(call->fd, &st) ? 0 : st.st_rdev;
}

int method_alloc_pd(const struct call *call, uint32_t *pd)
{
	struct mlx5_ib_alloc_pd_resp resp;
	union uverbs_req req;

	begin(&req, call, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_ALLOC_SHAREABLE);
	if (call->hdr->driver_id == RDMA_DRIVER_MLX5)
		uverbs_req_out(&req, UVERBS_ATTR_UHW_OUT, &resp, sizeof(resp));
	return create(&req, call, UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE, pd);
}

int method_import_pd(const struct call *call, int fd, uint32_t *pd)
{
	union uverbs_req req;

	begin(&req, call, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_IMPORT);
	uverbs_req_fd(&req, UVERBS_ATTR_PD_IMPORT_FD, fd);
	return create(&req, call, UVERBS_ATTR_PD_IMPORT_HANDLE, pd);
}

int method_export_pd(const struct call *call, uint32_t pd)
{
	union uverbs_req req;
	int32_t fd;

	begin(&req, call, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_EXPORT);
	uverbs_req_handle(&req, UVERBS_ATTR_PD_EXPORT_HANDLE, pd);
	uverbs_req_out(&req, UVERBS_ATTR_PD_EXPORT_RESP_FD, &fd, sizeof(fd));
	return invoke(&req, call) ?: fd;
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

int method_export_memory(const struct call *call, const struct ib_uverbs_reg_mr *cmd)
{
	const uint64_t command = IB_USER_VERBS_CMD_REG_MR;
	struct ib_uverbs_reg_mr_resp resp;
	union uverbs_req req;
	int32_t fd;
	int ret;

	begin(&req, call, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE);
	uverbs_req_in(&req, UVERBS_ATTR_WRITE_CMD, &command, sizeof(command));
	uverbs_req_in(&req, UVERBS_ATTR_CORE_IN, cmd, sizeof(*cmd));
	uverbs_req_out(&req, UVERBS_ATTR_CORE_OUT, &resp, sizeof(resp));
	/* The driver gets what the provider had for it. */
	for (uint16_t id = UVERBS_ATTR_UHW_IN; id <= UVERBS_ATTR_UHW_OUT; id++) {
		const struct ib_uverbs_attr *attr = call_attr(call, id);

		if (attr)
			uverbs_req_attr(&req, id, attr->len, attr->data);
	}
	if (invoke(&req, call))
		return -1;

	begin(&req, call, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_EXPORT);
	uverbs_req_handle(&req, UVERBS_ATTR_MR_EXPORT_HANDLE, resp.mr_handle);
	uverbs_req_out(&req, UVERBS_ATTR_MR_EXPORT_RESP_FD, &fd, sizeof(fd));
	ret = invoke(&req, call);
	method_destroy_mr(call, resp.mr_handle);
	return ret ?: fd;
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
