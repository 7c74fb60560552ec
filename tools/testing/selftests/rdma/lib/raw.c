// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>
#include <rdma/siw-abi.h>

#include "raw.h"

#define DRIVER_ROOM 128
#define COMMAND_ROOM 256

int raw_write(const struct raw *ctx, uint32_t cmd, const void *in, size_t in_size,
	      void *out, size_t out_size)
{
	uint64_t response[(COMMAND_ROOM + DRIVER_ROOM) / sizeof(uint64_t)] = {};
	struct {
		struct ib_uverbs_cmd_hdr hdr;
		uint64_t in[COMMAND_ROOM / sizeof(uint64_t)];
	} msg = { .hdr = { .command = cmd, .in_words = (sizeof(msg.hdr) + in_size) / 4 } };

	assert(in_size <= COMMAND_ROOM && out_size <= COMMAND_ROOM);
	memcpy(msg.in, in, in_size);
	if (out) {
		msg.in[0] = (uintptr_t)response;
		msg.hdr.out_words = (out_size + DRIVER_ROOM) / 4;
	}
	if (write(ctx->fd, &msg, sizeof(msg.hdr) + in_size) < 0)
		return -errno;
	if (out)
		memcpy(out, response, out_size);
	return 0;
}

static int call(const struct raw *ctx, union uverbs_req *req)
{
	return uverbs_req_call(req, ctx->fd) ? -errno : 0;
}

static int call_for_handle(const struct raw *ctx, union uverbs_req *req, uint16_t id)
{
	struct ib_uverbs_attr *handle = uverbs_req_new(req, id);

	return call(ctx, req) ?: (int)handle->data;
}

static int call_for_fd(const struct raw *ctx, union uverbs_req *req, uint16_t id)
{
	int32_t fd = -1;

	uverbs_req_out(req, id, &fd, sizeof(fd));
	return call(ctx, req) ?: fd;
}

int raw_open(struct raw *ctx, const char *cdev, uint32_t driver_id)
{
	char path[PATH_MAX], out[DRIVER_ROOM];
	union uverbs_req req;
	int ret;

	snprintf(path, sizeof(path), "/dev/infiniband/%s", cdev);
	*ctx = (struct raw){ open(path, O_RDWR | O_CLOEXEC), driver_id };
	if (ctx->fd < 0)
		return -errno;
	uverbs_req_init(&req, driver_id, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT);
	uverbs_req_out(&req, UVERBS_ATTR_UHW_OUT, out, sizeof(out));
	ret = call(ctx, &req);
	if (ret)
		close(ctx->fd);
	return ret;
}

int raw_reg_mr(const struct raw *ctx, uint32_t pd, void *addr, uint64_t length,
	       uint64_t iova, uint32_t access, struct ib_uverbs_reg_mr_resp *resp)
{
	struct ib_uverbs_reg_mr in = {
		.start = (uintptr_t)addr,
		.length = length,
		.hca_va = iova,
		.pd_handle = pd,
		.access_flags = access,
	};
	char with_siw[sizeof(in) + sizeof(struct siw_ureq_reg_mr)] = {};
	struct ib_uverbs_reg_mr_resp unused;

	resp = resp ?: &unused;
	memcpy(with_siw, &in, sizeof(in));
	return raw_write(ctx, IB_USER_VERBS_CMD_REG_MR, with_siw,
			 ctx->driver_id == RDMA_DRIVER_SIW ? sizeof(with_siw) : sizeof(in),
			 resp, sizeof(*resp)) ?: (int)resp->mr_handle;
}

int raw_reg_mr_by_ioctl(const struct raw *ctx, uint32_t pd, void *addr, uint64_t length,
			uint64_t iova, uint32_t access)
{
	/* UVERBS_METHOD_REG_MR and its attributes, which older headers lack. */
	enum { METHOD = 5 };
	enum { HANDLE, PD, IOVA = 3, ADDR, LENGTH, ACCESS, LKEY = 9, RKEY };
	struct siw_ureq_reg_mr siw_in = {};
	struct siw_uresp_reg_mr siw_out;
	uint64_t start = (uintptr_t)addr;
	union uverbs_req req;
	uint32_t lkey, rkey;

	uverbs_req_init(&req, ctx->driver_id, UVERBS_OBJECT_MR, METHOD);
	uverbs_req_handle(&req, PD, pd);
	uverbs_req_in(&req, IOVA, &iova, sizeof(iova));
	uverbs_req_in(&req, ADDR, &start, sizeof(start));
	uverbs_req_in(&req, LENGTH, &length, sizeof(length));
	uverbs_req_in(&req, ACCESS, &access, sizeof(access));
	uverbs_req_out(&req, LKEY, &lkey, sizeof(lkey));
	uverbs_req_out(&req, RKEY, &rkey, sizeof(rkey));
	if (ctx->driver_id == RDMA_DRIVER_SIW) {
		uverbs_req_in(&req, UVERBS_ATTR_UHW_IN, &siw_in, sizeof(siw_in));
		uverbs_req_out(&req, UVERBS_ATTR_UHW_OUT, &siw_out, sizeof(siw_out));
	}
	return call_for_handle(ctx, &req, HANDLE);
}

int raw_alloc_shareable_pd(const struct raw *ctx)
{
	char out[DRIVER_ROOM];
	union uverbs_req req;

	uverbs_req_init(&req, ctx->driver_id, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_ALLOC_SHAREABLE);
	uverbs_req_out(&req, UVERBS_ATTR_UHW_OUT, out, sizeof(out));
	return call_for_handle(ctx, &req, UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE);
}

int raw_export_pd(const struct raw *ctx, uint32_t pd)
{
	union uverbs_req req;

	uverbs_req_init(&req, ctx->driver_id, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_EXPORT);
	uverbs_req_handle(&req, UVERBS_ATTR_PD_EXPORT_HANDLE, pd);
	return call_for_fd(ctx, &req, UVERBS_ATTR_PD_EXPORT_RESP_FD);
}

int raw_import_pd(const struct raw *ctx, int fd)
{
	union uverbs_req req;

	uverbs_req_init(&req, ctx->driver_id, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_IMPORT);
	uverbs_req_fd(&req, UVERBS_ATTR_PD_IMPORT_FD, fd);
	return call_for_handle(ctx, &req, UVERBS_ATTR_PD_IMPORT_HANDLE);
}

int raw_export_mr(const struct raw *ctx, uint32_t mr, const struct ib_uverbs_share_range *grant)
{
	union uverbs_req req;

	uverbs_req_init(&req, ctx->driver_id, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_EXPORT);
	uverbs_req_handle(&req, UVERBS_ATTR_MR_EXPORT_HANDLE, mr);
	if (grant)
		uverbs_req_in(&req, UVERBS_ATTR_MR_EXPORT_GRANT, grant, sizeof(*grant));
	return call_for_fd(ctx, &req, UVERBS_ATTR_MR_EXPORT_RESP_FD);
}

int raw_import_mr(const struct raw *ctx, int fd, uint32_t pd,
		  struct ib_uverbs_share_mr_info *info)
{
	struct ib_uverbs_share_mr_info unused;
	union uverbs_req req;

	uverbs_req_init(&req, ctx->driver_id, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_IMPORT);
	uverbs_req_fd(&req, UVERBS_ATTR_MR_IMPORT_FD, fd);
	uverbs_req_handle(&req, UVERBS_ATTR_MR_IMPORT_PD_HANDLE, pd);
	uverbs_req_out(&req, UVERBS_ATTR_MR_IMPORT_RESP_INFO, info ?: &unused, sizeof(*info));
	return call_for_handle(ctx, &req, UVERBS_ATTR_MR_IMPORT_HANDLE);
}

int raw_view_mr(const struct raw *ctx, int fd, uint32_t pd,
		const struct ib_uverbs_share_range *range, const uint64_t *iova,
		struct ib_uverbs_share_mr_info *info)
{
	struct ib_uverbs_share_mr_info unused;
	union uverbs_req req;

	uverbs_req_init(&req, ctx->driver_id, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_VIEW);
	uverbs_req_fd(&req, UVERBS_ATTR_MR_VIEW_FD, fd);
	uverbs_req_handle(&req, UVERBS_ATTR_MR_VIEW_PD_HANDLE, pd);
	uverbs_req_out(&req, UVERBS_ATTR_MR_VIEW_RESP_INFO, info ?: &unused, sizeof(*info));
	if (range)
		uverbs_req_in(&req, UVERBS_ATTR_MR_VIEW_RANGE, range, sizeof(*range));
	if (iova)
		uverbs_req_in(&req, UVERBS_ATTR_MR_VIEW_IOVA, iova, sizeof(*iova));
	return call_for_handle(ctx, &req, UVERBS_ATTR_MR_VIEW_HANDLE);
}

int raw_alloc_pd(const struct raw *ctx)
{
	struct ib_uverbs_alloc_pd_resp out;
	struct ib_uverbs_alloc_pd in = {};

	return raw_write(ctx, IB_USER_VERBS_CMD_ALLOC_PD, &in, sizeof(in), &out, sizeof(out)) ?:
	       (int)out.pd_handle;
}

int raw_dealloc_pd(const struct raw *ctx, uint32_t pd, enum raw_path path)
{
	union uverbs_req req;

	if (path == RAW_WRITE)
		return raw_write(ctx, IB_USER_VERBS_CMD_DEALLOC_PD, &pd, sizeof(pd), NULL, 0);
	uverbs_req_init(&req, ctx->driver_id, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY);
	uverbs_req_handle(&req, UVERBS_ATTR_DESTROY_PD_HANDLE, pd);
	return call(ctx, &req);
}

int raw_dereg_mr(const struct raw *ctx, uint32_t mr, enum raw_path path)
{
	union uverbs_req req;

	if (path == RAW_WRITE)
		return raw_write(ctx, IB_USER_VERBS_CMD_DEREG_MR, &mr, sizeof(mr), NULL, 0);
	uverbs_req_init(&req, ctx->driver_id, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY);
	uverbs_req_handle(&req, UVERBS_ATTR_DESTROY_MR_HANDLE, mr);
	return call(ctx, &req);
}

int raw_rereg_mr(const struct raw *ctx, uint32_t mr, uint32_t flags, uint32_t pd,
		 uint32_t access)
{
	struct ib_uverbs_rereg_mr_resp out;
	struct ib_uverbs_rereg_mr in = {
		.mr_handle = mr,
		.flags = flags,
		.pd_handle = pd,
		.access_flags = access,
	};

	return raw_write(ctx, IB_USER_VERBS_CMD_REREG_MR, &in, sizeof(in), &out, sizeof(out));
}

int raw_alloc_mw(const struct raw *ctx, uint32_t pd, uint8_t type)
{
	struct ib_uverbs_alloc_mw in = { .pd_handle = pd, .mw_type = type };
	struct ib_uverbs_alloc_mw_resp out;

	return raw_write(ctx, IB_USER_VERBS_CMD_ALLOC_MW, &in, sizeof(in), &out, sizeof(out)) ?:
	       (int)out.mw_handle;
}
