// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* worker POOL PORT COUNT: keep COUNT workers listening, from PORT up. See cache.h. */
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <rdma/rdma_verbs.h>
#include <rdma-share/pool.h>

#include "cache.h"

#define MAX_WORKERS	64
#define MAX_DEVICES	24

/* The pool's contents. Zeros are an empty cache. */
struct cache {
	struct slot slots[CACHE_SLOTS];
	struct slot inboxes[MAX_WORKERS];
};

/*
 * librdmacm wants a QP's PD to be in id->verbs. A wildcard listener has no context
 * until a client comes, so join then, once for each adapter.
 */
static struct rdma_share_pool *pool_on(const char *name, struct ibv_context *context)
{
	static struct rdma_share_pool *pools[MAX_DEVICES];
	/* By default an MR's addresses are offsets, and rdma_post_recv() aborts on a pointer. */
	const struct rdma_share_join_attr attr = {
		.flags = RDMA_SHARE_JOIN_POINTERS | RDMA_SHARE_JOIN_WAIT,
		.context = context,
	};
	struct rdma_share_pool **pool = pools;

	while (*pool && (*pool)->context != context)
		if (++pool == pools + MAX_DEVICES)
			errx(1, "too many adapters");
	*pool = *pool ? *pool : rdma_share_join(name, &attr);
	/* No client has the old keys now. If the adapter has gone, a new worker takes over. */
	if (!*pool || rdma_share_move(*pool, NULL, NULL) < 0)
		errx(1, "%s", rdma_share_last_error());
	if ((*pool)->length < sizeof(struct cache))
		errx(1, "the pool needs %zu bytes", sizeof(struct cache));
	return *pool;
}

/* A client stores at most one key. Its lookups need nothing of us. */
static int serve(struct rdma_cm_id *id, struct rdma_share_pool *pool, int worker)
{
	struct ibv_qp_init_attr qp = { .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1, 0 } };
	struct cache *cache = pool->addr;
	struct slot *inbox = &cache->inboxes[worker];
	const struct welcome welcome = { rdma_share_iova(pool, cache->slots), pool->mr->rkey };
	struct rdma_conn_param param = {
		.private_data = &welcome,
		.private_data_len = sizeof(welcome),
		.responder_resources = 1,
	};
	struct pollfd events[2] = { { .events = POLLIN }, { .events = POLLIN } };
	struct ibv_wc wc;

	if (rdma_create_qp(id, pool->pd, &qp) || ibv_req_notify_cq(id->recv_cq, 0) ||
	    rdma_post_recv(id, NULL, inbox, sizeof(*inbox), pool->mr) || rdma_accept(id, &param))
		return -1;

	/* The only event that can come for the id is its end. */
	events[0].fd = id->channel->fd;
	events[1].fd = id->recv_cq_channel->fd;
	if (poll(events, 2, -1) < 0 || ibv_poll_cq(id->recv_cq, 1, &wc) != 1 || wc.status)
		return 0;
	cache->slots[cache_index(inbox)] = *inbox;
	return rdma_post_send(id, NULL, inbox, 1, pool->mr, 0) || poll(events, 1, -1) < 0;
}

static void work(const char *name, int first_port, int worker)
{
	struct rdma_addrinfo hints = { .ai_flags = RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP }, *at;
	struct rdma_cm_id *listener, *id;
	char port[16];

	snprintf(port, sizeof(port), "%d", first_port + worker);
	if (rdma_getaddrinfo("0.0.0.0", port, &hints, &at) ||
	    rdma_create_ep(&listener, at, NULL, NULL) || rdma_listen(listener, 16))
		err(1, "cannot listen on port %s", port);
	while (!rdma_get_request(listener, &id)) {
		if (serve(id, pool_on(name, id->verbs), worker))
			warn("cannot serve a client");
		rdma_disconnect(id);
		rdma_destroy_ep(id);
	}
	err(1, "cannot take a client");
}

/*
 * This process makes no RDMA call, not even rdma_get_devices(). Its children would
 * inherit one context, and a dead worker's QPs would stay until the last had gone.
 */
int main(int argc, char **argv)
{
	int count = argc == 4 ? atoi(argv[3]) : 0;
	pid_t workers[MAX_WORKERS] = { 0 }, dead = 0;

	if (count < 1 || count > MAX_WORKERS)
		errx(2, "usage: worker POOL PORT COUNT, with up to %d workers", MAX_WORKERS);
	for (;;) {
		for (int i = 0; i < count; i++) {
			if (workers[i] != dead)
				continue;
			workers[i] = fork();
			if (workers[i] < 0)
				err(1, "cannot start a worker");
			if (workers[i])
				continue;
			prctl(PR_SET_PDEATHSIG, SIGTERM);
			work(argv[1], atoi(argv[2]), i);
		}
		dead = wait(NULL);
		sleep(1);
	}
}
