// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Completion queues. One that is armed posts one event, when it is not empty. */
#include "qp.h"

#define INDEX_MASK 0xffffff
/* The words of the record */
#define POLLED 0
#define ARMED_AT 1

struct cq {
	struct queue queue;
	struct eq *eq;
	unsigned int log_size, entry_size;
	/* Entries so far, and up to the last solicited one */
	uint32_t produced, solicited;
	bool armed, solicited_only;
	bool ignores_overrun, overrun;
};

enum status cq_create(struct command *cmd)
{
	void *cqc = DEVX_ADDR_OF(create_cq_in, cmd->in, cq_context);
	unsigned int entry_size = DEVX_GET(cqc, cqc, cqe_sz) ? 128 : 64;
	unsigned int log_size = DEVX_GET(cqc, cqc, log_cq_size);
	uint32_t eqn = DEVX_GET(cqc, cqc, c_eqn_or_apu_element);
	uint32_t uar = DEVX_GET(cqc, cqc, uar_page);
	enum status status;
	struct cq *cq;

	cq = queue_create(cmd, KIND_CQ, sizeof(*cq),
			  USES({ KIND_UAR, uar, true }, { KIND_EQ, eqn, true }),
			  queue_shape(DEVX_GET(cqc, cqc, log_page_size),
				      DEVX_GET(cqc, cqc, page_offset),
				      (uint64_t)entry_size << log_size),
			  DEVX_ADDR_OF(create_cq_in, cmd->in, pas), &status);
	if (!cq)
		return status;
	cq->queue.record = DEVX_GET64(cqc, cqc, dbr_addr);
	cq->queue.uar = uar;
	cq->eq = object_find(KIND_EQ, eqn);
	cq->log_size = log_size;
	cq->entry_size = entry_size;
	cq->ignores_overrun = DEVX_GET(cqc, cqc, oi);
	return STATUS_OK;
}

static void notify(struct cq *cq)
{
	cq->armed = false;
	eq_post(cq->eq, EVENT_COMPLETION, EVENT_QUEUE_WORD, cq->queue.object.id);
}

void cq_arm(uint32_t uar, uint32_t cqn)
{
	struct cq *cq = object_find(KIND_CQ, cqn & INDEX_MASK);
	uint32_t request, unseen;

	if (!cq || cq->queue.uar != uar)
		return;
	request = queue_counter(&cq->queue, ARMED_AT);
	unseen = (cq->produced - request) & INDEX_MASK;
	cq->solicited_only = request & MLX5_CQ_DB_REQ_NOT_SOL;
	cq->armed = true;
	if (unseen > (cq->solicited_only ? cq->produced - cq->solicited : 0))
		notify(cq);
}

bool cq_can_scatter(const struct cq *cq)
{
	return cq->entry_size == sizeof(struct mlx5_cqe64);
}

void cq_post(struct cq *cq, const struct mlx5_cqe64 *cqe, bool solicited)
{
	uint32_t unpolled = (cq->produced - queue_counter(&cq->queue, POLLED)) & INDEX_MASK;
	uint64_t end = (cq->produced % BIT(cq->log_size) + 1) * cq->entry_size;
	struct mlx5_cqe64 *to;

	if (!cq->overrun && !cq->ignores_overrun && unpolled >> cq->log_size) {
		cq->overrun = true;
		eq_report(EVENT_CQ_ERROR, 0, cq->queue.object.id);
	}
	if (cq->overrun)
		return;

	to = buffer_at(&cq->queue.buffer, end - sizeof(*to), sizeof(*to));
	memcpy(to, cqe, offsetof(struct mlx5_cqe64, op_own));
	__atomic_store_n(&to->op_own, cqe->op_own | (cq->produced++ >> cq->log_size & 1),
			 __ATOMIC_RELEASE);
	if (solicited)
		cq->solicited = cq->produced;
	if (cq->armed && (solicited || !cq->solicited_only))
		notify(cq);
}
