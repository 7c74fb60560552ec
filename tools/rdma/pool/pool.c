// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Joining and leaving. Nothing here touches the pages of a shared pool. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <rdma-share/verbs.h>

#include "error.h"
#include "pool.h"

#define LARGEST_PAGE	(1 << 30)

struct pool *pool_alloc(void)
{
	struct pool *pool = calloc(1, sizeof(*pool));

	if (!pool) {
		pool_fail(ENOMEM, "out of memory");
		return NULL;
	}
	memset(pool->offer.fds, -1, sizeof(pool->offer.fds));
	return pool;
}

/* Returns an errno. After a failure it can be called again. */
static int release(struct pool *pool)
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
	if (pool->own_context)
		ibv_close_device(pub->context);
	if (pub->addr)
		munmap(pub->addr, pub->length);
	pool_offer_close(&pool->offer);
	free(pool);
	return 0;
}

void pool_discard(struct pool *pool)
{
	int err = errno;

	release(pool);
	errno = err;
}

int rdma_share_leave(struct rdma_share_pool *pub)
{
	int err = release(to_pool(pub));

	if (err)
		return pool_fail(err, "cannot leave the pool: %m; destroy what is in its PD first");
	return 0;
}

int rdma_share_pool_fd(struct rdma_share_pool *pub)
{
	int fd = to_pool(pub)->offer.fds[POOL_FD_EXPORT];

	return fd >= 0 ? fd : pool_fail(EOPNOTSUPP, "a private registration has no fd to wait on");
}

static struct ibv_device *pick_device(struct ibv_device **list, int count, const char *name)
{
	char names[256] = "";

	if (!count) {
		pool_fail(ENODEV,
			  "there is no RDMA device; load a driver, or add one with 'rdma link add'");
		return NULL;
	}
	for (int i = 0; i < count; i++) {
		const char *found = ibv_get_device_name(list[i]);
		size_t used = strlen(names);

		if (name ? !strcmp(name, found) : count == 1)
			return list[i];
		snprintf(names + used, sizeof(names) - used, "%s%s", i ? ", " : "", found);
	}
	if (name)
		pool_fail(ENODEV, "no RDMA device is named '%s'; use one of: %s", name, names);
	else
		pool_fail(EINVAL, "there are %d RDMA devices; choose one with --device: %s",
			  count, names);
	return NULL;
}

int pool_use_device(struct pool *pool, struct ibv_context *context, const char *name)
{
	struct ibv_device **list, *device;
	int count = 0;

	if (context) {
		const char *actual = ibv_get_device_name(context->device);

		if (name && strcmp(name, actual))
			return pool_fail(EXDEV,
					 "the pool is on %s but the context is on %s; open %s instead",
					 name, actual, name);
		pool->pub.context = context;
		return 0;
	}

	list = ibv_get_device_list(&count);
	device = pick_device(list, list ? count : 0, name);
	if (device) {
		context = ibv_open_device(device);
		if (!context)
			pool_fail(errno, "cannot open %s: %m; check access to /dev/infiniband/%s",
				  ibv_get_device_name(device), device->dev_name);
	}
	if (list)
		ibv_free_device_list(list);
	pool->pub.context = context;
	pool->own_context = context;
	return context ? 0 : -1;
}

int pool_map(struct pool *pool)
{
	const struct pool_msg *msg = &pool->offer.msg;
	void *addr;

	pool->pub.length = msg->length;
	pool->pub.offset = msg->offset;
	pool->pub.access = msg->access;
	if (pool->pub.length != msg->length)
		return pool_fail(EOVERFLOW, "the pool is too large for a 32-bit program");
	if (pool->offer.fds[POOL_FD_FILE] < 0)
		return 0;

	addr = mmap(NULL, msg->length, PROT_READ | (pool_writable(msg) ? PROT_WRITE : 0),
		    MAP_SHARED, pool->offer.fds[POOL_FD_FILE], msg->offset);
	if (addr == MAP_FAILED)
		return pool_fail(errno, "cannot map the pool's %zu bytes: %m", pool->pub.length);
	pool->pub.addr = addr;
	return 0;
}

int pool_pin_failed(int err, uintmax_t length)
{
	struct rlimit limit;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if ((err == ENOMEM || err == EPERM) && limit.rlim_cur != RLIM_INFINITY)
		return pool_fail(ENOMEM,
				 "cannot pin %ju KiB: the memlock limit is %ju KiB for all of this user's pools; raise it with 'ulimit -l' or LimitMEMLOCK=",
				 (length + 1023) / 1024, (uintmax_t)limit.rlim_cur / 1024);
	return pool_fail(err, "cannot register %ju bytes: %s", length,
			 err == EAGAIN ? rdma_share_strerror(err) : strerror(err));
}

static int verb_failed(const char *what)
{
	return pool_fail(errno, "cannot %s: %s", what, rdma_share_strerror(errno));
}

static int need_pd(struct pool *pool, struct ibv_pd *(*alloc)(struct ibv_context *context))
{
	if (pool->pub.pd)
		return 0;
	pool->own_pd = true;
	pool->pub.pd = alloc(pool->pub.context);
	return pool->pub.pd ? 0 : verb_failed("allocate a PD");
}

int pool_register_private(struct pool *pool)
{
	struct rdma_share_pool *pub = &pool->pub;

	if (need_pd(pool, ibv_alloc_pd))
		return -1;
	/* Not every driver honours an IOVA other than the address. */
	pub->iova = (uintptr_t)pub->addr;
	pub->flags |= RDMA_SHARE_POOL_PRIVATE;
	pub->mr = ibv_reg_mr(pub->pd, pub->addr, pub->length, pub->access);
	return pub->mr ? 0 : pool_pin_failed(errno, pub->length);
}

static int make_view(struct pool *pool)
{
	struct rdma_share_pool *pub = &pool->pub;
	struct rdma_share_range all = { 0, pub->length, pub->access };
	/* An adapter can use a huge page only if the IOVA keeps its offset in it. */
	uint64_t iova = pub->addr ? (uintptr_t)pub->addr : pub->offset % LARGEST_PAGE;
	struct rdma_share_mr_info info;

	/* In an ordinary PD, libmlx5 takes the IOVA of a short receive for a pointer. */
	if (need_pd(pool, pub->addr ? ibv_alloc_pd : rdma_share_alloc_pd))
		return -1;
	pub->mr = rdma_share_view_mr(pub->pd, pool->offer.fds[POOL_FD_EXPORT], &all, &iova, &info);
	if (!pub->mr)
		return verb_failed("make a view of the pool");
	pub->iova = info.iova;
	pub->flags |= RDMA_SHARE_POOL_VIEW;
	return 0;
}

static int take_handles(struct pool *pool)
{
	int fd = pool->offer.fds[POOL_FD_EXPORT];
	struct rdma_share_pool *pub = &pool->pub;
	struct rdma_share_mr_info info;

	pool->own_pd = true;
	pub->pd = rdma_share_import_pd(pub->context, fd);
	if (!pub->pd)
		return verb_failed("import the pool's PD");
	pub->mr = rdma_share_import_mr(pub->pd, fd, &info);
	if (!pub->mr)
		return verb_failed("import the pool's MR");
	pub->iova = info.iova;
	return 0;
}

int pool_attach(struct pool *pool, const char *name,
		const struct rdma_share_join_attr *attr)
{
	bool shared = pool->offer.fds[POOL_FD_EXPORT] >= 0;

	if (!shared && !(attr->flags & RDMA_SHARE_JOIN_FALLBACK))
		return pool_fail(EPROTONOSUPPORT,
				 "pool '%s' has no shared registration, as its kernel or driver cannot share; ask for the fallback to a private one",
				 name);
	if (pool_use_device(pool, attr->pd ? attr->pd->context : attr->context,
			    pool->offer.msg.device) || pool_map(pool))
		return -1;

	pool->pub.pd = attr->pd;
	if (!shared)
		return pool_register_private(pool);
	if (attr->pd || (pool->offer.msg.flags & POOL_MSG_GRANTED))
		return make_view(pool);
	return take_handles(pool);
}

struct rdma_share_pool *rdma_share_join(const char *name,
					const struct rdma_share_join_attr *attr)
{
	static const struct rdma_share_join_attr defaults;
	struct pool *pool;

	attr = attr ?: &defaults;
	if (attr->comp_mask || (attr->flags & ~RDMA_SHARE_JOIN_FALLBACK)) {
		pool_fail(EINVAL,
			  "unknown bits in comp_mask or flags; zero the attributes, or update librdma-share");
		return NULL;
	}
	if (attr->pd && attr->context && attr->pd->context != attr->context) {
		pool_fail(EINVAL, "the PD is not in the context given; pass only the PD");
		return NULL;
	}

	pool = pool_alloc();
	if (!pool)
		return NULL;
	if (pool_offer_fetch(name, attr->timeout_ms, &pool->offer) ||
	    pool_attach(pool, name, attr)) {
		pool_discard(pool);
		return NULL;
	}
	return &pool->pub;
}
