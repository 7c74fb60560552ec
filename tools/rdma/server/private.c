// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <pthread.h>

#include "../pool/fd.h"
#include "private.h"

static LIST_HEAD(, pool_private) entries;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void pool_private_lock(void)
{
	pthread_mutex_lock(&lock);
}

void pool_private_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

void pool_private_add(struct pool_private *entry, int *fd)
{
	entry->fd = fd;
	LIST_INSERT_HEAD(&entries, entry, link);
}

static void close_all(void)
{
	struct pool_private *entry;

	LIST_FOREACH(entry, &entries, link)
		pool_close(entry->fd);
	pool_private_unlock();
}

static void __attribute__((constructor)) watch_forks(void)
{
	pthread_atfork(pool_private_lock, pool_private_unlock, close_all);
}
