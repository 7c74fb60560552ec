// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A server makes one offer of one pool under one name. */
#include <stdlib.h>
#include <string.h>
#include <rdma-share/verbs.h>

#include "clients.h"
#include "error.h"
#include "fd.h"
#include "provide.h"
#include "tag.h"

#define KNOWN_FLAGS	(2 * RDMA_SHARE_SERVE_NO_MAPPING - 1)
#define KNOWN_MASK	(2 * RDMA_SHARE_SERVE_ATTR_SLICE - 1)

struct rdma_share_server {
	struct pool_claim claim;
	struct pool_clients clients;
	struct pool *pool;
	bool own_pool;
	/* Holds only the fds of a restricted offer; a full one is the pool's. */
	struct pool_offer restricted;
	const struct pool_offer *offer;
	int state[POOL_NR_FDS];
};

static bool is_restricted(const struct rdma_share_serve_attr *attr)
{
	return (attr->flags & RDMA_SHARE_SERVE_READ_ONLY) ||
	       (attr->comp_mask & RDMA_SHARE_SERVE_ATTR_SLICE);
}

static int check_slice(const struct rdma_share_serve_attr *attr, uintmax_t size)
{
	if (!(attr->comp_mask & RDMA_SHARE_SERVE_ATTR_SLICE) ||
	    (attr->slice_length && attr->slice_length <= size &&
	     attr->slice_offset <= size - attr->slice_length))
		return 0;
	return pool_fail(EINVAL,
			 "a slice of %ju bytes at %ju is empty or leaves the pool; keep it within %ju bytes",
			 (uintmax_t)attr->slice_length, (uintmax_t)attr->slice_offset, size);
}

static int check_attr(const struct rdma_share_serve_attr *attr)
{
	const char *why = NULL;

	if (!attr || (!attr->size && !attr->file && !attr->pool))
		why = "the pool has no memory; give it --size, --file or --from";
	else if ((attr->comp_mask & ~KNOWN_MASK) || (attr->flags & ~KNOWN_FLAGS))
		why = "unknown bits in comp_mask or flags; zero them, or update librdma-share";
	else if (attr->size > INT64_MAX / 2)
		why = "the size is beyond any machine's memory; make it smaller";
	else if ((attr->comp_mask & RDMA_SHARE_SERVE_ATTR_MODE) && (attr->mode & ~0777))
		why = "the mode has more than permission bits; use one like 660";
	else if ((attr->flags & RDMA_SHARE_SERVE_FALLBACK) && is_restricted(attr))
		why = "only the kernel can enforce --read-only and --slice; drop --fallback";
	else if ((attr->flags & RDMA_SHARE_SERVE_NO_MAPPING) && !is_restricted(attr))
		why = "a full offer has a mapping; add --read-only or --slice to --no-mapping";
	else if (attr->pool && (attr->size || attr->file || attr->context || attr->device ||
				(attr->flags & RDMA_SHARE_SERVE_HUGEPAGES) ||
				(attr->flags & RDMA_SHARE_SERVE_RELAXED_ORDERING) ||
				(attr->comp_mask & RDMA_SHARE_SERVE_ATTR_NUMA_NODE)))
		why = "--from takes a pool as it is; drop memory, ordering and device options";
	else if (attr->pool && (attr->pool->flags & RDMA_SHARE_POOL_VIEW))
		why = "a restricted pool cannot be offered again; give --from the full pool";
	else if (attr->pool && (attr->pool->flags & RDMA_SHARE_POOL_PRIVATE) &&
		 !(attr->flags & RDMA_SHARE_SERVE_FALLBACK))
		why = "that pool has no shared registration; offer it whole, with --fallback";
	if (why)
		return pool_fail(EINVAL, "%s", why);
	return attr->size ? check_slice(attr, attr->size) : 0;
}

static int restrict_offer(struct pool_offer *offer, struct pool *pool,
			  const struct rdma_share_serve_attr *attr)
{
	struct rdma_share_range grant = { 0, pool->pub.length, pool->pub.access };
	int file = pool->offer.fds[POOL_FD_FILE];

	if (check_slice(attr, pool->pub.length))
		return -1;
	if (attr->comp_mask & RDMA_SHARE_SERVE_ATTR_SLICE) {
		grant.offset = attr->slice_offset;
		grant.length = attr->slice_length;
	}
	if (attr->flags & RDMA_SHARE_SERVE_READ_ONLY)
		grant.access &= POOL_ACCESS_READ | IBV_ACCESS_RELAXED_ORDERING;

	offer->msg = pool->offer.msg;
	offer->msg.flags = POOL_MSG_GRANTED;
	offer->msg.offset = grant.offset;
	offer->msg.length = grant.length;
	offer->msg.access = grant.access;
	offer->msg.lkey = 0;
	offer->msg.rkey = 0;
	offer->fds[POOL_FD_EXPORT] = rdma_share_grant_mr(pool->pub.mr, &grant);
	if (offer->fds[POOL_FD_EXPORT] < 0)
		return pool_fail(errno, "cannot restrict the pool: %s", rdma_share_strerror(errno));

	/* No fd is limited to part of a file. */
	if (grant.length != pool->pub.length || (attr->flags & RDMA_SHARE_SERVE_NO_MAPPING))
		return 0;
	offer->fds[POOL_FD_FILE] = pool_reopen(file, pool_open_mode(&offer->msg));
	/* Another user's pool cannot be reopened, and is offered with no mapping. */
	if (offer->fds[POOL_FD_FILE] < 0 && errno != EACCES)
		return pool_fail(errno, "cannot reopen the pool's file: %m");
	return 0;
}

/* On a kernel that cannot revoke, all clients get the offer's one grant. */
static void grant_each_client(struct rdma_share_server *server)
{
	struct rdma_share_pool *pub = &server->pool->pub;
	uint64_t caps;

	if (rdma_share_query(pub->context, &caps) || !(caps & RDMA_SHARE_CAP_REVOKE))
		return;
	server->clients.mr = pub->mr;
	server->clients.tag = pool_offer_tag(server->claim.dir, server->claim.name);
}

static int start(struct rdma_share_server *server, const char *name,
		 const struct rdma_share_serve_attr *attr)
{
	if (pool_claim_take(&server->claim, name, attr))
		return -1;
	server->pool = attr->pool ? to_pool(attr->pool) : pool_provide(&server->claim, attr);
	if (!server->pool)
		return -1;
	server->own_pool = !attr->pool;

	server->offer = is_restricted(attr) ? &server->restricted : &server->pool->offer;
	if (is_restricted(attr) && restrict_offer(&server->restricted, server->pool, attr))
		return -1;
	if (is_restricted(attr))
		grant_each_client(server);
	return pool_clients_open(&server->clients, server->claim.sock) ?:
	       pool_claim_publish(&server->claim);
}

static void stop(struct rdma_share_server *server)
{
	pool_claim_drop(&server->claim);
	pool_clients_close(&server->clients);
	pool_offer_close(&server->restricted);
}

struct rdma_share_server *rdma_share_serve(const char *name,
					   const struct rdma_share_serve_attr *attr)
{
	struct rdma_share_server *server;

	if (pool_name_check(name) || check_attr(attr))
		return NULL;
	server = calloc(1, sizeof(*server));
	if (!server) {
		pool_fail(ENOMEM, "out of memory");
		return NULL;
	}
	server->clients.epoll_fd = -1;
	memset(server->restricted.fds, -1, sizeof(server->restricted.fds));
	if (!start(server, name, attr))
		return server;

	stop(server);
	if (server->own_pool)
		pool_discard(server->pool);
	free(server);
	return NULL;
}

struct rdma_share_pool *rdma_share_server_pool(struct rdma_share_server *server)
{
	return &server->pool->pub;
}

int rdma_share_server_fd(struct rdma_share_server *server)
{
	return server->clients.epoll_fd;
}

int rdma_share_server_dispatch(struct rdma_share_server *server)
{
	return pool_clients_dispatch(&server->clients, server->offer);
}

int rdma_share_server_state(struct rdma_share_server *server, const int **fds)
{
	int count = 0;

	for (int i = 0; server->own_pool && i < POOL_NR_FDS; i++)
		if (server->pool->offer.fds[i] >= 0)
			server->state[count++] = server->pool->offer.fds[i];
	*fds = server->state;
	return count;
}

int rdma_share_server_close(struct rdma_share_server *server)
{
	stop(server);
	if (server->own_pool && rdma_share_leave(&server->pool->pub))
		return -1;
	free(server);
	return 0;
}
