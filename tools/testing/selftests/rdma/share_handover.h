/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A connection between an exported QP and an ordinary peer. Each message is its
 * own number, and so is the wr_id of its send and of its receive. One that is
 * lost, repeated or out of order therefore shows at both ends.
 */
#ifndef RDMA_SHARE_HANDOVER_H
#define RDMA_SHARE_HANDOVER_H

#include "lib/handover.h"
#include "share_fixture.h"

/* This gives rings of SLOTS entries, of which rxe leaves one empty. */
#define DEPTH 7
#define SLOTS 8

#define CHECK(condition) \
	((condition) ? 0 : (fprintf(stderr, "# line %d: not %s\n", __LINE__, #condition), -EBADE))

/* Message n is in slot n % CONN_DEPTH. */
struct buffers {
	uint64_t out[CONN_DEPTH];
	uint64_t in[CONN_DEPTH];
	uint64_t rdma;
};

/**
 * struct end - One end, and how far it has come
 * @conn: Its handles
 * @buf: Its memory, at the same address in every process
 * @lkey: Of @buf
 * @rkey: The same
 * @sent: Sends posted
 * @sends_done: Of those, how many it has seen complete
 * @posted: Receives posted
 * @received: Of those, how many it has seen complete
 */
struct end {
	struct conn conn;
	struct buffers *buf;
	uint32_t lkey, rkey;
	uint64_t sent, sends_done, posted, received;
};

static struct {
	struct end own, peer;
	struct handover fds;
	/* Handles for the shareable PD, in two contexts that take turns to own the QP */
	struct ibv_pd *pds[2];
	int turn;
	struct ibv_pd *peer_pd;
} t;

/* Children that are to see the buffers must start after this, and before ends_open(). */
static inline int ends_map(void)
{
	t.own.buf = mem_map(sizeof(struct buffers), 0, NULL);
	t.peer.buf = mem_map(sizeof(struct buffers), 0, NULL);
	return t.own.buf && t.peer.buf ? 0 : -errno;
}

static inline int end_register(struct end *e, struct ibv_pd *pd)
{
	struct ibv_mr *mr = pd ? ibv_reg_mr(pd, e->buf, sizeof(*e->buf), ACCESS_RW) : NULL;

	if (!mr)
		return -errno;
	e->lkey = mr->lkey;
	e->rkey = mr->rkey;
	e->conn.cm_fd = -1;
	return 0;
}

static inline int ends_open(const struct dev *dev)
{
	struct ibv_context *contexts[3];
	int fd, ret;

	for (int i = 0; i < 3; i++) {
		contexts[i] = ibv_open_device(dev->ibv);
		if (!contexts[i])
			return -errno;
	}
	t.fds = (struct handover){ -1, -1 };
	t.pds[0] = share_alloc_pd(contexts[0]);
	t.peer_pd = ibv_alloc_pd(contexts[2]);
	ret = TRY(end_register(&t.own, t.pds[0])) ?: TRY(end_register(&t.peer, t.peer_pd));
	if (ret)
		return ret;
	fd = share_export_pd(t.pds[0]);
	t.pds[1] = share_import_pd(contexts[1], fd);
	return t.pds[1] ? close(fd) : -errno;
}

static inline int end_reset(struct end *e)
{
	*e = (struct end){ .conn = e->conn, .buf = e->buf, .lkey = e->lkey, .rkey = e->rkey };
	memset(e->buf, 0xff, sizeof(*e->buf));
	return conn_close(&e->conn);
}

/* Replaces the connection with a new one, and exports that. */
static inline int ends_connect(void)
{
	close(t.fds.qp);
	close(t.fds.cq);
	return TRY(end_reset(&t.own)) ?:
	       TRY(end_reset(&t.peer)) ?:
	       TRY(handover_open(&t.own.conn, t.pds[t.turn], DEPTH)) ?:
	       TRY(conn_open(&t.peer.conn, t.peer_pd)) ?:
	       TRY(conn_pair(&t.peer.conn, &t.own.conn)) ?:
	       TRY(handover_export(&t.own.conn, &t.fds));
}

static inline int park(void)
{
	return handover_park(&t.own.conn);
}

static inline int adopt(void)
{
	t.turn = !t.turn;
	return handover_adopt(&t.own.conn, t.pds[t.turn], &t.fds);
}

static inline int hand_over(void)
{
	return TRY(park()) ?: TRY(adopt());
}

/* How many entries each ring of the exported end holds */
static inline int capacity(void)
{
	return t.own.conn.iwarp ? SLOTS : SLOTS - 1;
}

/* Posts @count sends in one call. */
static inline int post_sends(struct end *e, int count)
{
	struct ibv_send_wr wr[CONN_DEPTH], *bad;
	struct ibv_sge sge[CONN_DEPTH];

	for (int i = 0; i < count; i++) {
		uint64_t n = e->sent++, *slot = &e->buf->out[n % CONN_DEPTH];

		*slot = n;
		sge[i] = (struct ibv_sge){ (uintptr_t)slot, sizeof(*slot), e->lkey };
		wr[i] = (struct ibv_send_wr){
			.wr_id = n,
			.next = i + 1 < count ? &wr[i + 1] : NULL,
			.sg_list = &sge[i],
			.num_sge = 1,
			.opcode = IBV_WR_SEND,
			.send_flags = IBV_SEND_SIGNALED,
		};
	}
	return count ? -abs(ibv_post_send(e->conn.qp, wr, &bad)) : 0;
}

static inline int post_receives(struct end *e, int count)
{
	for (; count; count--, e->posted++) {
		uint64_t *slot = &e->buf->in[e->posted % CONN_DEPTH];
		struct ibv_sge sge = { (uintptr_t)slot, sizeof(*slot), e->lkey };
		struct ibv_recv_wr *bad, wr = { e->posted, NULL, &sge, 1 };
		int ret = ibv_post_recv(e->conn.qp, &wr, &bad);

		if (ret)
			return -abs(ret);
	}
	return 0;
}

/* Waits for @count completions, each of which must be the next of its kind. */
static inline int complete(struct end *e, int count)
{
	struct ibv_wc wc;
	int ret = 0;

	for (; count && !ret; count--) {
		ret = TRY(conn_wait(&e->conn, &wc)) ?: CHECK(wc.qp_num == e->conn.qp->qp_num);
		if (ret)
			break;
		if (wc.opcode == IBV_WC_SEND)
			ret = CHECK(wc.wr_id == e->sends_done++);
		else
			ret = CHECK(wc.opcode == IBV_WC_RECV && wc.wr_id == e->received++) ?:
			      CHECK(wc.byte_len == sizeof(uint64_t)) ?:
			      CHECK(e->buf->in[wc.wr_id % CONN_DEPTH] == wc.wr_id);
	}
	return ret;
}

static inline bool is_quiet(struct end *e)
{
	struct ibv_wc wc;

	return !ibv_poll_cq(e->conn.cq, 1, &wc);
}

/* Moves @count messages, and sees them complete at both ends. */
static inline int transfer(struct end *from, struct end *to, int count)
{
	return TRY(post_receives(to, count)) ?:
	       TRY(post_sends(from, count)) ?:
	       TRY(complete(to, count)) ?:
	       TRY(complete(from, count));
}

/* Two laps of each ring, a ringful at a time, after which nothing may be left over */
static inline int run_laps(void)
{
	int ret = 0;

	for (int n = 0; n < 2 * SLOTS && !ret; n += capacity())
		ret = TRY(transfer(&t.own, &t.peer, capacity())) ?:
		      TRY(transfer(&t.peer, &t.own, capacity()));
	return ret ?: CHECK(is_quiet(&t.own) && is_quiet(&t.peer));
}

/* The peer READs or WRITEs the rdma word. It must have no other work outstanding. */
static inline int peer_rdma_word(enum ibv_wr_opcode opcode, uint32_t rkey)
{
	struct op op = {
		.opcode = opcode,
		.local = { (uintptr_t)&t.peer.buf->rdma, sizeof(uint64_t), t.peer.lkey },
		.remote_addr = (uintptr_t)&t.own.buf->rdma,
		.rkey = rkey,
	};

	return conn_do(&t.peer.conn, &op);
}

/* On return the other end has dealt with them all, as a READ is answered in its turn. */
static inline int peer_delivers(int count)
{
	return TRY(post_sends(&t.peer, count)) ?:
	       TRY(complete(&t.peer, count)) ?:
	       TRY(peer_rdma_word(IBV_WR_RDMA_READ, t.own.rkey));
}

static inline int probe_handover(const struct dev *dev)
{
	struct ibv_context *context = ibv_open_device(dev->ibv);
	uint64_t caps = 0;
	int ret;

	if (!context)
		return -errno;
	ret = raw_query_share(&(struct raw){ context->cmd_fd, dev->driver_id }, &caps);
	ibv_close_device(context);
	return ret ?: caps & IB_UVERBS_SHARE_CAP_HANDOVER ? 0 : -EOPNOTSUPP;
}

#define HANDOVER_MAIN \
	int main(int argc, char **argv) \
	{ \
		exit(run_on_targets(argc, argv, NULL, probe_handover)); \
	}

#endif /* RDMA_SHARE_HANDOVER_H */
