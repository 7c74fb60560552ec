// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The far end of a message, and the receive queues. */
#include "qp.h"

#define END_OF_LIST 0x100
#define NO_USER_INDEX 0xffffff
#define CQE_HAS_GRH BIT(28)
#define AV_HAS_GRH BIT(30)

/* A posted receive, and the completion that it is going to get */
struct receive {
	const struct mlx5_wqe_data_seg *segments;
	unsigned int count;
	struct actor actor;
	struct mlx5_cqe64 cqe;
};

static bool take_from_srq(struct srq *srq, struct receive *receive)
{
	struct mlx5_wqe_srq_next_seg *link;

	if ((uint16_t)queue_counter(&srq->queue, 0) == srq->consumed)
		return false;
	link = buffer_at(&srq->queue.buffer, (uint64_t)srq->head << srq->log_stride,
			 BIT(srq->log_stride));
	receive->segments = (void *)(link + 1);
	receive->count = BIT(srq->log_stride) / OCTOWORD - 1;
	receive->actor.pd = srq->queue.object.holds[0];
	receive->cqe.wqe_counter = htobe16(srq->head);
	srq->head = be16toh(link->next_wqe_index) % BIT(srq->log_size);
	srq->consumed++;
	return true;
}

static bool take_receive(struct qp *qp, struct receive *receive)
{
	uint64_t stride = OCTOWORD << QP(qp, log_rq_stride);
	uint32_t index = QP(qp, user_index);

	*receive = (struct receive){ .actor = qp->actor };
	if (index == NO_USER_INDEX)
		index = qp->srq ? qp->srq->queue.object.id : 0;
	receive->cqe.srqn_uidx = htobe32(index);
	receive->cqe.sop_drop_qpn = htobe32(qp->actor.qpn);
	if (qp->srq)
		return take_from_srq(qp->srq, receive);

	if (!qp->sq_offset || (uint16_t)queue_counter(&qp->queue, MLX5_RCV_DBR) == qp->received)
		return false;
	receive->segments = buffer_at(&qp->queue.buffer, qp->received * stride % qp->sq_offset,
				      stride);
	receive->count = stride / OCTOWORD;
	receive->cqe.wqe_counter = htobe16(qp->received++);
	return true;
}

void qp_fail(struct qp *qp)
{
	if (QP(qp, state) != MLX5_QPC_STATE_ERR && qp->srq)
		eq_report(EVENT_LAST_SRQ_ENTRY, EVENT_QUEUE_WORD, qp->actor.qpn);
	DEVX_SET(qpc, qp->context, state, MLX5_QPC_STATE_ERR);
}

static void fail_receive(struct qp *qp, struct receive *receive, int syndrome)
{
	receive->cqe.op_own = MLX5_CQE_RESP_ERR << 4;
	((struct mlx5_err_cqe *)&receive->cqe)->syndrome = syndrome;
	cq_post(qp->recv_cq, &receive->cqe, true);
	qp_fail(qp);
}

void responder_flush(struct qp *qp)
{
	struct receive receive;

	while (QP(qp, state) == MLX5_QPC_STATE_ERR && !qp->srq && take_receive(qp, &receive))
		fail_receive(qp, &receive, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
}

static void complete(struct qp *qp, struct receive *receive, const struct message *message,
		     uint8_t opcode, uint32_t length)
{
	struct mlx5_cqe64 *cqe = &receive->cqe;

	/* A message in the completion takes the place of these. */
	if (!cqe->op_own) {
		cqe->slid = htobe16(PORT_LID);
		cqe->flags_rqpn |= htobe32(message->from->actor.qpn);
	}
	if (opcode != MLX5_CQE_RESP_SEND)
		cqe->imm_inval_pkey = message->immediate;
	cqe->byte_cnt = htobe32(length);
	cqe->op_own |= opcode << 4;
	cq_post(qp->recv_cq, cqe, message->solicited);
}

/* Where @length bytes go. A short message can go in the completion, with no key checked. */
static int map_receive(struct span *span, const struct qp *qp, struct receive *receive,
		       uint64_t length)
{
	bool scatter = (QP(qp, cs_res) || control.always_scatter) && length &&
		       length <= SCATTER_BYTES && cq_can_scatter(qp->recv_cq);
	uint64_t left = length;

	for (unsigned int i = 0; left && i < receive->count; i++) {
		const struct mlx5_wqe_data_seg *segment = &receive->segments[i];
		uint64_t step = MIN(left, be32toh(segment->byte_count));

		if (be32toh(segment->lkey) == END_OF_LIST)
			break;
		if (!scatter && !translate(span, &receive->actor, LOCAL_WRITE,
					   be32toh(segment->lkey), be64toh(segment->addr), step))
			return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
		left -= step;
	}
	if (left)
		return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
	if (scatter) {
		receive->cqe.op_own = MLX5_INLINE_SCATTER_32;
		span_add(span, &receive->cqe, length);
	}
	return 0;
}

static int accept_send(struct qp *qp, const struct message *message)
{
	uint8_t opcode = message->opcode == MLX5_OPCODE_SEND ? MLX5_CQE_RESP_SEND :
			 message->opcode == MLX5_OPCODE_SEND_IMM ? MLX5_CQE_RESP_SEND_IMM :
			 MLX5_CQE_RESP_SEND_INV;
	scoped_span from = {}, to = {};
	struct ibv_grh grh = {};
	struct receive receive;
	int syndrome;

	if (!take_receive(qp, &receive))
		return NO_RECEIVE;
	if (message->av) {
		memcpy(&grh.dgid, message->av->rgid, sizeof(grh.dgid));
		grh.sgid = grh.dgid;
		span_add(&from, &grh, sizeof(grh));
		if (be32toh(message->av->grh_gid_fl) & AV_HAS_GRH)
			receive.cqe.flags_rqpn = htobe32(CQE_HAS_GRH);
	}
	for (size_t i = 0; i < message->bytes->count; i++)
		span_add(&from, message->bytes->parts[i].iov_base,
			 message->bytes->parts[i].iov_len);

	syndrome = map_receive(&to, qp, &receive, from.length);
	if (!syndrome && opcode == MLX5_CQE_RESP_SEND_INV &&
	    !umr_invalidate_remotely(&qp->actor, be32toh(message->immediate)))
		syndrome = MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR;
	if (syndrome) {
		fail_receive(qp, &receive, syndrome);
		return syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR ?
		       MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR : MLX5_CQE_SYNDROME_REMOTE_OP_ERR;
	}
	span_copy(&to, &from);
	complete(qp, &receive, message, opcode, from.length);
	return 0;
}

/* An unreliable QP only drops the message. */
static int refuse(struct qp *qp, enum event event)
{
	if (QP(qp, st) == MLX5_QPC_ST_RC) {
		eq_report(event, EVENT_QUEUE_WORD, qp->actor.qpn);
		qp_fail(qp);
	}
	return event == EVENT_QP_ACCESS_ERROR ? MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR :
						MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR;
}

static void do_atomic(const struct span *target, const struct message *message)
{
	uint64_t operand = be64toh(message->atomic->swap_add), old, new;

	span_copy(SPAN(&old, sizeof(old)), target);
	if (message->opcode == MLX5_OPCODE_ATOMIC_FA)
		new = old + operand;
	else
		new = old == be64toh(message->atomic->compare) ? operand : old;
	span_copy(target, SPAN(&new, sizeof(new)));
	span_copy(message->bytes, SPAN(&old, sizeof(old)));
}

static int accept_rdma(struct qp *qp, const struct message *message)
{
	enum right right = message->atomic ? REMOTE_ATOMIC :
			   message->opcode == MLX5_OPCODE_RDMA_READ ? REMOTE_READ : REMOTE_WRITE;
	bool enabled = right == REMOTE_ATOMIC ? QP(qp, rae) :
		       right == REMOTE_READ ? QP(qp, rre) : QP(qp, rwe);
	bool immediate = message->opcode == MLX5_OPCODE_RDMA_WRITE_IMM;
	uint64_t address = be64toh(message->remote->raddr);
	scoped_span target = {};
	struct receive receive;

	if (!enabled || (message->atomic && address % sizeof(uint64_t)))
		return refuse(qp, EVENT_QP_INVALID_REQUEST);
	if (!translate(&target, &qp->actor, right, be32toh(message->remote->rkey), address,
		       message->bytes->length))
		return refuse(qp, EVENT_QP_ACCESS_ERROR);
	if (immediate && !take_receive(qp, &receive))
		return NO_RECEIVE;

	if (right == REMOTE_ATOMIC)
		do_atomic(&target, message);
	else if (right == REMOTE_READ)
		span_copy(message->bytes, &target);
	else
		span_copy(&target, message->bytes);
	if (immediate)
		complete(qp, &receive, message, MLX5_CQE_RESP_WR_IMM, target.length);
	return 0;
}

int responder_accept(struct qp *qp, const struct message *message)
{
	if (QP(qp, state) == MLX5_QPC_STATE_RST || QP(qp, state) == MLX5_QPC_STATE_INIT)
		return NOT_READY;
	if (QP(qp, state) == MLX5_QPC_STATE_ERR ||
	    (message->av ? be32toh(message->av->key.qkey.qkey) != QP(qp, q_key) :
			   QP(qp, remote_qpn) != message->from->actor.qpn))
		return MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR;
	return message->remote ? accept_rdma(qp, message) : accept_send(qp, message);
}
