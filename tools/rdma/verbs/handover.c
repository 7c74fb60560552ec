// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The hand-over methods, as verbs. The provider takes no part: it made the blank
 * and mapped its rings, and the kernel puts the adopted object behind those.
 */
#include <rdma-share/verbs.h>

#include "provider.h"

int rdma_share_export_cq(struct ibv_cq *cq)
{
	union uverbs_req req;
	int32_t fd = -1;

	if (!share_begin(&req, cq->context, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_EXPORT))
		return -1;
	uverbs_req_handle(&req, UVERBS_ATTR_CQ_EXPORT_HANDLE, cq->handle);
	uverbs_req_out(&req, UVERBS_ATTR_CQ_EXPORT_RESP_FD, &fd, sizeof(fd));
	return uverbs_req_call(&req, cq->context->cmd_fd) ?: fd;
}

int rdma_share_export_qp(struct ibv_qp *qp)
{
	union uverbs_req req;
	int32_t fd = -1;

	if (!share_begin(&req, qp->context, UVERBS_OBJECT_QP, UVERBS_METHOD_QP_EXPORT))
		return -1;
	uverbs_req_handle(&req, UVERBS_ATTR_QP_EXPORT_HANDLE, qp->handle);
	uverbs_req_out(&req, UVERBS_ATTR_QP_EXPORT_RESP_FD, &fd, sizeof(fd));
	return uverbs_req_call(&req, qp->context->cmd_fd) ?: fd;
}

int rdma_share_adopt_cq(struct ibv_cq *blank, int fd)
{
	union uverbs_req req;

	if (!share_begin(&req, blank->context, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_ADOPT))
		return -1;
	uverbs_req_handle(&req, UVERBS_ATTR_CQ_ADOPT_HANDLE, blank->handle);
	uverbs_req_fd(&req, UVERBS_ATTR_CQ_ADOPT_FD, fd);
	return uverbs_req_call(&req, blank->context->cmd_fd);
}

int rdma_share_adopt_qp(struct ibv_qp *blank, int fd)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	union uverbs_req req;
	uint32_t qp_num;

	if (!share_begin(&req, blank->context, UVERBS_OBJECT_QP, UVERBS_METHOD_QP_ADOPT))
		return -1;
	uverbs_req_handle(&req, UVERBS_ATTR_QP_ADOPT_HANDLE, blank->handle);
	uverbs_req_fd(&req, UVERBS_ATTR_QP_ADOPT_FD, fd);
	uverbs_req_out(&req, UVERBS_ATTR_QP_ADOPT_RESP_QP_NUM, &qp_num, sizeof(qp_num));
	if (uverbs_req_call(&req, blank->context->cmd_fd))
		return -1;

	/* The QP is the caller's now, even if its device is leaving and cannot answer. */
	blank->qp_num = qp_num;
	blank->state = ibv_query_qp(blank, &attr, IBV_QP_STATE, &init) ? IBV_QPS_UNKNOWN :
									 attr.qp_state;
	return 0;
}
