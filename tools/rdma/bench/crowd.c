// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A registration must not get slower as the kernel tracks more pieces, or more users of one. */
#include <unistd.h>

#include "bench.h"
#include "kinds.h"
#include "lib/proc.h"

#define PIECES (quick ? 100 : 100000)
#define USERS (quick ? 3 : 1000)
#define SIZE (2 * MB)
#define FIRST_UID 20000
#define ROUNDS (quick ? 1 : 51)

/* Somebody has registered @held, and nobody @free. */
static void compare_ranges(const char *what, const char *crowd, struct range *held,
			   struct range *free)
{
	double first[ROUNDS], second[ROUNDS];

	for (int i = 0; i < ROUNDS; i++) {
		first[i] = time_range(free);
		second[i] = time_range(held);
	}
	reportf(first, ROUNDS, "crowd/%s/%s/first", what, crowd);
	reportf(second, ROUNDS, "crowd/%s/%s/second", what, crowd);
}

/* The others are single pages of the same memory, half on each side. */
static void among_pieces(const char *kind)
{
	size_t page = getpagesize(), side = PIECES / 2 * page;
	struct ibv_pd *pd = open_pd(&dev), *others = open_pd(&dev);
	struct range held, free;
	struct ibv_mr *mr;
	struct memory m;
	long before;

	side += -side % SIZE;
	memory_open(&m, kind, 2 * side + 2 * SIZE);
	held = (struct range){ pd, m.start + side, SIZE, m.access };
	free = (struct range){ pd, held.start + SIZE, SIZE, m.access };
	mr = register_range(&held);
	compare_ranges(kind, "few", &held, &free);

	before = pins();
	set_shared_pin_min(page);
	for (int i = 0; i < PIECES; i++) {
		char *start = (i % 2 ? m.start : free.start + SIZE) + i / 2 * page;

		register_range(&(struct range){ others, start, page, m.access });
	}
	restore_shared_pin_min();
	compare_ranges(kind, "many", &held, &free);

	ibv_close_device(others->context);
	wait_for_pins(before);
	deregister_timed(mr);
	close_pd(pd);
	memory_close(&m);
}

struct user {
	struct range range;
	uid_t uid;
};

static PROC_FN(use_range, arg, fd)
{
	struct user *user = arg;

	user->range.pd = open_pd(&dev);
	need_ok(drop_privileges(user->uid, 2 * SIZE), "change user");
	register_range(&user->range);
	return 0;
}

static void among_users(void)
{
	struct ibv_pd *pd = open_pd(&dev);
	struct proc users[USERS];
	struct range held, free;
	struct memory m;

	allow_many_files();
	memory_open(&m, "memfd", 2 * SIZE);
	held = (struct range){ pd, m.start, SIZE, m.access };
	free = (struct range){ pd, m.start + SIZE, SIZE, m.access };
	for (int i = 0; i < USERS; i++) {
		struct user user = { held, FIRST_UID + i };

		need_ok(proc_serve(&users[i]) ?:
			proc_call(&users[i], use_range, &user, sizeof(user), NULL), "add a user");
		if (!i)
			compare_ranges("users", "few", &held, &free);
	}
	compare_ranges("users", "many", &held, &free);
	for (int i = 0; i < USERS; i++)
		need_ok(proc_wait(&users[i]), "stop a user");
	close_pd(pd);
	memory_close(&m);
}

void bench_crowd(void)
{
	take_first_notifier();
	among_pieces("memfd");
	among_pieces("private");
	among_users();
}
