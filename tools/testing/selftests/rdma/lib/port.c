// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "mem.h"
#include "port.h"
#include "util.h"

int port_open(struct port *port, const struct dev *dev)
{
	struct ibv_context *context = ibv_open_device(dev->ibv);

	port->pd = context ? ibv_alloc_pd(context) : NULL;
	port->words = port->pd ? mem_map(getpagesize(), 0, NULL) : NULL;
	port->mr = port->words ? ibv_reg_mr(port->pd, port->words, getpagesize(), ACCESS_RW) : NULL;
	if (!port->mr)
		return -errno;
	return TRY(conn_open(&port->near, port->pd)) ?:
	       TRY(conn_open(&port->far, port->pd)) ?:
	       TRY(conn_pair(&port->near, &port->far));
}

int port_move(struct port *port, enum ibv_wr_opcode opcode, uint32_t rkey, uint64_t *const at[],
	      int count)
{
	/* A last READ, into a spare word, shows that the WRITEs have landed. */
	int total = count + (opcode == IBV_WR_RDMA_WRITE), ret;
	struct ibv_send_wr wrs[PORT_WORDS + 1], *bad;
	struct ibv_sge sges[PORT_WORDS + 1];

	for (int i = 0; i < total; i++) {
		sges[i] = (struct ibv_sge){ (uintptr_t)&port->words[i], sizeof(*port->words),
					    port->mr->lkey };
		wrs[i] = (struct ibv_send_wr){
			.next = i + 1 < total ? &wrs[i + 1] : NULL,
			.sg_list = &sges[i],
			.num_sge = 1,
			.opcode = i < count ? opcode : IBV_WR_RDMA_READ,
			.send_flags = IBV_SEND_SIGNALED,
			.wr.rdma = { (uintptr_t)at[i % count], rkey },
		};
	}
	ret = TRY(ibv_post_send(port->near.qp, wrs, &bad));
	for (int i = 0; i < total && !ret; i++)
		ret = TRY(conn_wait(&port->near, NULL));
	return ret;
}

static int choose_words(const struct ibv_mr *mr, uint64_t *at[])
{
	uintptr_t first = roundup((uintptr_t)mr->addr, sizeof(**at));
	uintptr_t last = ((uintptr_t)mr->addr + mr->length - sizeof(**at)) & -sizeof(**at);
	size_t page = getpagesize(), steps = last / page - first / page;
	int count = MIN(steps + 1, PORT_WORDS);

	at[0] = (uint64_t *)first;
	for (int i = 1; i < count; i++)
		at[i] = (uint64_t *)((first / page + steps * i / (count - 1)) * page);
	return count;
}

static bool same_words(const struct port *port, uint64_t *const at[], int count, const char *how)
{
	for (int i = 0; i < count; i++) {
		if (*at[i] != port->words[i]) {
			fprintf(stderr, "# %p has %#llx, but the key %s %#llx\n", at[i],
				(unsigned long long)*at[i], how,
				(unsigned long long)port->words[i]);
			return false;
		}
	}
	return true;
}

static uint64_t new_word(void)
{
	static uint32_t count;

	return (uint64_t)getpid() << 32 | ++count;
}

bool port_reaches(struct port *port, struct ibv_mr *mr, bool write)
{
	uint64_t *at[PORT_WORDS];
	int count = choose_words(mr, at);

	for (int i = 0; write && i < count; i++)
		*at[i] = new_word();
	if (port_move(port, IBV_WR_RDMA_READ, mr->rkey, at, count) ||
	    !same_words(port, at, count, "read"))
		return false;
	if (!write)
		return true;

	for (int i = 0; i < count; i++)
		port->words[i] = new_word();
	return !port_move(port, IBV_WR_RDMA_WRITE, mr->rkey, at, count) &&
	       same_words(port, at, count, "wrote");
}
