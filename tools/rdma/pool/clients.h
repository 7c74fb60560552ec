/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A server's connections. */
#ifndef POOL_CLIENTS_H
#define POOL_CLIENTS_H

#include <sys/queue.h>

#include "offer.h"

struct pool_clients {
	int epoll_fd;
	int listener;
	LIST_HEAD(, pool_client) unread;
	unsigned int count;
	unsigned int budget;
	/* If this is set, each client gets a grant of its own, with the offer's tag. */
	struct ibv_mr *mr;
	uint64_t tag;
};

int pool_clients_open(struct pool_clients *clients, int listener);
/* Hands @offer to those who have connected. Does bounded work, and never blocks. */
int pool_clients_dispatch(struct pool_clients *clients, const struct pool_offer *offer);
void pool_clients_close(struct pool_clients *clients);

#endif /* POOL_CLIENTS_H */
