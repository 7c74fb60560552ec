// SPDX-License-Identifier: GPL-2.0
#include <poll.h>

#include "raw_handover.h"

int raw_export_cq(const struct raw *ctx, uint32_t cq)
{
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_EXPORT);
	raw_req_handle(&req, UVERBS_ATTR_CQ_EXPORT_HANDLE, cq);
	return raw_call_for_fd(ctx, &req, UVERBS_ATTR_CQ_EXPORT_RESP_FD);
}

int raw_export_qp(const struct raw *ctx, uint32_t qp)
{
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_QP, UVERBS_METHOD_QP_EXPORT);
	raw_req_handle(&req, UVERBS_ATTR_QP_EXPORT_HANDLE, qp);
	return raw_call_for_fd(ctx, &req, UVERBS_ATTR_QP_EXPORT_RESP_FD);
}

int raw_adopt_cq(const struct raw *ctx, uint32_t blank, int fd)
{
	union raw_req req;

	raw_req_init(&req, ctx, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_ADOPT);
	raw_req_handle(&req, UVERBS_ATTR_CQ_ADOPT_HANDLE, blank);
	raw_req_handle(&req, UVERBS_ATTR_CQ_ADOPT_FD, fd);
	return raw_call(ctx, &req);
}

int raw_adopt_qp(const struct raw *ctx, uint32_t blank, int fd)
{
	union raw_req req;
	uint32_t qpn;

	raw_req_init(&req, ctx, UVERBS_OBJECT_QP, UVERBS_METHOD_QP_ADOPT);
	raw_req_handle(&req, UVERBS_ATTR_QP_ADOPT_HANDLE, blank);
	raw_req_handle(&req, UVERBS_ATTR_QP_ADOPT_FD, fd);
	raw_req_out(&req, UVERBS_ATTR_QP_ADOPT_RESP_QP_NUM, &qpn, sizeof(qpn));
	return raw_call(ctx, &req) ?: (int)qpn;
}

bool raw_is_parked(int fd)
{
	struct pollfd pfd = { .fd = fd, .events = POLLIN };

	return poll(&pfd, 1, 0) == 1 && pfd.revents == POLLIN;
}

int raw_create_sized_cq(const struct raw *ctx, uint32_t size)
{
	struct ib_uverbs_create_cq in = { .cqe = size, .comp_channel = -1 };
	struct ib_uverbs_create_cq_resp out;

	return raw_write(ctx, IB_USER_VERBS_CMD_CREATE_CQ, &in, sizeof(in), &out, sizeof(out)) ?:
	       (int)out.cq_handle;
}

int raw_create_sized_qp(const struct raw *ctx, uint32_t pd, uint32_t send_cq, uint32_t recv_cq,
			uint32_t size, uint32_t *qpn)
{
	struct ib_uverbs_create_qp_resp out;
	struct ib_uverbs_create_qp in = {
		.pd_handle = pd,
		.send_cq_handle = send_cq,
		.recv_cq_handle = recv_cq,
		.max_send_wr = size,
		.max_recv_wr = size,
		.max_send_sge = 1,
		.max_recv_sge = 1,
		.qp_type = IB_UVERBS_QPT_RC,
	};
	int ret = raw_write(ctx, IB_USER_VERBS_CMD_CREATE_QP, &in, sizeof(in), &out, sizeof(out));

	if (!ret && qpn)
		*qpn = out.qpn;
	return ret ?: (int)out.qp_handle;
}

int raw_destroy_cq(const struct raw *ctx, uint32_t cq)
{
	struct ib_uverbs_destroy_cq in = { .cq_handle = cq };
	struct ib_uverbs_destroy_cq_resp out;

	return raw_write(ctx, IB_USER_VERBS_CMD_DESTROY_CQ, &in, sizeof(in), &out, sizeof(out));
}
