// SPDX-License-Identifier: GPL-2.0
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <rdma/mlx5-abi.h>
#include <rdma/siw-abi.h>

#include "raw.h"

#define COMMAND_ROOM 256
#define MLX5_CQE_SIZE 64
#define MLX5_NO_USER_INDEX 0xffffff

/* mlx5 pins a CQ's ring, and a page for the counters of all queues. Neither gets used. */
static struct {
	alignas(65536) char ring[MLX5_CQE_SIZE * 2];
	char counters[8];
} mlx5_queues;

int raw_write(const struct raw *ctx, uint32_t cmd, const void *in, size_t in_size,
	      void *out, size_t out_size)
{
	uint64_t response[(COMMAND_ROOM + RAW_DRIVER_ROOM) / sizeof(uint64_t)] = {};
	struct {
		struct ib_uverbs_cmd_hdr hdr;
		uint64_t in[COMMAND_ROOM / sizeof(uint64_t)];
	} msg = { .hdr = { .command = cmd, .in_words = (sizeof(msg.hdr) + in_size) / 4 } };

	assert(in_size <= COMMAND_ROOM && out_size <= COMMAND_ROOM);
	memcpy(msg.in, in, in_size);
	if (out) {
		msg.in[0] = (uintptr_t)response;
		msg.hdr.out_words = (out_size + RAW_DRIVER_ROOM) / 4;
	}
	if (write(ctx->fd, &msg, sizeof(msg.hdr) + in_size) < 0)
		return -errno;
	if (out)
		memcpy(out, response, out_size);
	return 0;
}

void raw_req_init(union raw_req *req, const struct raw *ctx, uint16_t object, uint16_t method)
{
	req->hdr = (struct ib_uverbs_ioctl_hdr){
		.length = sizeof(req->hdr),
		.object_id = object,
		.method_id = method,
		.driver_id = ctx->driver_id,
	};
}

struct ib_uverbs_attr *raw_req_attr(union raw_req *req, uint16_t id, uint16_t len, uint64_t data)
{
	struct ib_uverbs_attr *attr = &req->hdr.attrs[req->hdr.num_attrs++];

	req->hdr.length += sizeof(*attr);
	assert(req->hdr.length <= sizeof(*req));
	*attr = (struct ib_uverbs_attr){
		.attr_id = id,
		.len = len,
		.flags = UVERBS_ATTR_F_MANDATORY,
		.data = data,
	};
	return attr;
}

void raw_req_in(union raw_req *req, uint16_t id, const void *buf, uint16_t len)
{
	struct ib_uverbs_attr *attr = raw_req_attr(req, id, len, (uintptr_t)buf);

	if (len <= sizeof(attr->data)) {
		attr->data = 0;
		memcpy(&attr->data, buf, len);
	}
}

int raw_call(const struct raw *ctx, union raw_req *req)
{
	return ioctl(ctx->fd, RDMA_VERBS_IOCTL, &req->hdr) ? -errno : 0;
}

int raw_call_for_handle(const struct raw *ctx, union raw_req *req, uint16_t id)
{
	struct ib_uverbs_attr *handle = raw_req_attr(req, id, 0, 0);

	return raw_call(ctx, req) ?: (int)handle->data;
}

int raw_call_for_fd(const struct raw *ctx, union raw_req *req, uint16_t id)
{
	int32_t fd = -1;

	raw_req_out(req, id, &fd, sizeof(fd));
	return raw_call(ctx, req) ?: fd;
}

bool raw_knows_driver(uint32_t driver_id)
{
	return driver_id == RDMA_DRIVER_RXE || driver_id == RDMA_DRIVER_SIW ||
	       driver_id == RDMA_DRIVER_MLX5;
}

int raw_open(struct raw *ctx, const char *cdev, uint32_t driver_id)
{
	struct mlx5_ib_alloc_ucontext_req_v2 mlx5 = { .total_num_bfregs = 2 };
	char path[PATH_MAX], out[RAW_DRIVER_ROOM];
	union raw_req req;
	int ret;

	snprintf(path, sizeof(path), "/dev/infiniband/%s", cdev);
	*ctx = (struct raw){ open(path, O_RDWR | O_CLOEXEC), driver_id };
	if (ctx->fd < 0)
		return -errno;
	raw_req_init(&req, ctx, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT);
	raw_req_out(&req, UVERBS_ATTR_UHW_OUT, out, sizeof(out));
	if (driver_id == RDMA_DRIVER_MLX5)
		raw_req_in(&req, UVERBS_ATTR_UHW_IN, &mlx5, sizeof(mlx5));
	ret = raw_call(ctx, &req);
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
	union raw_req req;
	uint32_t lkey, rkey;

	raw_req_init(&req, ctx, UVERBS_OBJECT_MR, METHOD);
	raw_req_handle(&req, PD, pd);
	raw_req_in(&req, IOVA, &iova, sizeof(iova));
	raw_req_in(&req, ADDR, &start, sizeof(start));
	raw_req_in(&req, LENGTH, &length, sizeof(length));
	raw_req_in(&req, ACCESS, &access, sizeof(access));
	raw_req_out(&req, LKEY, &lkey, sizeof(lkey));
	raw_req_out(&req, RKEY, &rkey, sizeof(rkey));
	if (ctx->driver_id == RDMA_DRIVER_SIW) {
		raw_req_in(&req, UVERBS_ATTR_UHW_IN, &siw_in, sizeof(siw_in));
		raw_req_out(&req, UVERBS_ATTR_UHW_OUT, &siw_out, sizeof(siw_out));
	}
	return raw_call_for_handle(ctx, &req, HANDLE);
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
	union raw_req req;

	if (path == RAW_WRITE)
		return raw_write(ctx, IB_USER_VERBS_CMD_DEALLOC_PD, &pd, sizeof(pd), NULL, 0);
	raw_req_init(&req, ctx, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY);
	raw_req_handle(&req, UVERBS_ATTR_DESTROY_PD_HANDLE, pd);
	return raw_call(ctx, &req);
}

int raw_dereg_mr(const struct raw *ctx, uint32_t mr, enum raw_path path)
{
	union raw_req req;

	if (path == RAW_WRITE)
		return raw_write(ctx, IB_USER_VERBS_CMD_DEREG_MR, &mr, sizeof(mr), NULL, 0);
	raw_req_init(&req, ctx, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY);
	raw_req_handle(&req, UVERBS_ATTR_DESTROY_MR_HANDLE, mr);
	return raw_call(ctx, &req);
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

/* raw_write() of @in and then, on mlx5 only, of @mlx5 */
static int write_for_queue(const struct raw *ctx, uint32_t cmd, const void *in, size_t in_size,
			   const void *mlx5, size_t mlx5_size, void *out, size_t out_size)
{
	char both[COMMAND_ROOM];

	if (ctx->driver_id != RDMA_DRIVER_MLX5)
		mlx5_size = 0;
	memcpy(both, in, in_size);
	memcpy(both + in_size, mlx5, mlx5_size);
	return raw_write(ctx, cmd, both, in_size + mlx5_size, out, out_size);
}

int raw_create_cq(const struct raw *ctx)
{
	struct ib_uverbs_create_cq in = { .cqe = 1, .comp_channel = -1 };
	struct ib_uverbs_create_cq_resp out;
	struct mlx5_ib_create_cq mlx5 = {
		.buf_addr = (uintptr_t)mlx5_queues.ring,
		.db_addr = (uintptr_t)mlx5_queues.counters,
		.cqe_size = MLX5_CQE_SIZE,
	};

	return write_for_queue(ctx, IB_USER_VERBS_CMD_CREATE_CQ, &in, sizeof(in), &mlx5,
			       sizeof(mlx5), &out, sizeof(out)) ?: (int)out.cq_handle;
}

int raw_create_qp(const struct raw *ctx, uint32_t pd, uint32_t cq)
{
	struct ib_uverbs_create_qp_resp out;
	struct ib_uverbs_create_qp in = {
		.pd_handle = pd,
		.send_cq_handle = cq,
		.recv_cq_handle = cq,
		.max_send_wr = 1,
		.max_send_sge = 1,
		.qp_type = IB_UVERBS_QPT_RC,
	};
	/* With no ring, it pins nothing. */
	struct mlx5_ib_create_qp mlx5 = {
		.db_addr = (uintptr_t)mlx5_queues.counters,
		.uidx = MLX5_NO_USER_INDEX,
	};

	return write_for_queue(ctx, IB_USER_VERBS_CMD_CREATE_QP, &in, sizeof(in), &mlx5,
			       sizeof(mlx5), &out, sizeof(out)) ?: (int)out.qp_handle;
}

int raw_destroy_qp(const struct raw *ctx, uint32_t qp)
{
	struct ib_uverbs_destroy_qp in = { .qp_handle = qp };
	struct ib_uverbs_destroy_qp_resp out;

	return raw_write(ctx, IB_USER_VERBS_CMD_DESTROY_QP, &in, sizeof(in), &out, sizeof(out));
}
