// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The handles that are not what the shim would take them for: views, which
 * libibverbs takes for ordinary MRs, and PDs that the program shares itself.
 * Closing a context leaves its entries here, until their numbers are used again.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <infiniband/verbs.h>

#include "shim.h"

struct handle {
	int fd;
	uint32_t handle;
	uint32_t lkey;
	uint64_t release;
	bool own_pd;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *handles;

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
	return memcmp(a, b, offsetof(struct handle, lkey));
}

/* Returns a copy, which is all zeros if there is no such entry. */
static struct handle find(int fd, uint32_t handle, bool remove)
{
	struct handle key = { .fd = fd, .handle = handle }, copy = {}, **node, *entry = NULL;

	lock();
	node = tfind(&key, &handles, compare);
	if (node)
		copy = **node;
	if (node && remove) {
		entry = *node;
		tdelete(&key, &handles, compare);
	}
	unlock();
	free(entry);
	return copy;
}

/* Without an entry a view works, and its memory is released a little later. */
static void add(struct handle new)
{
	struct handle *entry = malloc(sizeof(*entry)), **node;

	if (!entry)
		return;
	*entry = new;
	lock();
	node = tsearch(entry, &handles, compare);
	if (node)
		**node = new;
	if (!node || *node != entry)
		free(entry);
	unlock();
}

void handles_add_view(const struct request *req)
{
	add((struct handle){ req->call.fd, req->mr.mr_handle, req->mr.lkey, req->release, false });
}

void handles_add_own_pd(int fd, uint32_t handle)
{
	add((struct handle){ .fd = fd, .handle = handle, .own_pd = true });
}

bool handles_is_own_pd(int fd, uint32_t handle)
{
	return find(fd, handle, false).own_pd;
}

uint64_t handles_remove(int fd, uint32_t handle)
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
	struct handle view = find(mr->context->cmd_fd, mr->handle, false);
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
