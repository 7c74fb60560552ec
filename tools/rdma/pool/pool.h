/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* One process's hold on a pool, be it a worker's or the server's. */
#ifndef POOL_POOL_H
#define POOL_POOL_H

#include <fcntl.h>
#include <rdma-share/pool.h>

#include "offer.h"

#define POOL_ACCESS_READ	IBV_ACCESS_REMOTE_READ
#define POOL_ACCESS_ALL		(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | \
				 IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

struct pool {
	struct rdma_share_pool pub;
	/* Its fds stay open, for a restarted server to find. */
	struct pool_offer offer;
	bool own_context;
	bool own_pd;
};

static inline struct pool *to_pool(struct rdma_share_pool *pub)
{
	return (struct pool *)pub;
}

static inline bool pool_writable(const struct pool_msg *msg)
{
	return msg->access & IBV_ACCESS_LOCAL_WRITE;
}

static inline int pool_open_mode(const struct pool_msg *msg)
{
	return pool_writable(msg) ? O_RDWR : O_RDONLY;
}

struct pool *pool_alloc(void);
/* Takes a pool in any state, and keeps errno and the last error. */
void pool_discard(struct pool *pool);

/* Use @context, or open @device, or the only device if that is NULL too. */
int pool_use_device(struct pool *pool, struct ibv_context *context, const char *device);
int pool_map(struct pool *pool);
/* Register the mapping in a PD that cannot be shared. */
int pool_register_private(struct pool *pool);
/* Turn pool->offer into a mapping, a PD and an MR. */
int pool_attach(struct pool *pool, const char *name,
		const struct rdma_share_join_attr *attr);
/* Explain why @length bytes could not be pinned. */
int pool_pin_failed(int err, uintmax_t length);

/* memory.c: each puts a file in pool->offer. */
int pool_open_file(struct pool *pool, const struct rdma_share_serve_attr *attr);
int pool_make_file(struct pool *pool, const char *name,
		   const struct rdma_share_serve_attr *attr);
/* Map that file and allocate all its pages. */
int pool_populate(struct pool *pool, const struct rdma_share_serve_attr *attr);

#endif /* POOL_POOL_H */
