// SPDX-License-Identifier: GPL-2.0
/* Races of grants and views. */
#include "lib/view.h"
#include "share_race.h"

static int view_mr(const struct raw *ctx, int fd, int pd)
{
	return raw_view_mr(ctx, fd, pd, NULL, NULL, NULL);
}

static const struct way as_view = { view_mr, raw_dereg_mr, RAW_WRITE };

TEST_F(race, view_against_close)
{
	EXPECT_EQ(0, run_race(against_close, &as_view));
}

TEST_F(race, view_against_last_release)
{
	EXPECT_EQ(0, run_race(against_last_release, &as_view));
}

static int grant_mr(void)
{
	return raw_grant_mr(&t.ctx[1], t.mr[1], RANGE(0, 1, 0));
}

TEST_F(race, first_exports_charge_once)
{
	struct race race = {
		.prepare = prepare_mr,
		.side = { export_mr, grant_mr },
		.settle = settle_first_exports,
	};

	EXPECT_EQ(0, run_race(race, &as_mr));
}

static int prepare_lone_pd_and_fd(void)
{
	int pd = prepare_lone_pd();

	return pd < 0 ? pd : prepare_lone_fd();
}

static int settle_view(int view, int deallocated)
{
	close_fd();
	return settle_child(view, deallocated);
}

TEST_F(race, view_against_dealloc)
{
	struct race race = {
		.prepare = prepare_lone_pd_and_fd,
		.side = { import_fd, dealloc_pd },
		.settle = settle_view,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, &as_view));
}

TEST_F(race, contexts_view_each_other)
{
	EXPECT_EQ(0, run_race(from_each_other, &as_view));
}

TEST_F(race, view_against_removal)
{
	t.way = &as_view;
	EXPECT_EQ(0, run_removal(against_removal, &self->scratch, variant->target->driver));
}

TEST_F(race, viewers_killed_at_once)
{
	t.way = &as_view;
	kill_importers(_metadata, self, 1);
}

SHARE_MAIN
