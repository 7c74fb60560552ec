// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Private memory is shared under an MMU notifier. A process's first one locks
 * each of its mappings, once in its life.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "bench.h"
#include "kinds.h"
#include "lib/proc.h"

struct trial {
	size_t size;
	int mappings;
};

/* Each is in use, and every other one is read-only, so that no two merge. */
static void add_mappings(int count)
{
	size_t page = getpagesize();
	char *area = mmap(NULL, (count + 1) * page, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	need_sys(area == MAP_FAILED ? -1 : 0, "map memory");
	for (int i = 0; i < count; i += 2)
		need_sys(mprotect(area + i * page, page, PROT_READ), "make a mapping");
}

static void register_twice(const struct trial *t, const struct range *range, const char *when)
{
	double first, second;
	struct ibv_mr *mr = register_timed(range, &first);

	second = time_range((void *)range);
	deregister_timed(mr);
	if (!when)
		return;
	reportf(&first, 1, "notifier/%zu/%d/%s/first", t->size, t->mappings, when);
	reportf(&second, 1, "notifier/%zu/%d/%s/second", t->size, t->mappings, when);
}

static PROC_FN(new_process, arg, fd)
{
	struct range range = { .pd = open_pd(&dev), .size = getpagesize(), .access = ACCESS_RW };
	const struct trial *t = arg;
	struct memory m;

	add_mappings(t->mappings);
	memory_open(&m, "private", t->size);
	range.start = m.start;
	/* One page takes no notifier, and faults in the code. */
	register_twice(t, &range, NULL);
	range.size = t->size;
	register_twice(t, &range, "new");
	register_twice(t, &range, "later");
	return 0;
}

void bench_notifier(void)
{
	const size_t large = quick ? 4 * MB : 128 * MB;
	const int many = quick ? 100 : 10000;
	struct trial trials[] = { { 2 * MB, 0 }, { 2 * MB, many }, { large, 0 }, { large, many } };
	struct proc child;

	for (size_t i = 0; i < ARRAY_SIZE(trials); i++)
		need_ok(proc_serve(&child) ?:
			proc_call(&child, new_process, &trials[i], sizeof(*trials), NULL) ?:
			proc_wait(&child), "measure a new process");
}
