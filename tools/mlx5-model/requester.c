// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The send queue. A message is checked whole, and then moves whole. */
#include "qp.h"

#define MAX_SEGMENTS 64
#define MAX_MESSAGE BIT(30)
#define RETRY_FOR_EVER 7
#define RNR_DELAY_MS 10

/* A copy of a work request, which may wrap around the end of the ring */
struct request {
	union {
		struct mlx5_wqe_ctrl_seg control;
		char bytes[MAX_SEGMENTS * OCTOWORD];
	};
	char *next, *end;
	uint8_t opcode;
	uint16_t blocks;
	struct mlx5_cqe64 cqe;
};

static void fetch(const struct qp *qp, struct request *request)
{
	unsigned int block = 0, segments;

	do {
		uint64_t index = (qp->sent + block) % BIT(QP(qp, log_sq_size));

		memcpy(request->bytes + block * MLX5_SEND_WQE_BB,
		       buffer_at(&qp->queue.buffer, qp->sq_offset + index * MLX5_SEND_WQE_BB,
				 MLX5_SEND_WQE_BB), MLX5_SEND_WQE_BB);
		segments = MAX(be32toh(request->control.qpn_ds) % MAX_SEGMENTS, 1);
	} while (++block * MLX5_SEND_WQE_BB < segments * OCTOWORD);

	request->blocks = block;
	request->opcode = be32toh(request->control.opmod_idx_opcode);
	request->next = request->bytes + sizeof(request->control);
	request->end = request->bytes + segments * OCTOWORD;
}

static void *take(struct request *request, size_t size)
{
	request->next += size;
	return request->next - size;
}

/* With no @actor, count the bytes and leave their keys unchecked. */
static bool map_data(struct span *span, const struct actor *actor, enum right right,
		     const struct request *request)
{
	for (char *next = request->next; next < request->end;) {
		struct mlx5_wqe_data_seg *segment = (void *)next;
		uint32_t length = be32toh(segment->byte_count) & ~MLX5_INLINE_SEG;

		if (be32toh(segment->byte_count) & MLX5_INLINE_SEG) {
			next += sizeof(segment->byte_count);
			if (right != LOCAL_READ || length > request->end - next)
				return false;
			span_add(span, next, length);
			next += roundup(sizeof(uint32_t) + length, OCTOWORD) - sizeof(uint32_t);
			continue;
		}
		if (!actor)
			span->length += length;
		else if (!translate(span, actor, right, be32toh(segment->lkey),
				    be64toh(segment->addr), length))
			return false;
		next += sizeof(*segment);
	}
	return true;
}

static bool is_signaled(const struct request *request)
{
	return request->control.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE;
}

/* A short answer can go in the completion, for libmlx5 to copy to the "address". */
static bool map_answer(struct span *span, const struct qp *qp, struct request *request)
{
	scoped_span counted = {};

	if (!map_data(&counted, NULL, LOCAL_WRITE, request))
		return false;
	if (!QP(qp, cs_req) || !is_signaled(request) || !cq_can_scatter(qp->send_cq) ||
	    counted.length > SCATTER_BYTES)
		return map_data(span, &qp->actor, LOCAL_WRITE, request);
	request->cqe.op_own = MLX5_INLINE_SCATTER_32;
	span_add(span, &request->cqe, counted.length);
	return true;
}

static int deliver(const struct qp *qp, const struct message *message)
{
	uint32_t qpn = message->av ? be32toh(message->av->dqp_dct) & 0xffffff : QP(qp, remote_qpn);
	struct qp *peer = object_find(KIND_QP, qpn);
	int result = MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR;

	/* A peer that has gone will not be back, so there is no use in waiting. */
	if (peer && QP(peer, st) == QP(qp, st))
		result = responder_accept(peer, message);
	return QP(qp, st) == MLX5_QPC_ST_RC ? result : 0;
}

static int execute(struct qp *qp, struct request *request)
{
	bool reliable = QP(qp, st) == MLX5_QPC_ST_RC, fetches = false;
	bool datagram = QP(qp, st) == MLX5_QPC_ST_UD || QP(qp, st) == MLX5_QPC_ST_QP1;
	scoped_span bytes = {};
	struct message message = {
		.from = qp,
		.opcode = request->opcode,
		.solicited = request->control.fm_ce_se & MLX5_WQE_CTRL_SOLICITED,
		.immediate = request->control.imm,
		.bytes = &bytes,
	};

	switch (request->opcode) {
	case MLX5_OPCODE_NOP:
		return 0;
	case MLX5_OPCODE_UMR:
		if (control.umr_limit && control.umrs >= control.umr_limit)
			return NOT_READY;
		return umr_execute(&qp->actor, be32toh(request->control.imm), request->next,
				   request->end - request->next) ?
		       0 : MLX5_CQE_SYNDROME_MW_BIND_ERR;
	case MLX5_OPCODE_SEND:
	case MLX5_OPCODE_SEND_IMM:
	case MLX5_OPCODE_SEND_INVAL:
		if (datagram)
			message.av = take(request, sizeof(*message.av));
		break;
	case MLX5_OPCODE_RDMA_READ:
		fetches = true;
		__attribute__((fallthrough));
	case MLX5_OPCODE_RDMA_WRITE:
	case MLX5_OPCODE_RDMA_WRITE_IMM:
		message.remote = take(request, sizeof(*message.remote));
		break;
	case MLX5_OPCODE_ATOMIC_CS:
	case MLX5_OPCODE_ATOMIC_FA:
		fetches = true;
		message.remote = take(request, sizeof(*message.remote));
		message.atomic = take(request, sizeof(*message.atomic));
		break;
	default:
		return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
	}
	if (request->next > request->end || QP(qp, st) == MLX5_QPC_ST_XRC ||
	    (fetches && !reliable) || (message.remote && datagram))
		return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;

	if (fetches ? !map_answer(&bytes, qp, request) :
		      !map_data(&bytes, &qp->actor, LOCAL_READ, request))
		return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
	if (bytes.length > MAX_MESSAGE || (message.atomic && bytes.length != sizeof(uint64_t)))
		return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
	request->cqe.byte_cnt = htobe32(bytes.length);
	return deliver(qp, &message);
}

/* The syndrome of a request that has waited for too long, or 0 */
static int given_up(struct qp *qp, int reason)
{
	uint64_t timeout = QP(qp, primary_address_path.ack_timeout), waited;

	qp->waiting_since = qp->waiting_since ?: now_ms();
	waited = now_ms() - qp->waiting_since;
	if (reason == NO_RECEIVE)
		return QP(qp, rnr_retry) != RETRY_FOR_EVER &&
		       waited >= QP(qp, rnr_retry) * RNR_DELAY_MS ?
		       MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR : 0;
	/* The unit is 4.096 microseconds. */
	return timeout && waited * 1000000 >= (QP(qp, retry_count) + 1) * (4096ULL << timeout) ?
	       MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR : 0;
}

static void complete(struct qp *qp, struct request *request, int syndrome)
{
	struct mlx5_cqe64 *cqe = &request->cqe;

	if (syndrome) {
		*cqe = (struct mlx5_cqe64){ .op_own = MLX5_CQE_REQ_ERR << 4 };
		((struct mlx5_err_cqe *)cqe)->syndrome = syndrome;
		qp_fail(qp);
	}
	cqe->srqn_uidx = htobe32(QP(qp, user_index));
	cqe->sop_drop_qpn = htobe32((uint32_t)request->opcode << 24 | qp->actor.qpn);
	cqe->wqe_counter = htobe16(qp->sent);
	if (syndrome || is_signaled(request))
		cq_post(qp->send_cq, cqe, syndrome);
}

void requester_run(struct qp *qp)
{
	while ((int16_t)(qp->posted - qp->sent) > 0 ||
	       (uint16_t)(qp->posted - qp->sent) == BIT(QP(qp, log_sq_size))) {
		int result = MLX5_CQE_SYNDROME_WR_FLUSH_ERR;
		struct request request = {};

		if (QP(qp, state) != MLX5_QPC_STATE_RTS && QP(qp, state) != MLX5_QPC_STATE_ERR)
			return;
		fetch(qp, &request);
		if (QP(qp, state) == MLX5_QPC_STATE_RTS)
			result = execute(qp, &request);
		if (result < 0) {
			result = given_up(qp, result);
			if (!result)
				return;
		}
		qp->waiting_since = 0;
		complete(qp, &request, result);
		qp->sent += request.blocks;
	}
}
