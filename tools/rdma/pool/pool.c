// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Joining and leaving. */
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "fd.h"
#include "pool.h"
#include "rdmacm.h"

#define KNOWN_FLAGS	(2 * RDMA_SHARE_JOIN_OWN_CONTEXT - 1)

static struct pool *pool_alloc(const char *name, const struct rdma_share_join_attr *attr)
{
	struct pool *pool = calloc(1, sizeof(*pool));

	if (pool_no_memory(pool))
		return NULL;
	memset(pool->offer.fds, -1, sizeof(pool->offer.fds));
	pool->event_fd = -1;
	pool->timer_fd = -1;
	pool->pid = getpid();
	pool->join_flags = attr->flags;
	strcpy(pool->name, name);
	return pool;
}

/* Keeps errno. */
static void pool_free(struct pool *pool)
{
	pool_unmap(&pool->map);
	pool_offer_close(&pool->offer);
	pool_close(&pool->event_fd);
	pool_close(&pool->timer_fd);
	free(pool->dir);
	free(pool);
}

int rdma_share_leave(struct rdma_share_pool *pub)
{
	struct pool *pool = to_pool(pub);
	int err = 0;

	if (pool->pid == getpid()) {
		err = pool_detach(pool);
	} else if (pool->own_context && pub->context && !pool->loan) {
		/* ibv_close_device() may destroy objects of the provider's. */
		close(pub->context->cmd_fd);
		close(pub->context->async_fd);
	}
	if (err)
		return pool_fail(err, "cannot leave the pool: %m; destroy what is in its PD first");
	pool_free(pool);
	return 0;
}

int rdma_share_pool_fd(struct rdma_share_pool *pub)
{
	int fd = pool_export_fd(to_pool(pub));

	return fd >= 0 ? fd : pool_fail(EOPNOTSUPP, "a private registration has no fd to wait on");
}

int pool_check_join_attr(const struct rdma_share_join_attr *attr)
{
	if (attr->comp_mask || (attr->flags & ~KNOWN_FLAGS))
		return pool_fail(EINVAL,
				 "unknown bits in comp_mask or flags; zero the attributes, or update librdma-share");
	if (attr->pd && attr->context && attr->pd->context != attr->context)
		return pool_fail(EINVAL, "the PD is not in the context given; pass only the PD");
	return 0;
}

/* Takes @offer if it has been received, and frees @pool on failure. */
static struct pool *finish(struct pool *pool, int failed, struct pool_offer *offer,
			   const struct rdma_share_join_attr *attr)
{
	if (!failed && !pool_attach(pool, offer, attr))
		return pool;
	if (!failed)
		pool_offer_close(offer);
	pool_free(pool);
	return NULL;
}

struct pool *pool_hold(const char *dir, const char *name, const struct pool_offer *served,
		       const struct rdma_share_join_attr *attr)
{
	struct pool *pool = pool_alloc(name, attr);
	struct pool_offer offer;

	if (!pool)
		return NULL;
	pool->served = served;
	pool->dir = strdup(dir);
	return finish(pool, pool_no_memory(pool->dir) ?: pool_offer_copy(&offer, served), &offer,
		      attr);
}

struct rdma_share_pool *rdma_share_join(const char *name,
					const struct rdma_share_join_attr *attr)
{
	static const struct rdma_share_join_attr defaults;
	struct pool_offer offer;
	struct pool *pool;
	int64_t deadline;
	bool with_rdmacm;

	attr = attr ?: &defaults;
	if (pool_check_join_attr(attr) || pool_name_check(name))
		return NULL;

	with_rdmacm = !attr->context && !attr->pd && !(attr->flags & RDMA_SHARE_JOIN_OWN_CONTEXT) &&
		      pool_rdmacm_is_used(__builtin_return_address(0));
	deadline = pool_deadline(attr->timeout_ms);
	do {
		pool = pool_alloc(name, attr);
		if (!pool)
			break;
		pool->with_rdmacm = with_rdmacm;
		pool = finish(pool, pool_offer_find(name, deadline, &offer, &pool->dir), &offer,
			      attr);
	} while (!pool && (attr->flags & RDMA_SHARE_JOIN_WAIT) && pool_try_again(deadline));
	return pool ? &pool->pub : NULL;
}
