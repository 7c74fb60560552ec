// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <pthread.h>

#include "../pool/fd.h"
#include "bell.h"

static LIST_HEAD(, pool_bell) bells = LIST_HEAD_INITIALIZER(bells);
static pthread_mutex_t bells_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_bells(void)
{
	pthread_mutex_lock(&bells_lock);
}

static void unlock_bells(void)
{
	pthread_mutex_unlock(&bells_lock);
}

/* A forked worker that kept the write end would keep the bell from ringing. */
static void drop_ropes(void)
{
	struct pool_bell *bell;

	LIST_FOREACH(bell, &bells, link)
		pool_close(&bell->rope);
	unlock_bells();
}

static void watch_forks(void)
{
	pthread_atfork(lock_bells, unlock_bells, drop_ropes);
}

void pool_bell_ring(struct pool_bell *bell)
{
	if (bell->fd < 0)
		return;
	lock_bells();
	LIST_REMOVE(bell, link);
	pool_close(&bell->rope);
	unlock_bells();
	pool_close(&bell->fd);
}

int pool_bell_renew(struct pool_bell *bell)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int fds[2], ret;

	pthread_once(&once, watch_forks);
	pool_bell_ring(bell);
	lock_bells();
	ret = pipe2(fds, O_CLOEXEC);
	if (!ret) {
		bell->fd = fds[0];
		bell->rope = fds[1];
		LIST_INSERT_HEAD(&bells, bell, link);
	}
	unlock_bells();
	return ret;
}
