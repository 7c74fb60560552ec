// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Event queues. One that is armed raises its vector once, when it is not empty. */
#include "qp.h"

struct eqe {
	uint8_t reserved;
	uint8_t type;
	uint8_t before_data[30];
	uint32_t data[7];
	uint8_t after_data[3];
	uint8_t owner;
};

struct eq {
	struct queue queue;
	unsigned int log_size, vector;
	uint64_t events;
	uint32_t produced;
	bool armed;
};

enum status eq_create(struct command *cmd)
{
	void *eqc = DEVX_ADDR_OF(create_eq_in, cmd->in, eq_context_entry);
	unsigned int log_size = DEVX_GET(eqc, eqc, log_eq_size);
	enum status status;
	struct eq *eq;

	if (DEVX_GET(eqc, eqc, intr) >= MSIX_VECTORS)
		return STATUS_BAD_PARAM;
	eq = queue_create(cmd, KIND_EQ, sizeof(*eq),
			  USES({ KIND_UAR, DEVX_GET(eqc, eqc, uar_page), true }),
			  queue_shape(DEVX_GET(eqc, eqc, log_page_size),
				      DEVX_GET(eqc, eqc, page_offset),
				      sizeof(struct eqe) << log_size),
			  DEVX_ADDR_OF(create_eq_in, cmd->in, pas), &status);
	if (!eq)
		return status;
	eq->log_size = log_size;
	eq->vector = DEVX_GET(eqc, eqc, intr);
	eq->events = DEVX_GET64(create_eq_in, cmd->in, event_bitmask[0]);
	return STATUS_OK;
}

void eq_arm(uint32_t eqn, uint32_t consumed)
{
	struct eq *eq = object_find(KIND_EQ, eqn);

	if (!eq)
		return;
	eq->armed = consumed == (eq->produced & 0xffffff);
	if (!eq->armed)
		msix_raise(eq->vector);
}

void eq_post(struct eq *eq, enum event type, unsigned int word, uint32_t value)
{
	uint32_t index = eq->produced % BIT(eq->log_size);
	struct eqe *eqe = buffer_at(&eq->queue.buffer, index * sizeof(*eqe), sizeof(*eqe));

	memset(eqe, 0, offsetof(struct eqe, owner));
	eqe->type = type;
	eqe->data[word] = htobe32(value);
	__atomic_store_n(&eqe->owner, eq->produced++ >> eq->log_size & 1, __ATOMIC_RELEASE);
	if (eq->armed)
		msix_raise(eq->vector);
	eq->armed = false;
}

struct eq *eq_for(enum event event)
{
	struct eq *eq;

	for (uint32_t id = 0; (eq = object_next(KIND_EQ, &id));)
		if (eq->events & BIT_ULL(event))
			break;
	return eq;
}

void eq_report(enum event type, unsigned int word, uint32_t value)
{
	struct eq *eq = eq_for(type);

	if (eq)
		eq_post(eq, type, word, value);
}
