// SPDX-License-Identifier: GPL-2.0
/* Races for the PD that a file names, and for the MR that registrations reuse. */
#include <fcntl.h>

#include "lib/raw_domain.h"
#include "share_race.h"

#define LARGE (2 * REUSE_SMALL_PAGES * PAGE)
#define MEMBERS 8
#define VISITS 20

/* Each side has a marked handle for the PD of @pool_name, and a mapping of the pool. */
static struct {
	int name, pool_name, file;
	int pd[2];
	char *pool[2];
	struct nldev_counts start;
} d;

static int open_files(void)
{
	d.name = memfd_create("name", 0);
	d.pool_name = memfd_create("name", 0);
	d.pool[0] = mem_map(LARGE, 0, &d.file);
	d.pool[1] = mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_SHARED, d.file, 0);
	return CHECK(d.pool[0] && d.pool[1] != MAP_FAILED);
}

static int open_members(void)
{
	for (int side = 0; side < 2; side++)
		d.pd[side] = raw_open_pd(&t.ctx[side], d.pool_name, PD_REUSE);
	return CHECK(d.pd[0] >= 0 && d.pd[1] >= 0);
}

/* run_race() opens the contexts, so the first round does the rest. */
static int prepare(void)
{
	if (d.pool[0])
		return 0;
	return open_files() ?: open_members() ?: TRY(nldev_counts(t.dev->index, &d.start));
}

static int check_live(long pds, long mrs)
{
	struct nldev_counts now;

	return TRY(nldev_counts(t.dev->index, &now)) ?:
	       CHECK(now.pds == d.start.pds + pds && now.mrs == d.start.mrs + mrs);
}

static int first_opens(void)
{
	return raw_open_pd(&t.ctx[0], d.name, 0);
}

static int second_opens(void)
{
	return raw_open_pd(&t.ctx[1], d.name, 0);
}

static int settle_opens(int first, int second)
{
	return check_live(1, 0) ?:
	       TRY(release(&t.ctx[0], first, &as_pd)) ?:
	       TRY(release(&t.ctx[1], second, &as_pd)) ?:
	       check_live(0, 0);
}

TEST_F(race, first_opens_get_one_pd)
{
	struct race race = {
		.prepare = prepare,
		.side = { first_opens, second_opens },
		.settle = settle_opens,
	};

	EXPECT_EQ(0, run_race(race, &as_pd));
}

static int prepare_lone_member(void)
{
	t.pd[0] = prepare() ?: first_opens();
	return t.pd[0];
}

/* Whichever PD the opener got, the name must still lead to that. */
static int settle_last_close(int closed, int opened)
{
	return CHECK(!closed) ?: check_live(1, 0) ?: settle_opens(first_opens(), opened);
}

TEST_F(race, open_against_last_close)
{
	struct race race = {
		.prepare = prepare_lone_member,
		.side = { dealloc_pd, second_opens },
		.settle = settle_last_close,
	};

	EXPECT_EQ(0, run_race(race, &as_pd));
}

static int prepare_name_fd(void)
{
	t.fd = prepare() ?: memfd_create("name", 0);
	return t.fd;
}

static int open_pd(const struct raw *ctx, int fd, int pd)
{
	return raw_open_pd(ctx, fd, 0);
}

TEST_F(race, open_against_close_of_the_file)
{
	static const struct way by_name = { open_pd, raw_dealloc_pd, RAW_IOCTL };
	struct race race = against_close;

	race.prepare = prepare_name_fd;
	EXPECT_EQ(0, run_race(race, &by_name));
}

static int reuse(int side)
{
	return raw_reg_mr(&t.ctx[side], d.pd[side], d.pool[side], LARGE, 0, ACCESS_RW, NULL);
}

static int first_reuses(void)
{
	return reuse(0);
}

static int second_reuses(void)
{
	return reuse(1);
}

static int outcome(int side, int mr)
{
	return mr < 0 ? mr : raw_query_reuse(&t.ctx[side], mr, NULL);
}

static int settle_reuses(int first, int second)
{
	bool first_won = outcome(0, first) == REUSE(FIRST);

	return CHECK(outcome(0, first) == (first_won ? REUSE(FIRST) : REUSE(JOINED))) ?:
	       CHECK(outcome(1, second) == (first_won ? REUSE(JOINED) : REUSE(FIRST))) ?:
	       check_live(0, 3) ?:
	       TRY(release(&t.ctx[0], first, &as_mr)) ?:
	       TRY(release(&t.ctx[1], second, &as_mr)) ?:
	       check_live(0, 0) ?:
	       (first_won ? RACE_FIRST_WON : RACE_SECOND_WON);
}

TEST_F(race, first_registrations_get_one_mr)
{
	struct race race = {
		.prepare = prepare,
		.side = { first_reuses, second_reuses },
		.settle = settle_reuses,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, &as_mr));
}

static int prepare_lone_view(void)
{
	t.mr[1] = prepare() ?: second_reuses();
	return t.mr[1];
}

/* What is left must be there for the next to join. */
static int settle_last_view(int mr, int deregistered)
{
	int result = outcome(0, mr), next = second_reuses();

	return CHECK(!deregistered && (result == REUSE(JOINED) || result == REUSE(FIRST))) ?:
	       CHECK(outcome(1, next) == REUSE(JOINED)) ?:
	       check_live(0, 3) ?:
	       TRY(release(&t.ctx[0], mr, &as_mr)) ?:
	       TRY(release(&t.ctx[1], next, &as_mr)) ?:
	       check_live(0, 0) ?:
	       (result == REUSE(JOINED) ? RACE_FIRST_WON : RACE_SECOND_WON);
}

TEST_F(race, registration_against_last_deregistration)
{
	struct race race = {
		.prepare = prepare_lone_view,
		.side = { first_reuses, dereg_mr },
		.settle = settle_last_view,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, &as_mr));
}

static int punch(void)
{
	return fallocate(d.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, LARGE / 2, PAGE);
}

/* The racer may have either page. But the next never joins the MR that lost one. */
static int settle_punch(int mr, int punched)
{
	bool joined = outcome(0, mr) == REUSE(JOINED);
	int next = second_reuses();

	return CHECK(mr >= 0 && !punched) ?:
	       CHECK(!joined || outcome(1, next) == REUSE(FIRST)) ?:
	       TRY(release(&t.ctx[0], mr, &as_mr)) ?:
	       TRY(release(&t.ctx[1], next, &as_mr)) ?:
	       TRY(dereg_mr()) ?:
	       check_live(0, 0) ?:
	       (joined ? RACE_FIRST_WON : RACE_SECOND_WON);
}

TEST_F(race, registration_against_a_hole)
{
	struct race race = {
		.prepare = prepare_lone_view,
		.side = { first_reuses, punch },
		.settle = settle_punch,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, &as_mr));
}

/* Joins the domain and registers twice. The first MR and its PD's handle are left behind. */
static int visit_domain(const struct raw *ctx, int unused_fd, int unused_pd)
{
	int pd = raw_open_pd(ctx, d.pool_name, PD_REUSE), ret = pd;

	for (int i = 0; i < 2 && ret >= 0; i++)
		ret = raw_reg_mr(ctx, pd, d.pool[i], LARGE, 0, ACCESS_RW, NULL);
	return ret;
}

TEST_F(race, members_against_removal)
{
	static const struct way as_member = { visit_domain, raw_dereg_mr, RAW_WRITE };

	ASSERT_EQ(0, open_files());
	t.way = &as_member;
	EXPECT_EQ(0, run_removal(against_removal, &self->scratch, variant->target->driver));
}

/* Comes and goes until it is killed. A whole context's objects go at each close. */
static int restless_member(int ready)
{
	struct raw ctx;

	for (int visits = 0; !open_context(&ctx, t.dev) && visit_domain(&ctx, 0, 0) >= 0; visits++)
		if (close(ctx.fd) || (visits == VISITS && write(ready, "", 1) != 1))
			break;
	return EXIT_FAILURE;
}

TEST_F(race, members_killed_at_once)
{
	int ready[2], status;
	pid_t group = 0;

	ASSERT_EQ(0, open_files());
	ASSERT_EQ(0, pipe(ready));
	for (int i = 0; i < MEMBERS; i++) {
		pid_t pid = fork();

		ASSERT_LE(0, pid);
		if (!pid) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			_exit(restless_member(ready[1]));
		}
		group = group ?: pid;
		ASSERT_EQ(0, setpgid(pid, group));
	}
	for (int i = 0; i < MEMBERS; i++)
		ASSERT_EQ(0, read_byte(ready[0]));

	ASSERT_EQ(0, kill(-group, SIGKILL));
	for (int i = 0; i < MEMBERS; i++) {
		ASSERT_LT(0, waitpid(-group, &status, 0));
		EXPECT_EQ(W_EXITCODE(0, SIGKILL), status);
	}
	EXPECT_EQ(0, watcher_stop(t.watcher));
}

SHARE_MAIN_WITH_PINS(IB_UVERBS_SHARE_CAP_DOMAIN)
