// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* libibverbs' entry points for registering memory. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <rdma-share/pool.h>
#include <rdma-share/verbs.h>

#include "../pool/offer.h"
#include "shim.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define WRITE_ACCESS \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define VIEW_ACCESS \
	(WRITE_ACCESS | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_OPTIONAL_RANGE)

struct request {
	struct ibv_pd *pd;
	void *addr;
	size_t length;
	uint64_t iova;
	unsigned int access;
};

/*
 * libibverbs' older entry points call ibv_reg_mr_iova2() through the PLT. That
 * is how a caller of ibv_reg_mr@IBVERBS_1.0 reaches us, and how a request that
 * we have passed on comes back.
 */
static __thread bool passing_on;

/* Pinned pages are all present, so a hole was made by a call that we missed. */
static void look_for_holes(const struct handover *pool)
{
	struct stat64 st;

	if (!fstat64(pool->file_fd, &st) && shim_is_pool_file(&st) &&
	    (uint64_t)st.st_blocks * 512 < pool->length)
		shim_stop_sharing("something");
}

/* Why a view would not behave as the registration does, or NULL. */
static const char *obstacle(const struct handover *pool, const struct request *req,
			    const struct shim_mapping *map)
{
	if (req->access & IBV_ACCESS_ON_DEMAND)
		return "it asks for on-demand paging";
	if (req->access & ~VIEW_ACCESS)
		return "it asks for an access flag that a view cannot have";
	if (!map->whole)
		return "the range is not within one mapping";
	if (!map->shared)
		return "the mapping is private";
	if (!map->readable)
		return "the mapping is not readable";
	if (!map->writable && (req->access & WRITE_ACCESS))
		return "it asks to write to a read-only mapping";
	if (map->offset < pool->offset || req->length > pool->length ||
	    map->offset - pool->offset > pool->length - req->length)
		return "the range leaves the pool";
	look_for_holes(pool);
	if (shim_stopped_sharing())
		return "pages of the pool were discarded";
	return NULL;
}

/* Each of these returns NULL and sets *@mr, or returns why it could not. */
static const char *view_from_fd(int fd, const struct request *req,
				uint64_t offset, struct ibv_mr **mr)
{
	struct rdma_share_range range = { offset, req->length, req->access };

	*mr = rdma_share_view_mr(req->pd, fd, &range, &req->iova, NULL);
	if (!*mr)
		return rdma_share_strerror(errno);
	(*mr)->addr = req->addr;
	return NULL;
}

static const char *view_from_server(const struct handover *pool,
				    const struct request *req, uint64_t offset,
				    struct ibv_mr **mr)
{
	const char *why = "the name now belongs to another pool";
	struct pool_offer offer;

	if (pool_offer_fetch(pool->name, 0, &offer))
		return rdma_share_last_error();
	if (offer.msg.file_dev == pool->file_dev &&
	    offer.msg.file_ino == pool->file_ino && offer.msg.offset == pool->offset)
		why = view_from_fd(offer.fds[POOL_FD_EXPORT], req, offset, mr);
	pool_offer_close(&offer);
	return why;
}

static const char *view(const struct handover *pool, const struct request *req,
			const struct shim_mapping *map, struct ibv_mr **mr)
{
	uint64_t offset = map->offset - pool->offset;
	const char *why = obstacle(pool, req, map);

	if (why)
		return why;
	if (handover_export_id(pool->export_fd) == pool->export_id)
		return view_from_fd(pool->export_fd, req, offset, mr);
	return view_from_server(pool, req, offset, mr);
}

/* Returns whether the request is settled: with a view, or NULL if refused. */
static bool settle(const struct handover *pool, const struct request *req,
		   struct ibv_mr **mr)
{
	bool verbose = pool->flags & HANDOVER_VERBOSE;
	bool refuse = pool->flags & HANDOVER_STRICT;
	struct shim_mapping map;
	const char *why;
	char text[128];

	if (shim_find_mapping(req->addr, req->length, &map)) {
		snprintf(text, sizeof(text), "cannot read the mappings in /proc: %m");
		why = text;
	} else if (map.in_file) {
		why = view(pool, req, &map, mr);
	} else {
		why = "it is not pool memory";
		refuse = false;
	}

	if (!why) {
		if (verbose)
			shim_say("shared %zu bytes at %p: offset %llu of pool '%s'",
				 req->length, req->addr, map.offset - pool->offset, pool->name);
		return true;
	}
	if (refuse)
		shim_say("refused %zu bytes at %p (--strict): %s", req->length,
			 req->addr, why);
	else if (verbose)
		shim_say("passed on %zu bytes at %p: %s", req->length, req->addr, why);
	return refuse;
}

static bool intercept(const struct request *req, struct ibv_mr **mr)
{
	const struct handover *pool = shim_pool();
	int err = errno, cancel;
	bool settled;

	*mr = NULL;
	if (!pool || passing_on)
		return false;

	/* Reading /proc must not make registering a cancellation point. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	settled = settle(pool, req, mr);
	pthread_setcancelstate(cancel, NULL);

	errno = settled && !*mr ? EPERM : err;
	passing_on = !settled;
	return settled;
}

static struct ibv_mr *passed_on(struct ibv_mr *mr)
{
	passing_on = false;
	return mr;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	struct request req = { pd, addr, length, (uintptr_t)addr, access };
	struct ibv_mr *mr;

	if (intercept(&req, &mr))
		return mr;
	return passed_on(NEXT(ibv_reg_mr)(pd, addr, length, access));
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length,
			       uint64_t iova, int access)
{
	struct request req = { pd, addr, length, iova, access };
	struct ibv_mr *mr;

	if (intercept(&req, &mr))
		return mr;
	return passed_on(NEXT(ibv_reg_mr_iova)(pd, addr, length, iova, access));
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
				uint64_t iova, unsigned int access)
{
	struct request req = { pd, addr, length, iova, access };
	struct ibv_mr *mr;

	if (intercept(&req, &mr))
		return mr;
	return passed_on(NEXT(ibv_reg_mr_iova2)(pd, addr, length, iova, access));
}
