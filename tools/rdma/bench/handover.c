// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Handing a connection over, beside making it again through rdma_cm. Either ends
 * with a full receive queue and one message through it. Neither counts starting a
 * process or opening its context, which both would need.
 */
#include <unistd.h>

#include "bench.h"
#include "cm.h"

#define ROUNDS (quick ? 3 : 51)
/* Single sends differ, as not each is acknowledged. So a sample is the mean of these. */
#define SENDS 16

struct link {
	struct rdma_event_channel *client_events, *server_events;
	struct rdma_cm_id *listener, *client_id, *server_id;
	struct conn client, server;
	/* Of one word, in a shareable PD that both ends use */
	struct ibv_mr *mr;
	int cq_fd, qp_fd;
	/* The parts of the last hand-over */
	double park, blank, adopt;
};

static struct ibv_sge word(const struct ibv_mr *mr)
{
	return (struct ibv_sge){ (uintptr_t)mr->addr, mr->length, mr->lkey };
}

static struct ibv_mr *register_word(struct ibv_pd *pd)
{
	static uint64_t bytes;

	return need(ibv_reg_mr(need(pd, "allocate a PD"), &bytes, sizeof(bytes), ACCESS_RW),
		    "register a word");
}

/* @to has a receive posted, and is left with as many. */
static void send_one(struct conn *from, struct conn *to, const struct ibv_mr *mr)
{
	need_success(conn_do(from, &(struct op){ .opcode = IBV_WR_SEND, .local = word(mr) }),
		     "send");
	need_success(conn_wait(to, NULL), "receive");
	need_ok(conn_post_recv(to, word(mr)), "post a receive");
}

static void link_connect(struct link *l)
{
	l->client_id = cm_resolve(l->client_events, l->listener->route.addr.src_sin);
	cm_create_qp(&l->client, l->client_id, l->mr->pd);
	need_sys(rdma_connect(l->client_id, CM_PARAM), "connect");

	l->server_id = cm_expect(l->server_events, RDMA_CM_EVENT_CONNECT_REQUEST);
	cm_create_qp(&l->server, l->server_id, l->mr->pd);
	for (int i = 0; i < CONN_DEPTH; i++)
		need_ok(conn_post_recv(&l->server, word(l->mr)), "post a receive");
	need_sys(rdma_accept(l->server_id, CM_PARAM), "accept");
	cm_expect(l->client_events, RDMA_CM_EVENT_ESTABLISHED);
	cm_expect(l->server_events, RDMA_CM_EVENT_ESTABLISHED);
}

/* In the order in which the server's death would bring it about */
static void link_drop(struct link *l)
{
	need_sys(rdma_destroy_id(l->server_id), "destroy an id");
	need_ok(conn_close(&l->server), "destroy a QP");
	cm_expect(l->client_events, RDMA_CM_EVENT_DISCONNECTED);
	need_sys(rdma_destroy_id(l->client_id), "destroy an id");
	need_ok(conn_close(&l->client), "destroy a QP");
}

static void link_open(struct link *l)
{
	struct sockaddr_in address = cm_address(&dev);

	l->client_events = need(rdma_create_event_channel(), "open rdma_cm");
	l->server_events = need(rdma_create_event_channel(), "open rdma_cm");
	need_sys(rdma_create_id(l->server_events, &l->listener, NULL, RDMA_PS_TCP) ?:
		 rdma_bind_addr(l->listener, (void *)&address) ?: rdma_listen(l->listener, 1),
		 "listen");
	l->mr = register_word(rdma_share_alloc_pd(l->listener->verbs));
	link_connect(l);
}

static void link_close(struct link *l)
{
	struct ibv_pd *pd = l->mr->pd;

	link_drop(l);
	need_ok(-(ibv_dereg_mr(l->mr) ?: ibv_dealloc_pd(pd)), "free a PD");
	need_sys(rdma_destroy_id(l->listener), "destroy an id");
	rdma_destroy_event_channel(l->client_events);
	rdma_destroy_event_channel(l->server_events);
}

static double time_reconnect(void *arg)
{
	struct link *l = arg;
	uint64_t start = now();

	link_drop(l);
	link_connect(l);
	send_one(&l->client, &l->server, l->mr);
	return since(start);
}

static double time_handover(void *arg)
{
	struct link *l = arg;
	struct conn *c = &l->server;
	struct ibv_qp_init_attr attr = {
		.cap = { CONN_DEPTH, CONN_DEPTH, CONN_SGES, CONN_SGES, 0 },
		.qp_type = IBV_QPT_RC,
	};
	uint64_t start = now(), step;

	need_ok(conn_close(c), "park the queues");
	l->park = since(start);
	c->channel = need(ibv_create_comp_channel(l->mr->context), "create a channel");

	step = now();
	c->cq = need(ibv_create_cq(l->mr->context, 2 * CONN_DEPTH, NULL, c->channel, 0),
		     "create a CQ");
	l->blank = since(step);
	step = now();
	need_sys(rdma_share_adopt_cq(c->cq, l->cq_fd), "adopt the CQ");
	l->adopt = since(step);

	attr.send_cq = c->cq;
	attr.recv_cq = c->cq;
	step = now();
	c->qp = need(ibv_create_qp(l->mr->pd, &attr), "create a QP");
	l->blank += since(step);
	step = now();
	need_sys(rdma_share_adopt_qp(c->qp, l->qp_fd), "adopt the QP");
	l->adopt += since(step);

	send_one(&l->client, c, l->mr);
	return since(start);
}

static double last(void *part)
{
	return *(double *)part;
}

void bench_handover(void)
{
	struct link kept, remade;

	link_open(&kept);
	link_open(&remade);
	kept.cq_fd = need_sys(rdma_share_export_cq(kept.server.cq), "export the CQ");
	kept.qp_fd = need_sys(rdma_share_export_qp(kept.server.qp), "export the QP");
	/* The id must not point at a QP that is about to be replaced. */
	kept.server_id->qp = NULL;
	time_handover(&kept);

	COMPARE(ROUNDS,
		{ "handover", time_handover, &kept, 0 },
		{ "handover.park", last, &kept.park, 0 },
		{ "handover.blank", last, &kept.blank, 0 },
		{ "handover.adopt", last, &kept.adopt, 0 },
		{ "reconnect", time_reconnect, &remade, 0 });
	close(kept.qp_fd);
	close(kept.cq_fd);
	link_close(&kept);
	link_close(&remade);
}

/* With the CQ armed, the path of a completion event is counted too. */
static void send_and_wake(struct link *l)
{
	struct op op = { .opcode = IBV_WR_SEND, .local = word(l->mr) };

	need_ok(-ibv_req_notify_cq(l->server.cq, 0), "arm the CQ");
	need_success(conn_do(&l->client, &op), "send");
	need_sys(ibv_get_cq_event(l->server.channel, &l->server.cq, &(void *){ NULL }),
		 "get a completion event");
	ibv_ack_cq_events(l->server.cq, 1);
	need_success(conn_wait(&l->server, NULL), "receive");
	need_ok(conn_post_recv(&l->server, op.local), "post a receive");
}

static double time_send(void *link)
{
	uint64_t start = now();

	for (int i = 0; i < SENDS; i++)
		send_and_wake(link);
	return since(start) / SENDS;
}

/* This uses nothing of the series, so that it runs on a stock kernel too. */
void bench_ordinary_send(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct link l = { .mr = register_word(pd) };

	need_ok(conn_open(&l.client, pd) ?: conn_open(&l.server, pd) ?:
		conn_pair(&l.client, &l.server) ?: conn_post_recv(&l.server, word(l.mr)),
		"connect");
	COMPARE(MANY / 5, { "ordinary.send", time_send, &l, 0 });
	need_ok(conn_close(&l.client) ?: conn_close(&l.server) ?:
		-(ibv_dereg_mr(l.mr) ?: ibv_dealloc_pd(pd)), "disconnect");
}
