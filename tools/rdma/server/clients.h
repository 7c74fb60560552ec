/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A server's connections. Nothing here blocks. */
#ifndef SERVER_CLIENTS_H
#define SERVER_CLIENTS_H

#include <sys/queue.h>
#include <sys/types.h>

#include "../pool/offer.h"

#define POOL_BATCH	64

/**
 * struct pool_clients - Those who have connected, and what they are to get
 * @waiting: Connections that have yet to be answered
 * @nr_waiting: How many
 * @unread: Those who may have yet to read their offer
 * @count: How many
 * @budget: How many there may be
 * @swept: All have been looked at in this batch
 * @offer: If it is granted, each client gets grants of its own
 * @mrs: What those are made from
 * @tag: Their POOL_TAG_OFFER bits
 * @marks: To choose each client's from, or NULL for the offer's own
 * @uid: The server's user
 */
struct pool_clients {
	int waiting[POOL_BATCH];
	unsigned int nr_waiting;
	LIST_HEAD(, pool_client) unread;
	unsigned int count;
	unsigned int budget;
	bool swept;
	const struct pool_offer *offer;
	struct ibv_mr *const *mrs;
	uint64_t tag;
	const int *marks;
	uid_t uid;
};

void pool_clients_offer(struct pool_clients *clients, const struct pool_offer *offer);
/* Takes a batch, while none is waiting. Returns -1 with errno set if accept() fails. */
int pool_clients_accept(struct pool_clients *clients, int listener);
/* Answer that batch: with the offer, unless the server is @busy. */
void pool_clients_greet(struct pool_clients *clients, bool busy);
/* Forget the connections of @pid, or of all if that is 0, whose offers have been read. */
void pool_clients_sweep(struct pool_clients *clients, pid_t pid);
void pool_clients_close(struct pool_clients *clients);

#endif /* SERVER_CLIENTS_H */
