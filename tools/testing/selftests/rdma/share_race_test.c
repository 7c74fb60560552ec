// SPDX-License-Identifier: GPL-2.0
/* Races of export and import. */
#include "share_race.h"

TEST_F(race, pd_import_against_close)
{
	EXPECT_EQ(0, run_race(against_close, &as_pd));
}

TEST_F(race, mr_import_against_close)
{
	EXPECT_EQ(0, run_race(against_close, &as_mr));
}

TEST_F(race, import_against_last_release)
{
	EXPECT_EQ(0, run_race(against_last_release, &as_mr));
}

static int settle_export(int fd, int deregistered)
{
	if (fd < 0)
		return CHECK((fd == -ENOENT || fd == -EBUSY) && !deregistered) ?: RACE_SECOND_WON;
	if (deregistered == -EBUSY)
		deregistered = dereg_mr();
	return CHECK(!deregistered) ?:
	       TRY(import_and_release(&t.ctx[0], fd, t.pd[0], &as_mr)) ?:
	       TRY(close(fd)) ?:
	       RACE_FIRST_WON;
}

/* This is how one imports by another context's fd and a handle. */
TEST_F(race, export_against_last_release)
{
	struct race race = {
		.prepare = prepare_mr,
		.side = { export_mr, dereg_mr },
		.settle = settle_export,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, &as_mr));
}

TEST_F(race, first_exports_charge_once)
{
	struct race race = {
		.prepare = prepare_mr,
		.side = { export_mr, export_mr },
		.settle = settle_first_exports,
	};

	EXPECT_EQ(0, run_race(race, &as_mr));
}

static int create_qp(void)
{
	return raw_create_qp(&t.ctx[0], t.pd[0], t.cq);
}

static int destroy_qp(const struct raw *ctx, uint32_t qp, enum raw_path path)
{
	return raw_destroy_qp(ctx, qp);
}

static const struct way as_qp = { .release = destroy_qp };

TEST_F(race, create_qp_against_dealloc)
{
	struct race race = {
		.prepare = prepare_lone_pd,
		.side = { create_qp, dealloc_pd },
		.settle = settle_child,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, &as_qp));
}

static int register_mr(void)
{
	return new_mr(0);
}

TEST_F(race, registration_against_dealloc)
{
	struct race race = {
		.prepare = prepare_lone_pd,
		.side = { register_mr, dealloc_pd },
		.settle = settle_child,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, &as_mr));
}

TEST_F(race, contexts_import_from_each_other)
{
	EXPECT_EQ(0, run_race(from_each_other, &as_mr));
}

TEST_F(race, import_against_removal)
{
	t.way = &as_mr;
	EXPECT_EQ(0, run_removal(against_removal, &self->scratch, variant->target->driver));
}

TEST_F(race, importers_killed_at_once)
{
	t.way = &as_mr;
	kill_importers(_metadata, self, 0);
}

static int prepare_close_in_removal(void)
{
	return TRY(prepare_removal(REMOVED_FDS)) ?: TRY(close(t.ctx[0].fd));
}

/* Once removal has reached one end of the fds, this closes them from the other. */
static int close_until_removed(void)
{
	int last = REMOVED_FDS - 1, end = 0, seen = 0;

	while (!is_dead(t.last_fds[end]) && !t.removed) {
		end = last - end;
		sched_yield();
	}
	for (int i = 0; i <= last; i++) {
		int fd = t.last_fds[end ? i : last - i];

		seen |= is_dead(fd) ? RACE_SECOND_WON : RACE_FIRST_WON;
		close(fd);
	}
	return seen;
}

static int settle_close_in_removal(int seen, int removed)
{
	return CHECK(!removed) ?: CHECK(usage_pins() == t.start_pins) ?: seen;
}

TEST_F(race, last_close_against_removal)
{
	struct race race = {
		.prepare = prepare_close_in_removal,
		.side = { close_until_removed, remove_device },
		.settle = settle_close_in_removal,
	};

	EXPECT_EQ(0, run_removal(race, &self->scratch, variant->target->driver));
}

SHARE_MAIN
