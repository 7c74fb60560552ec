// SPDX-License-Identifier: GPL-2.0
/*
 * A registration gives the pages and the errors that it would if nothing were
 * shared. The model is this kernel with shared_pin_min at 0: the same random
 * steps are taken that way and then with sharing, and each result, and each word
 * that a key or a process sees, must be the same.
 *
 * RDMA_SHARE_SEED chooses the steps, and RDMA_SHARE_SCALE multiplies them.
 */
#include "pins_director.h"

#define SCENES 300
/* No scene sees this many things. */
#define MAX_SEEN (16 * ZONE_UNITS)

/* What the model saw, and how far the run under way has got */
static struct {
	uint64_t *seen;
	size_t count;
	bool is_model;
} trace;

static void see(uint64_t value)
{
	uint64_t *expected = &trace.seen[trace.count++];

	if (trace.is_model)
		*expected = value;
	if (value != *expected)
		fprintf(stderr, "# saw %#llx, and without sharing %#llx\n",
			(unsigned long long)value, (unsigned long long)*expected);
	MUST(value == *expected);
}

static struct outcome take(int actor, struct step step)
{
	struct outcome outcome = ask(actor, step);

	if (step.deed < DO_COLLAPSE)
		see(outcome.ret);
	for (unsigned int i = 0; step.deed == DO_LOOK && i < step.count; i++)
		see(outcome.words[i]);
	return outcome;
}

static void read_key(const struct key *key)
{
	use_key(key, IBV_WR_RDMA_READ);
	for (unsigned int i = 0; i < key->step.count; i++)
		see(port.words[i]);
}

/* Without touching them, it leaves the page tables as they are. */
static void move_words(int actor, const struct key *key, bool touch)
{
	if (key->step.zone == SMALL_ZONE && one_in(2))
		take(actor, same_range(&key->step, DO_WRITE_FILE, SMALL_FILE));
	if (touch)
		take(actor, same_range(&key->step, DO_STAMP, 0));
	read_key(key);
	if (key->step.arg == ACCESS_RW && one_in(2))
		use_key(key, IBV_WR_RDMA_WRITE);
	if (touch)
		take(actor, same_range(&key->step, DO_LOOK, 0));
}

static bool add_key(int actor, struct step step)
{
	struct key *key = &d.keys[below(KEYS)];
	struct outcome outcome;
	long pinned;

	if (key->step.count) {
		read_key(key);
		drop_key(key, below(ACTORS));
		check_counts(false);
	}
	pinned = pinned_pages();
	outcome = take(actor, step);
	if (outcome.ret)
		return false;

	*key = (struct key){ step, outcome.handle, outcome.rkey };
	d.shared += pinned_pages() - pinned < key_pages(key);
	move_words(actor, key, !one_in(3));
	return true;
}

static void mend(int actor, const struct step *range)
{
	struct step steps[3];
	int count = draw_mending(range, steps);

	for (int i = 0; i < count; i++)
		take(actor, steps[i]);
}

/* Whether write-only memory can be pinned for reading depends on its page tables, so fill them. */
static void change(int actor, enum zone zone)
{
	struct step step = step_draw_change(&d.rng, zone);

	if (step.deed == DO_PROTECT && step.arg == PROT_WRITE)
		take(actor, same_range(&step, DO_LOOK, 0));
	take(actor, step);
}

/* Pin, change, and pin again: the shortest way to a wrong page */
static void change_between_keys(int actor, enum zone zone)
{
	struct step step = draw_reg(zone);

	if (!add_key(actor, step))
		mend(actor, &step);
	if (one_in(2))
		add_key(actor, step);
	change(one_in(4) ? below(ACTORS) : actor, zone);
	step.arg = one_in(4) ? ACCESS_READ : ACCESS_RW;
	if (!add_key(actor, step) && !one_in(4))
		mend(actor, &step);
}

/* What faults there depends on no page table that a registration might have filled. */
static void register_under_uffd(int actor)
{
	const unsigned int modes[] = { UFFDIO_REGISTER_MODE_MISSING, UFFDIO_REGISTER_MODE_WP,
				       UFFDIO_REGISTER_MODE_MINOR };
	unsigned int mode = modes[below(ARRAY_SIZE(modes))];
	struct step step = draw_reg(SMALL_ZONE);
	struct step page = { .first = step.first + below(step.count), .count = 1 };

	if (take(actor, same_range(&step, DO_STAMP, 0)).ret)
		return;
	add_key(actor, step);
	if (mode == UFFDIO_REGISTER_MODE_MISSING)
		take(actor, same_range(&page, DO_ADVISE, MADV_REMOVE));
	if (mode != UFFDIO_REGISTER_MODE_WP)
		take(actor, same_range(&page, DO_ADVISE, MADV_DONTNEED_LOCKED));
	take(actor, same_range(&step, DO_UFFD_ON, mode));
	add_key(actor, step);
	if (mode == UFFDIO_REGISTER_MODE_MISSING) {
		take(actor, same_range(&page, DO_UFFD_COPY, 0));
		add_key(actor, step);
	}
	take(actor, same_range(&step, DO_UFFD_OFF, 0));
}

/* Only what a PMD maps can be collapsed. A smaller huge page must come from a fault. */
static bool can_collapse(size_t huge)
{
	return huge == thp_pmd_size();
}

/*
 * Pinned pages are not collapsed, split, moved or swapped, so this starts with new
 * ones. Each turn pins them one deed earlier.
 */
static void move_pages_around(int actor, unsigned int turn)
{
	struct step half = { .zone = LARGE_ZONE, .first = below(2) * UNITS_PER_HUGE_PAGE,
			     .count = UNITS_PER_HUGE_PAGE };
	struct step unit = { .zone = LARGE_ZONE, .first = half.first + 1, .count = 1 };
	enum deed deeds[] = { DO_COLLAPSE, DO_SPLIT, DO_MIGRATE, DO_SWAP };
	enum memory memory = can_collapse(d.stage.huge) ? ANON_PRIVATE : ANON_THP;
	unsigned int pinned_from = ARRAY_SIZE(deeds) - turn % ARRAY_SIZE(deeds);

	take(actor, same_range(&half, DO_MAP, memory));
	take(actor, same_range(&half, DO_STAMP, 0));
	for (unsigned int i = 0; i < ARRAY_SIZE(deeds); i++) {
		take(actor, same_range(i ? &unit : &half, deeds[i], 0));
		if (i + 1 >= pinned_from)
			add_key(actor, same_range(&unit, DO_REG, ACCESS_RW));
	}
}

static void play_scene(unsigned int scene, int actor)
{
	enum zone zone = one_in(10) ? LARGE_ZONE : SMALL_ZONE;
	const struct key *key = &d.keys[below(KEYS)];
	unsigned int dice = below(100);

	/* The rare ones come in turn, so that no seed misses them. */
	if (scene % 100 == 50)
		exec_actor(actor);
	else if (scene % 25 == 10)
		move_pages_around(actor, scene / 25);
	else if (scene % 15 == 7)
		register_under_uffd(actor);
	else if (scene % 15 == 14)
		fork_actor(actor, (actor + 1 + below(ACTORS - 1)) % ACTORS);
	else if (dice < 45)
		change_between_keys(actor, zone);
	else if (dice < 65)
		add_key(actor, draw_reg(zone));
	else if (dice < 85)
		change(actor, zone);
	else if (key->step.count)
		move_words(actor, key, true);
}

static void play(struct rng rng, size_t huge, unsigned int scenes, size_t min)
{
	int actor = 0;

	MUST(!set_min(min));
	trace.is_model = !min;
	trace.count = 0;
	open_play(rng, huge);
	for (unsigned int scene = 0; scene < scenes; scene++) {
		if (one_in(3))
			actor = below(ACTORS);
		play_scene(scene, actor);
		check_counts(scene % 16 == 0);
	}
	for (const struct key *key = d.keys; key < d.keys + KEYS; key++)
		if (key->step.count)
			read_key(key);
	close_play();
}

/* How often the kernel has done each of the things that move_pages_around() asks for */
struct moves {
	long made_huge, split, migrated, swapped;
};

static struct moves count_moves(size_t huge)
{
	bool pmd = can_collapse(huge);

	return (struct moves){
		pmd ? vm_event("thp_collapse_alloc") : thp_event(huge, "anon_fault_alloc"),
		pmd ? vm_event("thp_split_page") : thp_event(huge, "split"),
		vm_event("pgmigrate_success"),
		vm_event("pswpout"),
	};
}

FIXTURE(model) {
	struct usage start;
	struct pins_state state;
};

ALL_VARIANTS(model);

FIXTURE_SETUP(model)
{
	PINS_SETUP();
}

FIXTURE_TEARDOWN_PARENT(model)
{
	PINS_TEARDOWN();
}

TEST_F_TIMEOUT(model, sharing_changes_no_page_and_no_error, STRESS_TIMEOUT)
{
	size_t huge = add_both_huge_pages(&self->state, HUGE_PAGES);
	unsigned int scenes = SCENES * stress_scale();
	struct moves before, after;
	struct rng rng;

	if (!huge)
		SKIP(return, "needs both kinds of huge pages");
	trace.seen = calloc(scenes, MAX_SEEN * sizeof(*trace.seen));
	ASSERT_NE(NULL, trace.seen);
	rng_init(&rng);

	play(rng, huge, scenes, 0);
	EXPECT_EQ(0, d.shared);
	before = count_moves(huge);
	play(rng, huge, scenes, 1);
	after = count_moves(huge);

	TH_LOG("%lu steps, %zu results; of %lu keys %lu shared pins, and %lu more were refused",
	       d.steps, trace.count, d.done[DO_REG], d.shared, d.refused);
	EXPECT_LT(d.done[DO_REG] / 4, d.shared);
	EXPECT_LT(0, d.refused);
	if (!has_swap || !d.done[DO_UFFD_ON] || !d.done[DO_MIGRATE])
		SKIP(return, "passed, but without one of swap, userfaultfd and migration");
	EXPECT_LT(before.made_huge, after.made_huge);
	EXPECT_LT(before.split, after.split);
	EXPECT_LT(before.migrated, after.migrated);
	EXPECT_LT(before.swapped, after.swapped);
}

int main(int argc, char **argv)
{
	exit(director_main(argc, argv));
}
