// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The MRs of this process that are views, which libibverbs takes for ordinary ones.
 * Closing a context leaves its entries here, until their numbers are used again.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <infiniband/verbs.h>

#include "shim.h"

struct view {
	int fd;
	uint32_t handle;
	uint32_t lkey;
	uint64_t release;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *views;

static void lock(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

static __attribute__((constructor)) void guard_forks(void)
{
	pthread_atfork(lock, unlock, unlock);
}

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct view, lkey));
}

/* Returns a copy, which is all zeros if there is no such view. */
static struct view find(int fd, uint32_t handle, bool remove)
{
	struct view key = { .fd = fd, .handle = handle }, copy = {}, **node, *view = NULL;

	lock();
	node = tfind(&key, &views, compare);
	if (node)
		copy = **node;
	if (node && remove) {
		view = *node;
		tdelete(&key, &views, compare);
	}
	unlock();
	free(view);
	return copy;
}

/* Without an entry a view works, and its memory is released a little later. */
void views_add(const struct request *req)
{
	struct view *view = malloc(sizeof(*view)), **node;

	if (!view)
		return;
	*view = (struct view){ req->call.fd, req->mr.mr_handle, req->mr.lkey, req->release };
	lock();
	node = tsearch(view, &views, compare);
	if (node && *node != view)
		**node = *view;
	if (!node || *node != view)
		free(view);
	unlock();
}

uint64_t views_remove(int fd, uint32_t handle)
{
	return find(fd, handle, true).release;
}

/*
 * The kernel refuses a view too, but libibverbs would tell the program that this
 * had spoilt the MR. The provider's library leads to the right libibverbs, which
 * need not be in the global scope.
 */
int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	struct view view = find(mr->context->cmd_fd, mr->handle, false);
	typeof(ibv_rereg_mr) *next = NULL;
	void *provider = NULL;
	Dl_info info;

	if (view.lkey && view.lkey == mr->lkey) {
		if (shim_first(NOTICE_REREGISTER))
			shim_say("refused to re-register shared memory; deregister it and register it again");
		errno = EINVAL;
		return IBV_REREG_MR_ERR_INPUT;
	}

	if (dladdr(mr->context->ops.poll_cq, &info))
		provider = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (provider) {
		next = dlsym(provider, "ibv_rereg_mr");
		dlclose(provider);
	}
	/* The program, or another preloaded library, may have its own poll_cq(). */
	if (!next || next == ibv_rereg_mr)
		next = dlsym(RTLD_NEXT, "ibv_rereg_mr");
	return next(mr, flags, pd, addr, length, access);
}
