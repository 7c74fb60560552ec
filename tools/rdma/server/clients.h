/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A server's connections. Nothing here blocks. */
#ifndef SERVER_CLIENTS_H
#define SERVER_CLIENTS_H

#include <sys/queue.h>
#include <sys/types.h>

#include "../pool/offer.h"

/**
 * struct pool_clients - Those who have connected, and what they are to get
 * @epoll_fd: The server's
 * @unread: Those who have yet to read their offer
 * @count: How many
 * @budget: How many there may be
 * @offer: If it is granted, each client gets grants of its own
 * @mrs: What those are made from
 * @tag: Their POOL_TAG_OFFER bits
 * @marks: To choose each client's from, or NULL for the offer's own
 * @uid: The server's user
 */
struct pool_clients {
	int epoll_fd;
	LIST_HEAD(, pool_client) unread;
	unsigned int count;
	unsigned int budget;
	const struct pool_offer *offer;
	struct ibv_mr *const *mrs;
	uint64_t tag;
	const int *marks;
	uid_t uid;
};

void pool_clients_offer(struct pool_clients *clients, const struct pool_offer *offer);
/* Answers a bounded number. Returns -1 with errno set if accept() fails. */
int pool_clients_accept(struct pool_clients *clients, int listener);
/* Forget one client, or all, if it has read its offer. */
void pool_clients_wake(struct pool_clients *clients, struct pool_client *client);
void pool_clients_sweep(struct pool_clients *clients);
void pool_clients_close(struct pool_clients *clients);

#endif /* SERVER_CLIENTS_H */
