// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Making QPs and SRQs, and moving QPs from state to state. */
#include "qp.h"

enum receive_queue {
	RQ_OWN,
	RQ_SHARED,
};

/* Which fields a transition is to change, beyond those that it always does */
#define OPTIONAL_READ BIT(1)
#define OPTIONAL_ATOMIC BIT(2)
#define OPTIONAL_WRITE BIT(3)
#define OPTIONAL_QKEY BIT(5)

enum status srq_create(struct command *cmd)
{
	void *wq = DEVX_ADDR_OF(create_rmp_in, cmd->in, ctx.wq);
	unsigned int log_stride = DEVX_GET(wq, wq, log_wq_stride);
	unsigned int log_size = DEVX_GET(wq, wq, log_wq_sz);
	enum status status;
	struct srq *srq;

	srq = queue_create(cmd, KIND_SRQ, sizeof(*srq),
			   USES({ KIND_PD, DEVX_GET(wq, wq, pd), true }),
			   queue_shape(DEVX_GET(wq, wq, log_wq_pg_sz),
				       DEVX_GET(wq, wq, page_offset),
				       BIT_ULL(log_size + log_stride)),
			   DEVX_ADDR_OF(wq, wq, pas), &status);
	if (!srq)
		return status;
	srq->queue.record = DEVX_GET64(wq, wq, dbr_addr);
	srq->log_size = log_size;
	srq->log_stride = log_stride;
	return STATUS_OK;
}

enum status qp_create(struct command *cmd)
{
	void *qpc = DEVX_ADDR_OF(create_qp_in, cmd->in, qpc);
	bool xrc = DEVX_GET(qpc, qpc, st) == MLX5_QPC_ST_XRC;
	bool shared = !xrc && DEVX_GET(qpc, qpc, rq_type) == RQ_SHARED;
	bool umr = DEVX_GET(qpc, qpc, st) == MLX5_QPC_ST_REG_UMR;
	bool sends = !DEVX_GET(qpc, qpc, no_sq);
	uint64_t rq_bytes = 0, sq_bytes = 0;
	const struct use *uses =
		USES({ KIND_PD, DEVX_GET(qpc, qpc, pd), !umr },
		     { KIND_CQ, DEVX_GET(qpc, qpc, cqn_snd), true },
		     { KIND_CQ, DEVX_GET(qpc, qpc, cqn_rcv), true },
		     { KIND_SRQ, DEVX_GET(qpc, qpc, srqn_rmpn_xrqn), shared },
		     { KIND_UAR, DEVX_GET(qpc, qpc, uar_page), sends });
	enum status status;
	struct qp *qp;

	if (DEVX_GET(qpc, qpc, rq_type) == RQ_OWN)
		rq_bytes = OCTOWORD * BIT_ULL(DEVX_GET(qpc, qpc, log_rq_size) +
					      DEVX_GET(qpc, qpc, log_rq_stride));
	if (sends)
		sq_bytes = MLX5_SEND_WQE_BB * BIT_ULL(DEVX_GET(qpc, qpc, log_sq_size));
	qp = queue_create(cmd, KIND_QP, sizeof(*qp), uses,
			  queue_shape(DEVX_GET(qpc, qpc, log_page_size),
				      DEVX_GET(qpc, qpc, page_offset), rq_bytes + sq_bytes),
			  DEVX_ADDR_OF(create_qp_in, cmd->in, pas), &status);
	if (!qp)
		return status;

	memcpy(qp->context, qpc, sizeof(qp->context));
	DEVX_SET(qpc, qp->context, state, MLX5_QPC_STATE_RST);
	qp->queue.record = DEVX_GET64(qpc, qpc, dbr_addr);
	qp->queue.uar = sends ? QP(qp, uar_page) : 0;
	qp->actor = (struct actor){ qp->queue.object.holds[0], qp->queue.object.id, QP(qp, fre) };
	qp->send_cq = (struct cq *)qp->queue.object.holds[1];
	qp->recv_cq = (struct cq *)qp->queue.object.holds[2];
	qp->srq = (struct srq *)qp->queue.object.holds[3];
	qp->sq_offset = rq_bytes;
	return STATUS_OK;
}

#define TAKE(when, field) \
	((when) ? DEVX_SET(qpc, to, field, DEVX_GET(qpc, from, field)) : (void)0)

static void take_attributes(void *to, const void *from, uint16_t opcode, uint32_t optional)
{
	bool init = opcode == MLX5_CMD_OP_RST2INIT_QP;
	bool rtr = opcode == MLX5_CMD_OP_INIT2RTR_QP;
	bool rts = opcode == MLX5_CMD_OP_RTR2RTS_QP;

	TAKE(init, primary_address_path.vhca_port_num);
	TAKE(init || (optional & OPTIONAL_QKEY), q_key);
	TAKE(init || (optional & OPTIONAL_READ), rre);
	TAKE(init || (optional & OPTIONAL_WRITE), rwe);
	TAKE(init || (optional & OPTIONAL_ATOMIC), rae);
	TAKE(rtr, mtu);
	TAKE(rtr, remote_qpn);
	TAKE(rtr, log_rra_max);
	TAKE(rtr, min_rnr_nak);
	TAKE(rtr, primary_address_path.rlid);
	TAKE(rts, log_sra_max);
	TAKE(rts, retry_count);
	TAKE(rts, rnr_retry);
	TAKE(rts, primary_address_path.ack_timeout);
}

enum status qp_modify(struct command *cmd)
{
	static const struct {
		uint16_t opcode;
		uint8_t from, to;
	} moves[] = {
		{ MLX5_CMD_OP_RST2INIT_QP, MLX5_QPC_STATE_RST, MLX5_QPC_STATE_INIT },
		{ MLX5_CMD_OP_INIT2INIT_QP, MLX5_QPC_STATE_INIT, MLX5_QPC_STATE_INIT },
		{ MLX5_CMD_OP_INIT2RTR_QP, MLX5_QPC_STATE_INIT, MLX5_QPC_STATE_RTR },
		{ MLX5_CMD_OP_RTR2RTS_QP, MLX5_QPC_STATE_RTR, MLX5_QPC_STATE_RTS },
		{ MLX5_CMD_OP_RTS2RTS_QP, MLX5_QPC_STATE_RTS, MLX5_QPC_STATE_RTS },
	};
	struct qp *qp = object_named(cmd, KIND_QP);

	if (!qp)
		return STATUS_BAD_RESOURCE;
	if (cmd->opcode == MLX5_CMD_OP_2ERR_QP) {
		qp_fail(qp);
		requester_run(qp);
		responder_flush(qp);
		return STATUS_OK;
	}
	if (cmd->opcode == MLX5_CMD_OP_2RST_QP) {
		DEVX_SET(qpc, qp->context, state, MLX5_QPC_STATE_RST);
		qp->posted = 0;
		qp->sent = 0;
		qp->received = 0;
		qp->waiting_since = 0;
		return STATUS_OK;
	}

	/* These all have one layout. */
	for (size_t i = 0; i < ARRAY_SIZE(moves); i++) {
		if (moves[i].opcode != cmd->opcode || moves[i].from != QP(qp, state))
			continue;
		take_attributes(qp->context, DEVX_ADDR_OF(rst2init_qp_in, cmd->in, qpc),
				cmd->opcode,
				DEVX_GET(rst2init_qp_in, cmd->in, opt_param_mask));
		DEVX_SET(qpc, qp->context, state, moves[i].to);
		return STATUS_OK;
	}
	return STATUS_BAD_QP_STATE;
}

enum status qp_query(struct command *cmd)
{
	struct qp *qp = object_named(cmd, KIND_QP);

	if (!qp)
		return STATUS_BAD_RESOURCE;
	memcpy(DEVX_ADDR_OF(query_qp_out, cmd->out, qpc), qp->context, sizeof(qp->context));
	return STATUS_OK;
}

void qp_doorbell(uint32_t uar, uint32_t qpn)
{
	struct qp *qp = object_find(KIND_QP, qpn);

	if (!qp || qp->queue.uar != uar)
		return;
	qp->posted = queue_counter(&qp->queue, MLX5_SND_DBR);
	requester_run(qp);
}

/* Posting a receive rings no doorbell, so whoever waits for one has to look. */
bool qp_timer(void)
{
	bool waiting = false;
	struct qp *qp;

	for (uint32_t id = 0; (qp = object_next(KIND_QP, &id));) {
		requester_run(qp);
		responder_flush(qp);
		waiting |= qp->waiting_since || QP(qp, state) == MLX5_QPC_STATE_ERR;
	}
	return waiting;
}
