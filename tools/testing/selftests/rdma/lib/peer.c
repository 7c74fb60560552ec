// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "mem.h"
#include "peer.h"
#include "util.h"

/* These two, and the on_*() functions, are in the peer's process. */
static struct ibv_pd *peer_pd;
static struct conn peer_conn = { .cm_fd = -1 };

struct setup {
	struct ibv_device *ibv;
	struct peer peer;
};

static PROC_FN(on_start, arg, fd)
{
	struct setup *setup = arg;
	struct ibv_context *context = ibv_open_device(setup->ibv);
	struct ibv_mr *mr;

	peer_pd = context ? ibv_alloc_pd(context) : NULL;
	if (!peer_pd)
		return -errno;
	mr = ibv_reg_mr(peer_pd, setup->peer.buf, setup->peer.size, ACCESS_ALL);
	if (!mr)
		return -errno;
	setup->peer.lkey = mr->lkey;
	setup->peer.rkey = mr->rkey;
	return 0;
}

static PROC_FN(on_listen, addr, fd)
{
	int ret = TRY(conn_close(&peer_conn)) ?:
		  TRY(conn_open(&peer_conn, peer_pd)) ?:
		  TRY(conn_listen(&peer_conn));

	*(struct conn_addr *)addr = peer_conn.addr;
	return ret;
}

static PROC_FN(on_answer, remote, fd)
{
	return conn_answer(&peer_conn, remote);
}

static PROC_FN(on_do, op, fd)
{
	return conn_do(&peer_conn, op);
}

static PROC_FN(on_post_recv, sge, fd)
{
	return conn_post_recv(&peer_conn, *(struct ibv_sge *)sge);
}

static PROC_FN(on_wait, wc, fd)
{
	return conn_wait(&peer_conn, wc);
}

int peer_start(struct peer *peer, const struct dev *dev, size_t size)
{
	struct setup setup = { .ibv = dev->ibv, .peer.size = size };
	int ret;

	setup.peer.buf = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			      -1, 0);
	if (setup.peer.buf == MAP_FAILED)
		return -errno;
	ret = proc_serve(&setup.peer.proc);
	if (ret) {
		munmap(setup.peer.buf, size);
		return ret;
	}
	ret = proc_call(&setup.peer.proc, on_start, &setup, sizeof(setup), NULL);
	*peer = setup.peer;
	if (ret)
		peer_stop(peer);
	return ret;
}

int peer_stop(struct peer *peer)
{
	munmap(peer->buf, peer->size);
	return proc_wait(&peer->proc);
}

int peer_listen(struct peer *peer, struct conn_addr *addr)
{
	return proc_call(&peer->proc, on_listen, addr, sizeof(*addr), NULL);
}

int peer_answer(struct peer *peer, const struct conn_addr *remote)
{
	struct conn_addr addr = *remote;

	return proc_call(&peer->proc, on_answer, &addr, sizeof(addr), NULL);
}

int peer_connect(struct peer *peer, struct conn *c, struct ibv_pd *pd)
{
	struct conn_addr addr = {};
	int ret;

	ret = TRY(conn_open(c, pd)) ?:
	      TRY(peer_listen(peer, &addr)) ?:
	      TRY(conn_dial(c, &addr)) ?:
	      TRY(peer_answer(peer, &c->addr)) ?:
	      TRY(conn_ready(c));
	if (ret)
		conn_close(c);
	return ret;
}

int peer_do(struct peer *peer, const struct op *op)
{
	struct op copy = *op;

	return proc_call(&peer->proc, on_do, &copy, sizeof(copy), NULL);
}

int peer_post_recv(struct peer *peer, struct ibv_sge sge)
{
	return proc_call(&peer->proc, on_post_recv, &sge, sizeof(sge), NULL);
}

int peer_wait(struct peer *peer, struct ibv_wc *wc)
{
	struct ibv_wc unused = {};

	return proc_call(&peer->proc, on_wait, wc ?: &unused, sizeof(*wc), NULL);
}

int peer_rdma(struct peer *peer, enum ibv_wr_opcode opcode, uint64_t addr, uint32_t length,
	      uint32_t rkey)
{
	struct op op = {
		.opcode = opcode,
		.local = peer_sge(peer, length),
		.remote_addr = addr,
		.rkey = rkey,
	};

	return peer_do(peer, &op);
}

static int check(struct peer *peer, enum ibv_wr_opcode opcode, uint64_t addr, uint32_t rkey,
		 const void *mem, uint32_t length)
{
	static uint64_t seed = UINT32_MAX;

	if (length > peer->size)
		return -E2BIG;
	/* The ends must differ beforehand, even in a single byte. */
	mem_fill(peer->buf, length, seed++);
	peer->buf[0] = ~*(const uint8_t *)mem;
	return peer_rdma(peer, opcode, addr, length, rkey) ?:
	       (memcmp(peer->buf, mem, length) ? -EILSEQ : 0);
}

int peer_check_read(struct peer *peer, uint64_t addr, uint32_t rkey, const void *mem,
		    uint32_t length)
{
	return check(peer, IBV_WR_RDMA_READ, addr, rkey, mem, length);
}

int peer_check_write(struct peer *peer, uint64_t addr, uint32_t rkey, const void *mem,
		     uint32_t length)
{
	return check(peer, IBV_WR_RDMA_WRITE, addr, rkey, mem, length);
}
