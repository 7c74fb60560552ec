// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "race.h"
#include "stress.h"
#include "util.h"

#define NSEC_PER_MSEC 1000000LL
#define MAX_SPAN_NS (100 * NSEC_PER_MSEC)

struct lane {
	int64_t delay;
	int64_t typical;	/* close to the median time that the side takes */
	int64_t start;
	int64_t end;
	int ret;
};

struct track {
	const struct race *race;
	struct lane lanes[2];
	pthread_barrier_t barrier;
	atomic_uint ready;
	bool over;
	unsigned int rounds, overlaps, wins[2];
};

static int64_t now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec * 1000 * NSEC_PER_MSEC + ts.tv_nsec;
}

static void run_side(struct track *t, int side)
{
	struct lane *lane = &t->lanes[side];
	int64_t go;

	/* Waking from the barrier takes longer than most calls do. */
	t->ready++;
	while (t->ready % 2)
		sched_yield();

	go = now() + lane->delay;
	do {
		lane->start = now();
	} while (lane->start < go);
	lane->ret = t->race->side[side]();
	lane->end = now();

	if (!lane->typical)
		lane->typical = lane->end - lane->start;
	else if (lane->end - lane->start > lane->typical)
		lane->typical += lane->typical / 8 + 1;
	else
		lane->typical -= lane->typical / 8;
	if (lane->typical > MAX_SPAN_NS)
		lane->typical = MAX_SPAN_NS;
	pthread_barrier_wait(&t->barrier);
}

static void *second_thread(void *arg)
{
	struct track *t = arg;

	for (;;) {
		pthread_barrier_wait(&t->barrier);
		if (t->over)
			return NULL;
		run_side(t, 1);
	}
}

static int run_round(struct track *t, struct rng *rng)
{
	struct lane *a = &t->lanes[0], *b = &t->lanes[1];
	int64_t lead;
	int ret;

	ret = t->race->prepare();
	if (ret < 0)
		return ret;

	if (!t->race->self_timed) {
		lead = rng_below(rng, 1 + a->typical + b->typical) - b->typical;
		a->delay = lead < 0 ? -lead : 0;
		b->delay = lead > 0 ? lead : 0;
	}
	pthread_barrier_wait(&t->barrier);
	run_side(t, 0);

	ret = t->race->settle(a->ret, b->ret);
	if (ret < 0) {
		fprintf(stderr, "# round %u: the sides returned %d and %d\n",
			t->rounds, a->ret, b->ret);
		return ret;
	}
	t->rounds++;
	t->overlaps += a->start < b->end && b->start < a->end;
	t->wins[0] += !!(ret & RACE_FIRST_WON);
	t->wins[1] += !!(ret & RACE_SECOND_WON);
	return 0;
}

static bool proved(const struct track *t, unsigned int rounds)
{
	unsigned int enough = (rounds + 19) / 20;

	return t->rounds >= rounds && t->overlaps >= enough &&
	       (t->wins[0] >= enough || !(t->race->outcomes & RACE_FIRST_WON)) &&
	       (t->wins[1] >= enough || !(t->race->outcomes & RACE_SECOND_WON));
}

static int run_rounds(struct track *t)
{
	int64_t deadline = now() + 4 * DEADLINE_MS * NSEC_PER_MSEC * stress_scale();
	unsigned int rounds = t->race->rounds * stress_scale();
	struct rng rng;
	int ret = 0;

	rng_init(&rng);
	while (!ret && !proved(t, rounds))
		ret = now() < deadline ? run_round(t, &rng) : -ETIMEDOUT;

	fprintf(stderr, "# %u rounds, %u overlapped", t->rounds, t->overlaps);
	if (t->race->outcomes)
		fprintf(stderr, ", %u and %u won by each side", t->wins[0], t->wins[1]);
	fprintf(stderr, "\n");
	return ret;
}

bool race_possible(void)
{
	cpu_set_t cpus;

	return !sched_getaffinity(0, sizeof(cpus), &cpus) && CPU_COUNT(&cpus) >= 2;
}

/* Gives @thread every other CPU of @all, so that the sides have none in common. */
static int pin(pthread_t thread, const cpu_set_t *all, int side)
{
	cpu_set_t half;
	int n = 0;

	CPU_ZERO(&half);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, all) && n++ % 2 == side)
			CPU_SET(cpu, &half);
	return -pthread_setaffinity_np(thread, sizeof(half), &half);
}

int race_run(const struct race *race)
{
	struct track t = { .race = race };
	pthread_t second;
	cpu_set_t all;
	int ret;

	if (sched_getaffinity(0, sizeof(all), &all))
		return -errno;
	pthread_barrier_init(&t.barrier, NULL, 2);
	ret = -pthread_create(&second, NULL, second_thread, &t);
	if (ret)
		return ret;

	ret = TRY(pin(pthread_self(), &all, 0)) ?: TRY(pin(second, &all, 1)) ?: TRY(run_rounds(&t));

	t.over = true;
	pthread_barrier_wait(&t.barrier);
	pthread_join(second, NULL);
	sched_setaffinity(0, sizeof(all), &all);
	return ret;
}
