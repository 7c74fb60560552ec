// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <rdma/rdma_user_rxe.h>
#include <rdma/siw-abi.h>

#include "raw.h"
#include "sq.h"

/* The flush member of struct rxe_send_wr, which older headers lack. */
struct rxe_flush {
	uint64_t remote_addr;
	uint32_t length;
	uint32_t rkey;
	uint8_t type;
	uint8_t level;
};

#define FLUSH_GLOBAL 1

/*
 * The provider keeps the queue's address to itself. So have it post an empty
 * WRITE, and find the mapping that has its remote address at @offset.
 */
static void *find_queue(struct conn *c, size_t offset)
{
	uint64_t mark = 0x5ea4c4ed00000000ULL | c->qp->qp_num;
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_RDMA_WRITE,
		.wr.rdma.remote_addr = mark,
	};
	char *line = NULL, *queue = NULL;
	size_t size = 0;
	FILE *maps;

	if (ibv_post_send(c->qp, &wr, &bad))
		return NULL;
	maps = fopen("/proc/self/maps", "re");
	if (!maps)
		return NULL;
	while (!queue && getline(&line, &size, maps) > 0) {
		char *start = (char *)strtoul(line, NULL, 16);

		if (strstr(line, "/uverbs") && !memcmp(start + offset, &mark, sizeof(mark)))
			queue = start;
	}
	free(line);
	fclose(maps);
	return queue;
}

static int write_siw_entry(struct conn *c, unsigned int opcode, const struct op *op)
{
	struct siw_sqe *queue = find_queue(c, offsetof(struct siw_sqe, raddr));

	if (!queue)
		return -ENOENT;
	queue[1] = (struct siw_sqe){
		.num_sge = 1,
		.opcode = opcode,
		.rkey = op->rkey,
		.raddr = op->remote_addr,
		.sge[0] = { op->local.addr, op->local.length, op->local.lkey },
	};
	__atomic_store_n(&queue[1].flags, SIW_WQE_VALID | SIW_WQE_SIGNALLED, __ATOMIC_RELEASE);
	return 0;
}

static int write_rxe_entry(struct conn *c, unsigned int opcode, const struct op *op)
{
	struct rxe_flush flush = { op->remote_addr, op->local.length, op->rkey, FLUSH_GLOBAL, 0 };
	struct rxe_queue_buf *queue;
	struct rxe_send_wqe *wqe;

	queue = find_queue(c, sizeof(*queue) + offsetof(struct rxe_send_wr, wr.rdma.remote_addr));
	if (!queue)
		return -ENOENT;
	wqe = (void *)queue->data + (1 << queue->log2_elem_size);
	wqe->wr.opcode = opcode;
	wqe->wr.send_flags = IBV_SEND_SIGNALED;
	wqe->wr.wr.rdma.remote_addr = op->remote_addr;
	wqe->wr.wr.rdma.rkey = op->rkey;
	if (opcode == RXE_WR_FLUSH)
		memcpy(&wqe->wr.wr, &flush, sizeof(flush));
	wqe->iova = op->remote_addr;
	wqe->dma.length = op->local.length;
	wqe->dma.resid = op->local.length;
	memcpy(wqe->dma.inline_data, &op->swap, sizeof(op->swap));
	__atomic_store_n(&queue->producer_index, 2, __ATOMIC_RELEASE);
	return 0;
}

int sq_post(struct conn *c, unsigned int opcode, const struct op *op)
{
	struct raw ctx = { .fd = c->qp->context->cmd_fd };
	struct ib_uverbs_post_send doorbell = {
		.qp_handle = c->qp->handle,
		.wqe_size = sizeof(struct ib_uverbs_send_wr),
	};
	struct ib_uverbs_post_send_resp resp;

	return (c->iwarp ? write_siw_entry : write_rxe_entry)(c, opcode, op) ?:
	       raw_write(&ctx, IB_USER_VERBS_CMD_POST_SEND, &doorbell, sizeof(doorbell),
			 &resp, sizeof(resp));
}
