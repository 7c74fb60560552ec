// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Following a pool from one registration to the next.
 *
 * An offer comes with a bell, a pipe that hangs up when the server changes its
 * offer or ends. A holder then asks for the offer again, which brings a new bell.
 * While there is no server it has none, and asks by the clock. So a server keeps
 * no list of holders, and its successor needs none.
 */
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <rdma-share/verbs.h>

#include "device.h"
#include "error.h"
#include "fd.h"
#include "pool.h"
#include "proc.h"

#define RETRY_SECONDS	1

/* Other processes have these files too, so closing one would leave it in the set. */
static int watch_offer(struct pool *pool, int op)
{
	const int fds[] = {
		pool->wake == POOL_WAKE_ON_CHANGE ? pool->offer.fds[POOL_FD_BELL] : -1,
		pool->wake != POOL_WAKE_NEVER && pool->pub.mr ? pool_export_fd(pool) : -1,
	};

	for (int i = 0; i < 2; i++)
		if (fds[i] >= 0 && epoll_ctl(pool->event_fd, op, fds[i], &(struct epoll_event){}))
			return -1;
	return 0;
}

static void arm(struct pool *pool)
{
	struct itimerspec timer = {};
	int err = errno;

	if (watch_offer(pool, EPOLL_CTL_ADD) || pool->wake == POOL_WAKE_SOON ||
	    (pool->wake == POOL_WAKE_ON_CHANGE && pool->offer.fds[POOL_FD_BELL] < 0))
		timer.it_value.tv_sec = RETRY_SECONDS;
	if (pool->wake == POOL_WAKE_NOW)
		timer.it_value = (struct timespec){ .tv_nsec = 1 };
	timerfd_settime(pool->timer_fd, 0, &timer, NULL);
	errno = err;
}

int rdma_share_event_fd(struct rdma_share_pool *pub)
{
	struct epoll_event event = { .events = EPOLLIN };
	struct pool *pool = to_pool(pub);

	if (pool->event_fd >= 0)
		return pool->event_fd;
	pool->event_fd = epoll_create1(EPOLL_CLOEXEC);
	pool->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (pool->event_fd < 0 || pool->timer_fd < 0 ||
	    epoll_ctl(pool->event_fd, EPOLL_CTL_ADD, pool->timer_fd, &event)) {
		pool_close(&pool->event_fd);
		pool_close(&pool->timer_fd);
		return pool_fail(errno, "cannot make the pool's event fd: %m");
	}
	arm(pool);
	return pool->event_fd;
}

/* A driver that cannot end its contexts keeps them working, and waits for us. */
static bool device_gone(struct pool *pool)
{
	uint64_t now = pool_device_serial(pool_device_uverbs(pool->pub.context->device));
	uint64_t caps;

	return now != pool->offer.more.regs[pool->reg].serial ||
	       (rdma_share_query(pool->pub.context, &caps) && errno == EIO);
}

static bool same_terms(const struct pool_offer *a, const struct pool_offer *b)
{
	return a->msg.offset == b->msg.offset && a->msg.access == b->msg.access &&
	       a->msg.length <= b->msg.length &&
	       !((a->msg.flags ^ b->msg.flags) & POOL_MSG_GRANTED) &&
	       (a->fds[POOL_FD_FILE] < 0) == (b->fds[POOL_FD_FILE] < 0);
}

static bool same_registration(struct pool *pool, const struct pool_offer *offer, int fd)
{
	struct proc_hold ours, theirs;

	if (offer->msg.length != pool->offer.msg.length)
		return false;
	if (fd < 0 || pool_export_fd(pool) < 0)
		return fd == pool_export_fd(pool) && offer->more.epoch == pool->offer.more.epoch;
	return proc_own_export_hold(pool_export_fd(pool), &ours) &&
	       proc_own_export_hold(fd, &theirs) && proc_same_mr(&ours, &theirs);
}

static int change_mr(struct pool *pool, struct pool_offer *offer, struct ibv_mr **old)
{
	int reg = pool_offer_usable(offer, pool->name) ?: pool_find_reg(offer, pool->pub.context);
	struct ibv_mr *before = pool->pub.mr;
	int *fd;

	if (reg < 0)
		return -1;
	fd = &offer->fds[pool_export_slot(reg)];
	if (same_registration(pool, offer, *fd)) {
		/* The grant to watch is the one that the view came from. */
		pool_move_fd(fd, &pool->offer.fds[pool_export_slot(pool->reg)]);
		pool_adopt_offer(pool, offer, reg);
		return RDMA_SHARE_UNCHANGED;
	}

	if (pool_attach_mr(pool, offer, reg))
		return -1;
	if (old)
		*old = before;
	else
		ibv_dereg_mr(before);
	return RDMA_SHARE_MOVED;
}

static int take_offer(struct pool *pool, struct pool_offer *offer,
		      const struct rdma_share_join_attr *attr, struct ibv_mr **old)
{
	int ret;

	if (!pool_same_memory(&pool->offer, offer) || !same_terms(&pool->offer, offer)) {
		pool->wake = POOL_WAKE_NEVER;
		return pool_fail(ESTALE,
				 "'%s' is now %s; leave, and join it again", pool->name,
				 pool_same_memory(&pool->offer, offer) ? "offered on other terms" :
				 "another pool, with other contents");
	}

	if (pool->pub.mr)
		ret = change_mr(pool, offer, old);
	else
		ret = pool_attach(pool, offer, attr) ?: RDMA_SHARE_MOVED;

	/* In these cases only the server can help, and it will ring when it has. */
	if (ret < 0 && (errno == EXDEV || !offer->more.nr_regs))
		pool_move_fd(&pool->offer.fds[POOL_FD_BELL], &offer->fds[POOL_FD_BELL]);
	else if (ret < 0)
		return ret;
	pool->wake = POOL_WAKE_ON_CHANGE;
	return ret;
}

static int tell_gone(struct pool *pool)
{
	pool->gone = true;
	pool->wake = POOL_WAKE_NOW;
	return RDMA_SHARE_DEVICE_GONE;
}

static int move_once(struct pool *pool, const struct rdma_share_join_attr *attr, int64_t deadline,
		     struct ibv_mr **old)
{
	bool hung_up = pool->pub.mr && pool_hung_up(pool_export_fd(pool));
	struct pool_offer offer;
	int ret, err;

	pool->wake = POOL_WAKE_SOON;
	if (pool->pub.mr && device_gone(pool))
		return tell_gone(pool);
	if (hung_up) {
		pool->wake = POOL_WAKE_NEVER;
		return pool_fail(EKEYREVOKED, "this client of '%s' has been revoked", pool->name);
	}

	if (pool->served ? pool_offer_copy(&offer, pool->served) :
			   pool_offer_fetch_at(pool->dir, pool->name, deadline, &offer))
		return -1;
	ret = take_offer(pool, &offer, attr, old);
	pool_offer_close(&offer);
	err = errno;
	if (ret < 0 && pool->pub.mr && device_gone(pool))
		return tell_gone(pool);
	errno = err;
	return ret;
}

static int move(struct pool *pool, const struct rdma_share_join_attr *attr, struct ibv_mr **old)
{
	bool wait = (attr->flags & RDMA_SHARE_JOIN_WAIT) && !pool->served;
	int64_t deadline = pool_deadline(attr->timeout_ms);
	int ret = pool->gone ? pool_detach(pool) : 0;

	pool->wake = POOL_WAKE_SOON;
	if (ret)
		return pool_fail(ret,
				 "cannot close the device that has gone: %m; destroy what is in the pool's PD first");
	pool->gone = false;
	/* What the caller gave to the join, only the caller can replace. */
	if (!pool->pub.mr && !attr->pd && (!pool->own_pd || (!pool->own_context && !attr->context)))
		return RDMA_SHARE_UNCHANGED;

	do {
		ret = move_once(pool, attr, deadline, old);
	} while (ret < 0 && wait && pool_try_again(deadline));
	if (ret < 0 && !wait && (pool_absent(errno) || (errno == EXDEV && !pool->pub.mr)))
		return RDMA_SHARE_UNCHANGED;
	return ret;
}

int rdma_share_move(struct rdma_share_pool *pub, const struct rdma_share_join_attr *attr,
		    struct ibv_mr **old)
{
	static const struct rdma_share_join_attr defaults;
	struct pool *pool = to_pool(pub);
	int ret;

	attr = attr ?: &defaults;
	if (old)
		*old = NULL;
	if (pool_check_join_attr(attr))
		return -1;
	if (pool->pid != getpid())
		return pool_fail(EPERM,
				 "only the process that joined '%s' can move; leave, and join it again",
				 pool->name);
	if (pool->event_fd >= 0)
		watch_offer(pool, EPOLL_CTL_DEL);
	ret = move(pool, attr, old);
	if (pool->event_fd >= 0)
		arm(pool);
	return ret;
}
