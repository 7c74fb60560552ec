/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the model-based test and the racing one have in common: the actors, their
 * keys, and what must hold of the counts whenever no step is under way.
 */
#ifndef RDMA_PINS_DIRECTOR_H
#define RDMA_PINS_DIRECTOR_H

#include <sys/param.h>

#include "lib/actor.h"
#include "pins_fixture.h"

#define ACTORS 3
#define KEYS 10
#define HISTORY 40
/* Two in each key, in each actor and its child, and in the file */
#define HUGE_PAGES (2 * (KEYS + 2 * ACTOR_THREADS + 2 * ACTORS + 1))

/* An MR, and the step that made it. Its slot is free if @step.count is 0. */
struct key {
	struct step step;
	uint32_t handle, rkey;
};

static struct {
	struct rng rng;
	struct stage stage;
	/* Sockets, or -1 */
	int actors[ACTORS];
	struct key keys[KEYS];
	uint64_t word;
	struct past { int actor, ret; struct step step; } history[HISTORY];
	unsigned long steps;
	unsigned long done[DEEDS];
	/* Registrations that failed, and those that pinned less than they asked for */
	unsigned long refused, shared;
} d;

static bool has_swap;

static inline uint32_t below(uint32_t limit)
{
	return rng_below(&d.rng, limit);
}

static inline bool one_in(uint32_t n)
{
	return rng_one_in(&d.rng, n);
}

static inline uint64_t new_words(void)
{
	return d.word += 0x100;
}

static inline void remember(int actor, const struct step *step, int ret)
{
	d.history[d.steps++ % HISTORY] = (struct past){ actor, ret, *step };
	d.done[step->deed] += ret >= 0;
	d.refused += step->deed == DO_REG && ret;
}

static inline void print_history(void)
{
	for (unsigned long i = d.steps - MIN(d.steps, HISTORY); i < d.steps; i++) {
		const struct past *p = &d.history[i % HISTORY];

		fprintf(stderr,
			"# %lu: actor %d %s zone %d units %u+%u to %u arg %u word %#llx: %d\n",
			i, p->actor, deed_name(p->step.deed), p->step.zone, p->step.first,
			p->step.count, p->step.to, p->step.arg, (unsigned long long)p->step.word,
			p->ret);
	}
}

/* The helpers here are too deep to return each failure through. */
#define MUST(condition) must(condition, #condition, __FILE__, __LINE__)

static inline void must(bool holds, const char *condition, const char *file, int line)
{
	if (holds)
		return;
	print_history();
	fprintf(stderr, "# %s:%d: %s does not hold\n", file, line, condition);
	abort();
}

static inline struct outcome ask(int actor, struct step step)
{
	struct outcome outcome;

	step.word = new_words();
	MUST(!actor_begin(d.actors[actor], &step, 1));
	MUST(!actor_finish(d.actors[actor], &outcome, 1));
	remember(actor, &step, outcome.ret);
	return outcome;
}

/* Another deed to the same units */
static inline struct step same_range(const struct step *step, enum deed deed, unsigned int arg)
{
	return (struct step){ .deed = deed, .zone = step->zone, .first = step->first,
			      .count = step->count, .arg = arg };
}

static inline long key_pages(const struct key *key)
{
	return key->step.count * unit_size(&d.stage, key->step.zone) / PAGE;
}

/* Reads each unit's word into port.words, or writes new ones. */
static inline void use_key(const struct key *key, enum ibv_wr_opcode opcode)
{
	uint64_t *at[ZONE_UNITS], word = new_words();

	for (unsigned int i = 0; i < key->step.count; i++) {
		at[i] = unit_word(&d.stage, key->step.zone, key->step.first + i);
		port.words[i] = word + i;
	}
	MUST(!port_move(&port, opcode, key->rkey, at, key->step.count));
}

static inline void drop_key(struct key *key, int actor)
{
	MUST(!ask(actor, same_range(&key->step, DO_DEREG, key->handle)).ret);
	key->step.count = 0;
}

/* Most are of a range that has been registered before, or of a whole zone. */
static inline struct step draw_reg(enum zone zone)
{
	struct step step = step_draw_range(&d.rng, DO_REG, zone);
	const struct key *like = &d.keys[below(KEYS)];

	if (like->step.count && like->step.zone == zone && !one_in(4)) {
		step = like->step;
		step.delay = 0;
	} else if (one_in(2)) {
		step.first = 0;
		step.count = ZONE_UNITS;
	} else if (one_in(3)) {
		step.head = below(PAGE / 2);
		step.tail = below(PAGE / 4);
	}
	step.arg = one_in(4) ? ACCESS_READ : ACCESS_RW;
	return step;
}

/* Steps that make a range fit to be registered again. Returns how many. */
static inline int draw_mending(const struct step *range, struct step steps[3])
{
	for (int i = 0; i < 2; i++)
		steps[i] = (struct step){ .deed = DO_TRUNCATE, .zone = range->zone,
					  .first = ZONE_UNITS, .arg = 2 * range->zone + i };
	steps[2] = same_range(range, DO_MAP, 0);
	step_draw_map(&d.rng, &steps[2]);
	return 3;
}

static inline bool counts_add_up(void *exact)
{
	long registered = 0, least = 0, pinned = pinned_pages();

	for (const struct key *key = d.keys; key < d.keys + KEYS; key++) {
		registered += key_pages(key);
		/* A key's units may be the same pages, which it then pins once. */
		if (key->step.count)
			least = MAX(least, key_pages(key) / key->step.count);
	}
	return registered_pages() == registered && least <= pinned && pinned <= registered &&
	       (!exact || usage_pins() - base.pins == pinned);
}

/* Asking the machine for its count of pins is slow. */
static inline void check_counts(bool ask_machine)
{
	int ret = wait_until(counts_add_up, ask_machine ? &d : NULL);

	if (ret)
		fprintf(stderr, "# %ld pages are registered and %ld pinned (%ld pins)\n",
			registered_pages(), pinned_pages(), usage_pins() - base.pins);
	MUST(!ret);
}

static inline void map_zones(int actor)
{
	for (enum zone zone = SMALL_ZONE; zone <= LARGE_ZONE; zone++) {
		struct step step = { .zone = zone, .count = ZONE_UNITS };

		step_draw_map(&d.rng, &step);
		MUST(!ask(actor, step).ret);
	}
}

static inline void end_actor(int actor)
{
	MUST(!actor_end(d.actors[actor]));
	d.actors[actor] = -1;
	remember(actor, &(struct step){ .deed = DO_EXIT }, 0);
}

/* Whoever had the child's place exits first, and leaves its keys behind. */
static inline void fork_actor(int parent, int child)
{
	if (d.actors[child] >= 0)
		end_actor(child);
	d.actors[child] = actor_fork(d.actors[parent]);
	MUST(d.actors[child] >= 0);
	remember(parent, &(struct step){ .deed = DO_FORK, .to = child }, 0);
}

static inline void exec_actor(int actor)
{
	ask(actor, (struct step){ .deed = DO_EXEC });
	map_zones(actor);
}

static inline void open_play(struct rng rng, size_t huge)
{
	memset(&d, 0, sizeof(d));
	memset(d.actors, -1, sizeof(d.actors));
	d.rng = rng;
	d.stage = (struct stage){ .context = { port.pd->context->cmd_fd, device->driver_id },
				  .pd = port.pd->handle, .huge = huge };
	strcpy(d.stage.cdev, device->ibv->dev_name);
	MUST(!stage_open(&d.stage));
	d.actors[0] = actor_start(&d.stage);
	MUST(d.actors[0] >= 0);
	map_zones(0);
	for (int actor = 1; actor < ACTORS; actor++)
		fork_actor(0, actor);
}

static inline void close_play(void)
{
	for (struct key *key = d.keys; key < d.keys + KEYS; key++)
		if (key->step.count)
			drop_key(key, 0);
	check_counts(true);
	for (int actor = 0; actor < ACTORS; actor++)
		end_actor(actor);
	stage_close(&d.stage);
}

static inline int director_main(int argc, char **argv)
{
	static bool made_swap;

	if (argc == 2 && !strcmp(argv[1], ACTOR_ARG))
		return actor_main();
	has_swap = !access(SHARED_PIN_MIN, W_OK) && !vm_swap_on(&made_swap);
	if (made_swap) {
		int status = 0;
		pid_t tests = fork();

		/* The harness may leave by exit(). */
		if (tests)
			return waitpid(tests, &status, 0) < 0 || vm_swap_off() ||
			       !WIFEXITED(status) ? KSFT_FAIL : WEXITSTATUS(status);
	}
	return pins_main(argc, argv);
}

#endif /* RDMA_PINS_DIRECTOR_H */
