// SPDX-License-Identifier: GPL-2.0
/*
 * Random steps. The kernel decides which pages are huge, so no step may let a
 * program see that: a file of the large zone is cut only between huge pages.
 */
#include <sys/param.h>

#include "actor.h"
#include "vm.h"

#define PICK(rng, ...) \
	pick(rng, (const int []){ __VA_ARGS__ }, sizeof((int []){ __VA_ARGS__ }) / sizeof(int))

static int pick(struct rng *rng, const int *choices, size_t count)
{
	return choices[rng_below(rng, count)];
}

const char *deed_name(enum deed deed)
{
	static const char *const names[DEEDS] = {
		"reg", "dereg", "stamp", "look", "map", "unmap", "remap", "protect", "advise",
		"lock", "punch", "truncate", "write-file", "poison", "uffd-on", "uffd-copy",
		"uffd-off", "fork", "exec", "exit", "collapse", "split", "migrate", "swap",
		"die-registering",
	};

	return names[deed];
}

struct step step_draw_range(struct rng *rng, enum deed deed, enum zone zone)
{
	struct step step = { .deed = deed, .zone = zone };

	step.count = PICK(rng, 1, 1, 2, 3, 5, 8, 11, ZONE_UNITS);
	step.first = rng_below(rng, ZONE_UNITS - step.count + 1);
	return step;
}

static void widen_to_huge_pages(struct step *step)
{
	unsigned int end = roundup(step->first + step->count, UNITS_PER_HUGE_PAGE);

	step->first -= step->first % UNITS_PER_HUGE_PAGE;
	step->count = end - step->first;
}

void step_draw_map(struct rng *rng, struct step *step)
{
	step->deed = DO_MAP;
	if (step->zone == LARGE_ZONE) {
		step->arg = PICK(rng, LARGE_FILE, HUGETLB_FILE, ANON_PRIVATE, ANON_THP,
				 ANON_HUGETLB);
		widen_to_huge_pages(step);
	} else {
		step->arg = PICK(rng, SMALL_FILE, SMALL_FILE, SMALL_FILE, OTHER_SMALL_FILE,
				 SMALL_FILE_READ_ONLY, SMALL_FILE_PRIVATE, ANON_SHARED,
				 ANON_PRIVATE, ANON_PRIVATE, ANON_PRIVATE);
	}
	step->to = rng_one_in(rng, 4) ? ZONE_UNITS - step->count - step->first : step->first;
}

struct step step_draw_change(struct rng *rng, enum zone zone)
{
	enum deed deed = PICK(rng, DO_MAP, DO_MAP, DO_UNMAP, DO_REMAP, DO_PROTECT, DO_PROTECT,
			      DO_ADVISE, DO_ADVISE, DO_ADVISE, DO_ADVISE, DO_LOCK, DO_PUNCH,
			      DO_PUNCH, DO_TRUNCATE, DO_POISON, DO_COLLAPSE, DO_MIGRATE, DO_SWAP);
	struct step step = step_draw_range(rng, deed, zone);
	bool large = zone == LARGE_ZONE;

	switch (deed) {
	case DO_MAP:
		step_draw_map(rng, &step);
		break;
	case DO_REMAP:
		step.count = MIN(step.count, 4);
		step.to = (step.first / 4 + 2) % 4 * 4;
		step.arg = PICK(rng, 0, MREMAP_DONTUNMAP);
		break;
	case DO_PROTECT:
		step.arg = PICK(rng, PROT_NONE, PROT_READ, PROT_READ, PROT_WRITE,
				PROT_READ | PROT_WRITE, PROT_READ | PROT_WRITE);
		break;
	case DO_ADVISE:
		step.arg = PICK(rng, MADV_DONTNEED, MADV_DONTNEED, MADV_DONTNEED_LOCKED,
				MADV_DONTFORK, MADV_DOFORK, MADV_WIPEONFORK, MADV_POPULATE_READ,
				MADV_MERGEABLE, MADV_UNMERGEABLE);
		if (!large && rng_one_in(rng, 3))
			step.arg = PICK(rng, MADV_REMOVE, MADV_GUARD_INSTALL, MADV_GUARD_REMOVE);
		break;
	case DO_LOCK:
		step.arg = rng_one_in(rng, 3);
		break;
	case DO_PUNCH:
	case DO_TRUNCATE:
		step.arg = large ? PICK(rng, LARGE_FILE, HUGETLB_FILE) :
				   PICK(rng, SMALL_FILE, SMALL_FILE, OTHER_SMALL_FILE);
		if (large)
			widen_to_huge_pages(&step);
		break;
	case DO_POISON:
		step.count = 1;
		if (large)
			step.deed = DO_SPLIT;
		break;
	case DO_COLLAPSE:
		if (large)
			widen_to_huge_pages(&step);
		else
			step.deed = DO_MIGRATE;
		break;
	default:
		break;
	}
	return step;
}
