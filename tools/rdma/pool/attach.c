// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* From an offer to a context, a PD and an MR. Nothing here touches a shared pool's pages. */
#include <string.h>
#include <sys/resource.h>
#include <rdma-share/verbs.h>

#include "device.h"
#include "error.h"
#include "fd.h"
#include "pool.h"
#include "rdmacm.h"

#define LARGEST_PAGE	(1 << 30)

int pool_detach(struct pool *pool)
{
	struct rdma_share_pool *pub = &pool->pub;
	int err = pub->mr ? ibv_dereg_mr(pub->mr) : 0;

	/* EIO: the device has gone, and taken its objects along. */
	if (err && err != EIO)
		return err;
	pub->mr = NULL;
	err = pool->own_pd && pub->pd ? ibv_dealloc_pd(pub->pd) : 0;
	if (err && err != EIO)
		return err;
	pub->pd = NULL;
	if (pool->loan)
		pool_rdmacm_return(&pool->loan);
	else if (pool->own_context && pub->context)
		ibv_close_device(pub->context);
	pub->context = NULL;
	return 0;
}

int pool_pin_failed(int err, uintmax_t length)
{
	struct rlimit limit;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if ((err == ENOMEM || err == EPERM) && limit.rlim_cur != RLIM_INFINITY)
		return pool_fail(ENOMEM,
				 "cannot pin %ju KiB: the memlock limit is %ju KiB for all of this user's registrations; raise it with 'ulimit -l' or LimitMEMLOCK=",
				 (length + 1023) / 1024, (uintmax_t)limit.rlim_cur / 1024);
	return pool_fail(err, "cannot register %ju bytes: %s", length,
			 err == EAGAIN || err == EIO ? rdma_share_strerror(err) : strerror(err));
}

static int other_device(const struct pool_offer *offer, struct ibv_context *context)
{
	char names[256] = "", actual[POOL_DEVICE_MAX];

	for (unsigned int i = 0; i < offer->more.nr_regs; i++)
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
			 i ? " and " : "", offer->more.regs[i].device);
	return pool_fail(EXDEV, "the pool is on %s but the context is on %s; open %s instead",
			 names, pool_device_name(context->device, actual),
			 offer->more.regs[0].device);
}

static int verb_failed(struct pool *pool, const struct pool_offer *offer, const char *what)
{
	if (errno == EXDEV)
		return other_device(offer, pool->pub.context);
	return pool_fail(errno, "cannot %s: %s", what, rdma_share_strerror(errno));
}

int pool_find_reg(const struct pool_offer *offer, struct ibv_context *context)
{
	for (unsigned int i = 0; i < offer->more.nr_regs; i++)
		if (offer->more.regs[i].uverbs == pool_device_uverbs(context->device))
			return i;
	return other_device(offer, context);
}

/* The device that the pool had, or else the first that this process can open */
static int open_context(struct pool *pool, const struct pool_offer *offer)
{
	const char *last = pool->offer.more.regs[pool->reg].device;

	if (pool->with_rdmacm && !*last && offer->more.nr_regs + offer->missing.count > 1)
		return pool_blame("context", EINVAL,
				  "pool '%s' is on several devices, and rdma_create_qp() needs its PD on the id's; join with id->verbs as the context, or set RDMA_SHARE_JOIN_OWN_CONTEXT",
				  pool->name);
	for (int any = !*last; any < 2; any++) {
		for (unsigned int i = 0; i < offer->more.nr_regs; i++) {
			const struct pool_reg *reg = &offer->more.regs[i];

			if (!any && strcmp(last, reg->device))
				continue;
			if (pool->with_rdmacm)
				pool->pub.context = pool_rdmacm_borrow(reg, &pool->loan);
			else
				pool->pub.context = pool_device_open_reg(reg);
			if (pool->pub.context)
				return i;
		}
	}
	return -1;
}

static int get_pd(struct pool *pool, const struct pool_offer *offer, int fd)
{
	struct rdma_share_pool *pub = &pool->pub;

	if (pool->shared_pd)
		pub->pd = rdma_share_import_pd(pub->context, fd);
	/* In an ordinary PD, libmlx5 takes the IOVA of a short receive for a pointer. */
	else if (offer->fds[POOL_FD_FILE] < 0)
		pub->pd = rdma_share_alloc_pd(pub->context);
	else
		pub->pd = ibv_alloc_pd(pub->context);
	if (pub->pd)
		return 0;
	return verb_failed(pool, offer, pool->shared_pd ? "import the pool's PD" : "allocate a PD");
}

/* Sets the MR, the IOVA and the flags of @next. */
static int get_mr(struct pool *pool, const struct pool_offer *offer, int fd,
		  struct rdma_share_pool *next)
{
	struct rdma_share_range all = { 0, next->length, next->access };
	struct rdma_share_mr_info info;

	/* An adapter can use a huge page only if the IOVA keeps its offset in it. */
	next->iova = next->addr ? (uintptr_t)next->addr : next->offset % LARGEST_PAGE;
	if (fd < 0) {
		/* Not every driver honours an IOVA other than the address. */
		next->flags |= RDMA_SHARE_POOL_PRIVATE;
		next->mr = ibv_reg_mr(next->pd, next->addr, next->length, next->access);
		return next->mr ? 0 : pool_pin_failed(errno, next->length);
	}

	if (pool->shared_pd && !(pool->join_flags & RDMA_SHARE_JOIN_POINTERS)) {
		next->mr = rdma_share_import_mr(next->pd, fd, &info);
		next->iova = next->mr ? info.iova : pool->pub.iova;
		if (next->mr)
			return 0;
		/* A server that could not take the PD back has another. The QPs are in this. */
		if (errno != EINVAL || !pool->pub.mr)
			return verb_failed(pool, offer, "import the pool's MR");
	}
	next->flags |= RDMA_SHARE_POOL_VIEW;
	next->mr = rdma_share_view_mr(next->pd, fd, &all, &next->iova, NULL);
	return next->mr ? 0 : verb_failed(pool, offer, "make a view of the pool");
}

void pool_adopt_offer(struct pool *pool, struct pool_offer *offer, unsigned int reg)
{
	pool_offer_close(&pool->offer);
	pool->offer.msg = offer->msg;
	memcpy(&pool->offer.more, &offer->more,
	       offsetof(struct pool_more, regs) + offer->more.nr_regs * sizeof(struct pool_reg));
	memcpy(pool->offer.via, offer->via, sizeof(offer->via));
	pool->offer.missing = offer->missing;
	memcpy(pool->offer.fds, offer->fds, sizeof(offer->fds));
	memset(offer->fds, -1, sizeof(offer->fds));
	pool->reg = reg;
}

int pool_attach_mr(struct pool *pool, struct pool_offer *offer, unsigned int reg)
{
	bool mapped = offer->fds[POOL_FD_FILE] >= 0;
	int fd = offer->fds[pool_export_slot(reg)];
	struct rdma_share_pool next = pool->pub;

	if (fd < 0 && (!mapped || !(pool->join_flags & RDMA_SHARE_JOIN_FALLBACK)))
		return pool_fail(EPROTONOSUPPORT,
				 "pool '%s' has no shared registration, as its kernel or driver cannot share; ask for the fallback to a private one",
				 pool->name);
	if (offer->msg.length != (size_t)offer->msg.length)
		return pool_fail(EOVERFLOW, "the pool is too large for a 32-bit program");
	if (mapped && pool_map(&pool->map, offer, offer->msg.length))
		return -1;

	next.addr = pool->map.addr;
	next.length = offer->msg.length;
	next.offset = offer->msg.offset;
	next.access = offer->msg.access;
	next.flags &= RDMA_SHARE_POOL_RECLAIMED | RDMA_SHARE_POOL_REPLACING | RDMA_SHARE_POOL_FOUND;
	if (mapped && pool->map.length < next.length) {
		next.length = pool->map.length;
		next.flags |= RDMA_SHARE_POOL_PARTIAL;
	}
	if (get_mr(pool, offer, fd, &next))
		return -1;
	/* A program that serves a pool expects what ibv_reg_mr() would have given it. */
	if (pool->served)
		next.mr->addr = next.addr;
	pool->pub = next;
	pool_adopt_offer(pool, offer, reg);
	return 0;
}

int pool_attach(struct pool *pool, struct pool_offer *offer,
		const struct rdma_share_join_attr *attr)
{
	struct ibv_context *context = attr->pd ? attr->pd->context : attr->context;
	int reg, fd, err;

	if (pool_offer_usable(offer, pool->name))
		return -1;
	reg = context ? pool_find_reg(offer, context) : open_context(pool, offer);
	if (reg < 0)
		return -1;

	fd = offer->fds[pool_export_slot(reg)];
	pool->own_context = !context;
	pool->own_pd = !attr->pd;
	pool->shared_pd = !attr->pd && fd >= 0 && !(offer->msg.flags & POOL_MSG_GRANTED);
	pool->pub.context = context ?: pool->pub.context;
	pool->pub.pd = attr->pd;
	if ((attr->pd || !get_pd(pool, offer, fd)) && !pool_attach_mr(pool, offer, reg))
		return 0;

	err = errno;
	pool_detach(pool);
	errno = err;
	return -1;
}
