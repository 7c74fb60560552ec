/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The queues: events, completions, work and commands, and their doorbells. */
#ifndef MODEL_QP_H
#define MODEL_QP_H

#include "mkey.h"

/* The first member of each kind of queue */
struct queue {
	struct object object;
	struct buffer buffer;
	/* Two words that software writes its counters to */
	uint64_t record;
	uint32_t uar;
};

/* queue.c */

/* A queue's offset in its first page comes in 64ths of that page. */
struct buffer queue_shape(unsigned int log_page_size, unsigned int page_offset, uint64_t length);
/* object_create() for a queue, whose pages the command lists at @pages */
void *queue_create(struct command *cmd, enum kind kind, size_t size, const struct use *uses,
		   struct buffer shape, const void *pages, enum status *status);
uint32_t queue_counter(const struct queue *queue, unsigned int word);

/* eq.c */

enum event {
	EVENT_COMPLETION = 0x00,
	EVENT_CQ_ERROR = 0x04,
	EVENT_COMMAND = 0x0a,
	EVENT_QP_INVALID_REQUEST = 0x10,
	EVENT_QP_ACCESS_ERROR = 0x11,
	EVENT_LAST_SRQ_ENTRY = 0x13,
};

/* Which word of an event's data has the number of a QP, or of a CQ that completed */
#define EVENT_QUEUE_WORD 6

struct eq;

enum status eq_create(struct command *cmd);
void eq_arm(uint32_t eqn, uint32_t consumed);
void eq_post(struct eq *eq, enum event type, unsigned int word, uint32_t value);
/* The EQ that asked for an event, or NULL */
struct eq *eq_for(enum event event);
void eq_report(enum event type, unsigned int word, uint32_t value);

/* cq.c */

#define SCATTER_BYTES 32

struct cq;

enum status cq_create(struct command *cmd);
void cq_arm(uint32_t uar, uint32_t cqn);
bool cq_can_scatter(const struct cq *cq);
void cq_post(struct cq *cq, const struct mlx5_cqe64 *cqe, bool solicited);

/* responder.c */

struct srq {
	struct queue queue;
	unsigned int log_size, log_stride;
	uint16_t consumed, head;
};

struct qp {
	struct queue queue;
	struct actor actor;
	/* As the driver wrote it, but for the state */
	uint32_t context[DEVX_ST_SZ_DW(qpc)];
	struct cq *send_cq, *recv_cq;
	struct srq *srq;
	uint64_t sq_offset;
	/* Blocks that the doorbell announced and that are done, and receives used */
	uint16_t posted, sent, received;
	/* When the work request at the head first had to wait, or 0 */
	uint64_t waiting_since;
};

#define QP(qp, field) DEVX_GET(qpc, (qp)->context, field)

/* A work request on its way from one QP to another */
struct message {
	const struct qp *from;
	uint8_t opcode;
	bool solicited;
	/* Immediate data or a key to invalidate, in network order */
	uint32_t immediate;
	const struct mlx5_wqe_raddr_seg *remote;
	const struct mlx5_wqe_atomic_seg *atomic;
	const struct mlx5_wqe_av *av;
	/* What is sent, or where the answer goes */
	struct span *bytes;
};

/* Besides 0 and the syndromes of a completion */
#define NOT_READY (-1)
#define NO_RECEIVE (-2)

/* Returns what the requester is to make of it. */
int responder_accept(struct qp *qp, const struct message *message);
/* Moves a QP to the error state, in which its receives are to be flushed. */
void qp_fail(struct qp *qp);
void responder_flush(struct qp *qp);

/* requester.c */

/* Works through the send queue, until it is empty or has to wait. */
void requester_run(struct qp *qp);

/* qp.c */

enum status srq_create(struct command *cmd);
enum status qp_create(struct command *cmd);
enum status qp_modify(struct command *cmd);
enum status qp_query(struct command *cmd);
void qp_doorbell(uint32_t uar, uint32_t qpn);
/* Each timer returns whether anything is still waiting for it. */
bool qp_timer(void);

/* command.c */

void command_doorbell(uint64_t queue, uint32_t slots);
bool command_timer(void);

/* pci.c */

extern const struct function pci_function;
void pci_init(void);

#endif /* MODEL_QP_H */
