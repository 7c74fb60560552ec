// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What a program pays that has nothing to share: each kind of memory, at each size. */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <rdma/ib_user_ioctl_verbs.h>

#include "bench.h"
#include "kinds.h"

#define MAX_ROUNDS 21

/* 2 MiB is the least whose pins are shared, and 36 KiB the least that a domain reuses. */
static const size_t sizes[] = { 4 * KB, 36 * KB, 256 * KB, 2 * MB, 16 * MB, 128 * MB, GB, 8 * GB };

/**
 * struct state - How one kind of memory can be, other than warm and aligned
 * @kind: That kind
 * @name: For its series
 * @advice: What puts it so, before each registration
 * @offset: How far from a page boundary the registration starts and ends
 */
static const struct state {
	const char *kind;
	const char *name;
	int advice;
	size_t offset;
} states[] = {
	{ "memfd", "memfd-unaligned", MADV_NORMAL, 16 },
	{ "memfd", "memfd-fresh", MADV_DONTNEED, 0 },
	{ "memfd", "memfd-untouched", MADV_REMOVE, 0 },
	{ "private-thp", "private-thp-unaligned", MADV_NORMAL, 16 },
	{ "private", "private-unaligned", MADV_NORMAL, 16 },
	{ "private", "private-untouched", MADV_DONTNEED, 0 },
};

/* The first pages that a process gets are scattered by chance, so use the last. */
static void measure_size(struct ibv_pd *pd, const struct memory *m, const struct state *state,
			 size_t size)
{
	double first[MAX_ROUNDS], last[MAX_ROUNDS], both[MAX_ROUNDS], again[MAX_ROUNDS];
	int rounds = quick || size >= GB ? 1 : size > 2 * MB ? 3 : MAX_ROUNDS;
	char *start = m->start + m->size - size;
	struct range range = { pd, start + state->offset, size - 2 * state->offset, m->access };
	struct ibv_mr *mr;

	for (int i = 0; i < rounds; i++) {
		need_sys(madvise(start, size, state->advice), "prepare the memory");
		last[i] = deregister_timed(register_timed(&range, &first[i]));
		both[i] = first[i] + last[i];
	}
	reportf(first, rounds, "first/%s/%zu/register", state->name, size);
	reportf(last, rounds, "first/%s/%zu/deregister", state->name, size);
	reportf(both, rounds, "first/%s/%zu/both", state->name, size);
	if (state->advice != MADV_NORMAL || size > 16 * MB)
		return;

	/* Fixed costs show only at small sizes. "second" and "adapters" have the large. */
	mr = register_range(&range);
	for (int i = 0; i < rounds; i++)
		again[i] = time_range(&range);
	deregister_timed(mr);
	reportf(again, rounds, "first/%s/%zu/again", state->name, size);
}

static void measure_state(const struct memory *m, const struct state *state)
{
	if (!memory_is_wanted(state->name))
		return;
	for (int d = 0; d < device_count; d++) {
		/* The stock rxe cannot register more, so there would be nothing to compare. */
		size_t most = devices[d].driver_id == RDMA_DRIVER_RXE ? GB : SIZE_MAX;
		struct ibv_pd *pd = open_pd(&devices[d]);
		/* Without another MR, each would build the kernel's tables of handles anew. */
		struct ibv_mr *other = register_range(&(struct range){ pd, (char *)&most, 1, 0 });

		dev = devices[d];
		for (size_t i = 0; i < ARRAY_SIZE(sizes) && sizes[i] <= MIN(largest, most); i++)
			measure_size(pd, m, state, sizes[i]);
		deregister_timed(other);
		close_pd(pd);
	}
	dev = devices[0];
}

static void measure_kind(const char *kind)
{
	bool wanted = memory_is_wanted(kind);
	struct memory m;

	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		wanted |= !strcmp(states[i].kind, kind) && memory_is_wanted(states[i].name);
	if (!wanted)
		return;
	memory_open(&m, kind, largest);
	measure_state(&m, &(struct state){ kind, kind, MADV_NORMAL, 0 });
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		if (!strcmp(states[i].kind, kind))
			measure_state(&m, &states[i]);
	memory_close(&m);
}

/* Making the memory takes longer than registering it, so all devices use the same. */
void bench_first(void)
{
	if (dev.ibv != devices[0].ibv)
		return;
	take_first_notifier();
	for (const struct kind *kind = kinds; kind->name; kind++)
		measure_kind(kind->name);
}
