// SPDX-License-Identifier: GPL-2.0
/* Races of revocation. The second side is the owner, and the first the grantee. */
#include "lib/raw_revoke.h"
#include "share_race.h"

#define VIEWS 4

static uint32_t mr_id;
static int views[VIEWS];

static int view_mr(const struct raw *ctx, int fd, int pd)
{
	uint64_t address = (uintptr_t)t.pool;

	return raw_mapped_view_mr(ctx, fd, pd, NULL, NULL, &address, NULL);
}

static const struct way as_view = { view_mr, raw_dereg_mr, RAW_WRITE };

static int prepare_grant(void)
{
	t.fd = prepare_mr() < 0 ? -EBADE : raw_grant_mr(&t.ctx[1], t.mr[1], RANGE(0, SIZE, 0));
	return t.fd;
}

static int prepare_views(void)
{
	int ret = prepare_grant();

	for (int i = 0; i < VIEWS && ret >= 0; i++) {
		views[i] = import_fd();
		ret = views[i];
	}
	return ret;
}

static int destroy_views(void)
{
	int ret = 0;

	for (int i = 0; i < VIEWS && !ret; i++)
		ret = TRY(release(&t.ctx[0], views[i], &as_view));
	return ret;
}

static int revoke_all(void)
{
	return raw_revoke_match(&t.ctx[1], t.mr[1], ANY_TAG);
}

static bool is_revoked(int fd)
{
	return fdinfo_number(fd, "rdma-revoked:\tmrn=") >= 0;
}

static int settle_view(int view, int revoked)
{
	int ret = CHECK(revoked == 1 && is_revoked(t.fd)) ?: TRY(dereg_mr()) ?: TRY(close_fd());

	if (view == -EKEYREVOKED)
		return ret ?: RACE_SECOND_WON;
	return ret ?: TRY(release(&t.ctx[0], view, &as_view)) ?: RACE_FIRST_WON;
}

TEST_F(race, view_against_revoke)
{
	struct race race = {
		.prepare = prepare_grant,
		.side = { import_fd, revoke_all },
		.settle = settle_view,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, &as_view));
}

static int settle_destroy(int destroyed, int revoked)
{
	return CHECK(!destroyed && revoked == 1) ?: TRY(dereg_mr()) ?: TRY(close_fd());
}

TEST_F(race, destroy_against_revoke)
{
	struct race race = {
		.prepare = prepare_views,
		.side = { destroy_views, revoke_all },
		.settle = settle_destroy,
	};

	EXPECT_EQ(0, run_race(race, &as_view));
}

static int prepare_id(void)
{
	int ret = prepare_views();

	mr_id = fdinfo_number(t.fd, "mrn=");
	return ret;
}

/* Even the loser must not return while the grant is in force. */
static int revoke_by_id(void)
{
	int count = raw_revoke_id(&t.ctx[0], mr_id);

	return CHECK(is_revoked(t.fd)) ?: count;
}

static int settle_revokers(int first, int second)
{
	return CHECK(first >= 0 && second >= 0 && first + second == 1) ?:
	       TRY(dereg_mr()) ?: TRY(destroy_views()) ?: TRY(close_fd()) ?:
	       first ? RACE_FIRST_WON : RACE_SECOND_WON;
}

TEST_F(race, one_of_two_revokers_counts_it)
{
	struct race race = {
		.prepare = prepare_id,
		.side = { revoke_by_id, revoke_all },
		.settle = settle_revokers,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, &as_view));
}

/* The grant's fd is all that holds the MR. */
static int prepare_lone_grant(void)
{
	int ret = prepare_grant();

	mr_id = fdinfo_number(t.fd, "mrn=");
	return ret < 0 ? ret : dereg_mr();
}

static int revoke_lone_grant(void)
{
	return raw_revoke_id(&t.ctx[1], mr_id);
}

/* An MR that is being freed is for a moment one that is not shared. */
static int settle_last_close(int closed, int revoked)
{
	return CHECK(!closed && (revoked >= 0 || revoked == -ENOENT || revoked == -EPERM)) ?:
	       revoked == 1 ? RACE_SECOND_WON : RACE_FIRST_WON;
}

TEST_F(race, last_close_against_revoke)
{
	struct race race = {
		.prepare = prepare_lone_grant,
		.side = { close_fd, revoke_lone_grant },
		.settle = settle_last_close,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, &as_view));
}

/* Makes a view of a new grant, revokes that by the MR's id, and returns the view. */
static int revoked_view(const struct raw *ctx, int fd, int pd)
{
	int mr = import_mr(ctx, fd, pd), grant, view, ret;

	grant = mr < 0 ? mr : raw_grant_mr(ctx, mr, RANGE(0, SIZE, 0));
	if (grant < 0)
		return grant;
	view = view_mr(ctx, grant, pd);
	ret = view < 0 ? view : raw_revoke_id(ctx, fdinfo_number(grant, "mrn="));
	close(grant);
	return ret < 0 ? ret : CHECK(ret == 1) ?: release(ctx, mr, &as_mr) ?: view;
}

TEST_F(race, revoke_against_removal)
{
	t.way = &(struct way){ revoked_view, raw_dereg_mr, RAW_IOCTL };
	EXPECT_EQ(0, run_removal(against_removal, &self->scratch, variant->target->driver));
}

SHARE_MAIN
