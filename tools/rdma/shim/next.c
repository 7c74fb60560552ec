// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The functions that the shim stands in front of. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "shim.h"

static struct next {
	const char *name;
	const char *version;
	atomic_uintptr_t fn;
} table[] = {
	{ .name = "madvise" },
	{ .name = "open" },		{ .name = "open64" },
	{ .name = "openat" },		{ .name = "openat64" },
	{ .name = "__open_2" },		{ .name = "__open64_2" },
	{ .name = "__openat_2" },	{ .name = "__openat64_2" },
	{ .name = "fopen" },		{ .name = "fopen64" },
	{ .name = "freopen" },		{ .name = "freopen64" },
	{ .name = "creat" },		{ .name = "creat64" },
	{ .name = "shm_open" },
	{ .name = "truncate" },		{ .name = "truncate64" },
	{ .name = "ftruncate" },	{ .name = "ftruncate64" },
	{ .name = "fallocate" },	{ .name = "fallocate64" },
	{ .name = "ibv_reg_mr", .version = "IBVERBS_1.1" },
	{ .name = "ibv_reg_mr_iova", .version = "IBVERBS_1.7" },
	{ .name = "ibv_reg_mr_iova2", .version = "IBVERBS_1.8" },
	{}
};

static void *resolve(struct next *next)
{
	void *fn = (void *)atomic_load(&next->fn);

	if (!fn) {
		fn = next->version ? dlvsym(RTLD_NEXT, next->name, next->version) :
				     dlsym(RTLD_NEXT, next->name);
		atomic_store(&next->fn, (uintptr_t)fn);
	}
	return fn;
}

void *shim_next(const char *name)
{
	for (struct next *next = table; next->name; next++)
		if (!strcmp(next->name, name))
			return resolve(next);
	abort();
}

/* Later, dlsym() would clear the program's dlerror(), or run in a signal handler. */
static __attribute__((constructor)) void resolve_early(void)
{
	for (struct next *next = table; next->name; next++)
		resolve(next);
}
