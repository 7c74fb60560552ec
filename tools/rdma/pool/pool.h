/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* One process's hold on a pool, be it a worker's or that of a program which serves it. */
#ifndef POOL_POOL_H
#define POOL_POOL_H

#include <rdma-share/pool.h>

#include "mapping.h"
#include "name.h"

#define POOL_ACCESS_READ	IBV_ACCESS_REMOTE_READ
#define POOL_ACCESS_PEERS_WRITE	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define POOL_ACCESS_ALL		(IBV_ACCESS_LOCAL_WRITE | POOL_ACCESS_READ | \
				 POOL_ACCESS_PEERS_WRITE)

/* What makes the event fd readable */
enum pool_wake {
	POOL_WAKE_ON_CHANGE,
	POOL_WAKE_NOW,
	POOL_WAKE_SOON,
	POOL_WAKE_NEVER,
};

/**
 * struct pool - A hold
 * @pub: What the caller sees
 * @offer: What it was made from. The fds stay open, for a restarted server to find.
 * @reg: Which of the offer's registrations is in use
 * @map: Its mapping, if it has one
 * @name: The offer's
 * @dir: Where that was found
 * @served: The current offer of the server that this hold belongs to, or NULL
 * @pid: The process that made it. A child has its handles too, and must not destroy them.
 * @join_flags: RDMA_SHARE_JOIN_*
 * @with_rdmacm: A context that the library finds is to be librdmacm's
 * @loan: Keeps that one
 * @own_context: The library found the context
 * @own_pd: The library made the PD handle
 * @shared_pd: That is for the pool's own PD
 * @gone: The caller has been told that its device has gone
 * @wake: See move.c
 * @event_fd: An epoll fd, or -1 until it is asked for
 * @timer_fd: In that
 */
struct pool {
	struct rdma_share_pool pub;
	struct pool_offer offer;
	unsigned int reg;
	struct pool_mapping map;
	char name[POOL_NAME_MAX + 1];
	char *dir;
	const struct pool_offer *served;
	pid_t pid;
	uint32_t join_flags;
	bool with_rdmacm;
	struct ibv_context **loan;
	bool own_context;
	bool own_pd;
	bool shared_pd;
	bool gone;
	enum pool_wake wake;
	int event_fd;
	int timer_fd;
};

static inline struct pool *to_pool(struct rdma_share_pool *pub)
{
	return (struct pool *)pub;
}

static inline int pool_export_fd(const struct pool *pool)
{
	return pool->offer.fds[pool_export_slot(pool->reg)];
}

int pool_check_join_attr(const struct rdma_share_join_attr *attr);
/* A hold on what a server in this thread offers */
struct pool *pool_hold(const char *dir, const char *name, const struct pool_offer *served,
		       const struct rdma_share_join_attr *attr);

/* attach.c */

/* Which of @offer's registrations is on @context's device, or -1 */
int pool_find_reg(const struct pool_offer *offer, struct ibv_context *context);
/*
 * Give @pool a context, a PD and an MR from @offer, and then make that its offer,
 * leaving none in @offer. After a failure the pool has none of the three.
 */
int pool_attach(struct pool *pool, struct pool_offer *offer,
		const struct rdma_share_join_attr *attr);
/* The same for an MR alone. pub.mr is overwritten, and a failure changes nothing. */
int pool_attach_mr(struct pool *pool, struct pool_offer *offer, unsigned int reg);
void pool_adopt_offer(struct pool *pool, struct pool_offer *offer, unsigned int reg);
/* Release the three. Returns an errno, after which it can be called again. */
int pool_detach(struct pool *pool);
/* Explain why @length bytes could not be pinned. */
int pool_pin_failed(int err, uintmax_t length);

#endif /* POOL_POOL_H */
