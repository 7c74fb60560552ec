// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* client ADDRESS PORT KEY [VALUE]: look a key up, or store it. It knows nothing of pools. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <rdma/rdma_verbs.h>

#include "cache.h"

#define TRIES	100

static struct slot wanted, found;
static struct rdma_cm_id *id;

static void complete(int posted, int (*get)(struct rdma_cm_id *id, struct ibv_wc *wc))
{
	struct ibv_wc wc;

	if (posted || get(id, &wc) < 0)
		err(1, "cannot reach the cache");
	if (wc.status)
		errx(1, "cannot reach the cache: %s", ibv_wc_status_str(wc.status));
}

static void store(struct ibv_mr *reply)
{
	struct ibv_mr *mr = rdma_reg_msgs(id, &wanted, sizeof(wanted));

	wanted.check = cache_check(&wanted);
	complete(!mr || rdma_post_recv(id, NULL, &found, 1, reply) ||
		 rdma_post_send(id, NULL, &wanted, sizeof(wanted), mr, 0), rdma_get_recv_comp);
}

static void look_up(struct ibv_mr *mr, struct welcome cache)
{
	uint64_t slot = cache.slots + cache_index(&wanted) * sizeof(found);
	int tries = TRIES;

	do {
		complete(rdma_post_read(id, NULL, &found, sizeof(found), mr, IBV_SEND_SIGNALED,
					slot, cache.rkey), rdma_get_send_comp);
	} while (found.check != cache_check(&found) && --tries);
	/* A worker that died while storing leaves a slot that never checks. */
	if (!tries || memcmp(found.key, wanted.key, sizeof(found.key)))
		errx(1, "no such key");
	printf("%.*s\n", (int)sizeof(found.value), found.value);
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *at;
	struct ibv_qp_init_attr qp = { .cap = { 1, 1, 1, 1, 0 } };
	struct welcome cache;
	struct ibv_mr *mr;

	if (argc < 4 || argc > 5 || !*argv[3])
		errx(2, "usage: client ADDRESS PORT KEY [VALUE]");
	if (strlen(argv[3]) >= sizeof(wanted.key) ||
	    (argv[4] && strlen(argv[4]) >= sizeof(wanted.value)))
		errx(2, "a key has up to %zu bytes, and a value %zu", sizeof(wanted.key) - 1,
		     sizeof(wanted.value) - 1);
	strcpy(wanted.key, argv[3]);
	strcpy(wanted.value, argv[4] ? argv[4] : "");

	if (rdma_getaddrinfo(argv[1], argv[2], &hints, &at) || rdma_create_ep(&id, at, NULL, &qp) ||
	    rdma_connect(id, NULL))
		err(1, "cannot connect to %s port %s", argv[1], argv[2]);
	if (id->event->param.conn.private_data_len < sizeof(cache))
		errx(1, "that is not a cache");
	memcpy(&cache, id->event->param.conn.private_data, sizeof(cache));
	/* On iWARP, what is read arrives as a remote write. */
	mr = rdma_reg_write(id, &found, sizeof(found));
	if (!mr)
		err(1, "cannot register a buffer");

	if (argv[4])
		store(mr);
	else
		look_up(mr, cache);
	return rdma_disconnect(id);
}
