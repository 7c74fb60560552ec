// SPDX-License-Identifier: GPL-2.0
/*
 * Calls that race for one shared object, while a watcher looks on. A test checks
 * that the results of each round agree, and its teardown that nothing leaked.
 * Most of what can go wrong takes KASAN and lockdep to see.
 */
#include <sched.h>
#include <sys/prctl.h>

#include "lib/race.h"
#include "lib/stress.h"
#include "lib/watcher.h"
#include "share_fixture.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT STRESS_TIMEOUT

#define ROUNDS 200
#define REMOVALS 2
#define REMOVED_FDS 48
#define PASSES_DURING_REMOVAL 20
#define IMPORTERS 200
#define SIZE (2 * PAGE)

/* The sides run outside the harness's thread, so they cannot use ASSERT_*(). */
#define CHECK(condition) \
	((condition) ? 0 : (fprintf(stderr, "# line %d: not %s\n", __LINE__, #condition), -EBADE))

enum way { AS_PD, AS_MR, AS_VIEW };

/* Where a pair is indexed by side, each side has a context of its own. */
static struct {
	struct watcher *watcher;
	struct dev *dev;
	long start_pins;
	char *pool;
	enum way way;
	struct raw ctx[2];
	int pd[2];
	int mr[2];
	int fd;
	int cq;
	int last_fds[REMOVED_FDS];
	struct raw elsewhere;
	char cdev[PATH_MAX];
	atomic_bool removed;
} t;

FIXTURE(race) {
	struct usage start;
	struct dev scratch;
};

SHARE_SOFT_VARIANTS(race);

FIXTURE_SETUP(race)
{
	SHARE_SETUP();
	if (!race_possible())
		SKIP(return, "needs two CPUs");
	t.dev = DEV;
	t.start_pins = self->start.pins;
	t.pool = mem_map(SIZE, 0, NULL);
	ASSERT_NE(NULL, t.pool);
	t.watcher = watcher_start(DEV->index);
	ASSERT_NE(NULL, t.watcher);
}

FIXTURE_TEARDOWN_PARENT(race)
{
	EXPECT_EQ(0, dev_put(&self->scratch));
	SHARE_TEARDOWN();
}

static int open_context(struct raw *ctx, const struct dev *dev)
{
	return raw_open(ctx, dev->ibv->dev_name, dev->driver_id);
}

static int new_mr(int side)
{
	return raw_reg_mr(&t.ctx[side], t.pd[side], t.pool, SIZE, 0, ACCESS_RW, NULL);
}

/* An export fd that is the only holder of a new MR. */
static int new_export(int side)
{
	int mr = new_mr(side), fd = raw_export_mr(&t.ctx[side], mr, NULL);

	return CHECK(fd >= 0 && !raw_dereg_mr(&t.ctx[side], mr, RAW_IOCTL)) ?: fd;
}

/* Opens both contexts, with a handle in each for one shareable PD. */
static int open_contexts(void)
{
	int ret = open_context(&t.ctx[0], t.dev) ?: open_context(&t.ctx[1], t.dev);
	int fd;

	if (ret)
		return ret;
	t.pd[0] = raw_alloc_shareable_pd(&t.ctx[0]);
	fd = raw_export_pd(&t.ctx[0], t.pd[0]);
	t.pd[1] = raw_import_pd(&t.ctx[1], fd);
	return CHECK(t.pd[1] >= 0 && !close(fd));
}

static int import(const struct raw *ctx, int fd, int pd, enum way way)
{
	if (way == AS_PD)
		return raw_import_pd(ctx, fd);
	if (way == AS_MR)
		return raw_import_mr(ctx, fd, pd, NULL);
	return raw_view_mr(ctx, fd, pd, NULL, NULL, NULL);
}

static int release(const struct raw *ctx, int handle, enum way way)
{
	if (handle < 0)
		return handle;
	if (way == AS_PD)
		return raw_dealloc_pd(ctx, handle, RAW_IOCTL);
	return raw_dereg_mr(ctx, handle, RAW_WRITE);
}

static int import_and_release(const struct raw *ctx, int fd, int pd, enum way way)
{
	return release(ctx, import(ctx, fd, pd, way), way);
}

/* As the meter's user, so that a memlock charge that is lost or doubled shows. */
static int run_race(struct race race, enum way first, enum way last)
{
	int ret = drop_privileges(meter.uid, 4 * MB) ?: open_contexts() ?: watcher_wait(t.watcher);

	if (ret)
		return ret;
	t.cq = raw_create_cq(&t.ctx[0]);
	race.rounds = ROUNDS;
	for (t.way = first; !ret && t.way <= last; t.way++)
		ret = race_run(&race);
	return ret ?: watcher_stop(t.watcher);
}

static int both_succeed(int first, int second)
{
	return CHECK(!first && !second);
}

/* The fd is all that holds what the first side imports. */
static int prepare_lone_fd(void)
{
	int pd;

	if (t.way != AS_PD) {
		t.fd = new_export(1);
		return t.fd;
	}
	pd = raw_alloc_shareable_pd(&t.ctx[1]);
	t.fd = raw_export_pd(&t.ctx[1], pd);
	return CHECK(t.fd >= 0) ?: release(&t.ctx[1], pd, AS_PD);
}

static int import_fd(void)
{
	return import(&t.ctx[0], t.fd, t.pd[0], t.way);
}

static int close_fd(void)
{
	return close(t.fd);
}

static int settle_close(int handle, int closed)
{
	if (handle == -EBADF)
		return CHECK(!closed) ?: RACE_SECOND_WON;
	return CHECK(!closed) ?: release(&t.ctx[0], handle, t.way) ?:
	       RACE_FIRST_WON;
}

TEST_F(race, import_against_close)
{
	struct race race = {
		.prepare = prepare_lone_fd,
		.side = { import_fd, close_fd },
		.settle = settle_close,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, AS_PD, AS_VIEW));
}

static int prepare_mr(void)
{
	t.mr[1] = new_mr(1);
	return t.mr[1];
}

static int export_mr(void)
{
	return raw_export_mr(&t.ctx[1], t.mr[1], NULL);
}

static int dereg_mr(void)
{
	return release(&t.ctx[1], t.mr[1], AS_MR);
}

static int prepare_mr_and_fd(void)
{
	t.fd = prepare_mr() < 0 ? -EBADE : export_mr();
	return t.fd;
}

/* Either side may be the one that frees the MR. */
static int import_and_leave(void)
{
	int handle = import_fd();

	return close_fd() ?: release(&t.ctx[0], handle, t.way);
}

TEST_F(race, import_against_last_release)
{
	struct race race = {
		.prepare = prepare_mr_and_fd,
		.side = { import_and_leave, dereg_mr },
		.settle = both_succeed,
	};

	EXPECT_EQ(0, run_race(race, AS_MR, AS_VIEW));
}

static int settle_export(int fd, int deregistered)
{
	if (fd < 0)
		return CHECK((fd == -ENOENT || fd == -EBUSY) && !deregistered) ?: RACE_SECOND_WON;
	if (deregistered == -EBUSY)
		deregistered = dereg_mr();
	return deregistered ?: import_and_release(&t.ctx[0], fd, t.pd[0], AS_MR) ?:
	       close(fd) ?: RACE_FIRST_WON;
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

	EXPECT_EQ(0, run_race(race, AS_MR, AS_MR));
}

static int grant_mr(void)
{
	struct ib_uverbs_share_range grant = { .length = 1 };

	return raw_export_mr(&t.ctx[1], t.mr[1], &grant);
}

static int settle_first_exports(int fd, int granted)
{
	return CHECK(fd >= 0 && granted >= 0) ?: close(fd) ?: close(granted) ?: dereg_mr();
}

TEST_F(race, first_exports_charge_once)
{
	struct race race = {
		.prepare = prepare_mr,
		.side = { export_mr, grant_mr },
		.settle = settle_first_exports,
	};

	EXPECT_EQ(0, run_race(race, AS_MR, AS_MR));
}

/* Replaces the first side's PD with one that only its handle holds. */
static int prepare_lone_pd(void)
{
	t.pd[0] = raw_alloc_shareable_pd(&t.ctx[0]);
	return t.way == AS_VIEW && t.pd[0] >= 0 ? prepare_lone_fd() : t.pd[0];
}

static int create_child(void)
{
	if (t.way == AS_PD)
		return raw_create_qp(&t.ctx[0], t.pd[0], t.cq);
	return t.way == AS_MR ? new_mr(0) : import_fd();
}

static int dealloc_pd(void)
{
	return release(&t.ctx[0], t.pd[0], AS_PD);
}

static int settle_child(int child, int deallocated)
{
	if (t.way == AS_VIEW)
		close_fd();
	if (child < 0)
		return CHECK((child == -ENOENT || child == -EBUSY) && !deallocated) ?:
		       RACE_SECOND_WON;
	return CHECK(deallocated == -EBUSY && dealloc_pd() == -EBUSY) ?:
	       (t.way == AS_PD ? raw_destroy_qp(&t.ctx[0], child) :
				     release(&t.ctx[0], child, AS_MR)) ?:
	       dealloc_pd() ?: RACE_FIRST_WON;
}

TEST_F(race, create_qp_against_dealloc)
{
	struct race race = {
		.prepare = prepare_lone_pd,
		.side = { create_child, dealloc_pd },
		.settle = settle_child,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, AS_PD, AS_PD));
}

TEST_F(race, mr_and_view_against_dealloc)
{
	struct race race = {
		.prepare = prepare_lone_pd,
		.side = { create_child, dealloc_pd },
		.settle = settle_child,
		.outcomes = RACE_EITHER,
	};

	EXPECT_EQ(0, run_race(race, AS_MR, AS_VIEW));
}

/* Exports from the other side's context, and imports into its own. */
static int take_from_other(int side)
{
	int fd = raw_export_mr(&t.ctx[!side], t.mr[!side], NULL), ret = 0;

	if (fd < 0)
		return fd;
	for (enum way way = AS_PD; !ret && way <= AS_VIEW; way++)
		ret = import_and_release(&t.ctx[side], fd, t.pd[side], way);
	return close(fd) ?: ret;
}

static int first_takes(void)
{
	return take_from_other(0);
}

static int second_takes(void)
{
	return take_from_other(1);
}

static int prepare_two_mrs(void)
{
	t.mr[0] = new_mr(0);
	return t.mr[0] < 0 ? t.mr[0] : prepare_mr();
}

static int settle_two_mrs(int first, int second)
{
	return first ?: second ?: release(&t.ctx[0], t.mr[0], AS_MR) ?:
	       dereg_mr();
}

TEST_F(race, contexts_import_from_each_other)
{
	struct race race = {
		.prepare = prepare_two_mrs,
		.side = { first_takes, second_takes },
		.settle = settle_two_mrs,
	};

	EXPECT_EQ(0, run_race(race, AS_MR, AS_MR));
}

static int prepare_removal(int fds)
{
	int ret = t.removed ? dev_replug(t.dev) : 0;

	ret = ret ?: open_contexts();
	if (ret)
		return ret;
	t.removed = false;
	t.watcher->index = t.dev->index;
	snprintf(t.cdev, sizeof(t.cdev), "/dev/infiniband/%s", t.dev->ibv->dev_name);
	for (int i = 0; i < fds; i++) {
		t.last_fds[i] = new_export(1);
		if (t.last_fds[i] < 0)
			return t.last_fds[i];
	}
	return close(t.ctx[1].fd) ?: watcher_wait(t.watcher);
}

static int remove_device(void)
{
	int ret = dev_unplug(t.dev);

	t.removed = true;
	return ret;
}

static int run_removal(struct race race, struct dev *scratch, const char *driver)
{
	int ret = open_context(&t.elsewhere, t.dev) ?: dev_create(scratch, driver);

	t.dev = scratch;
	race.outcomes = RACE_EITHER;
	race.rounds = REMOVALS;
	race.self_timed = true;
	return ret ?: race_run(&race) ?: watcher_stop(t.watcher);
}

/* Another device's context gets EXDEV from a live fd, and EIO from a dead one. */
static bool is_dead(int fd)
{
	return raw_import_pd(&t.elsewhere, fd) == -EIO;
}

static int prepare_import_in_removal(void)
{
	return prepare_removal(1);
}

/*
 * Imports until the context is taken away. A driver that cannot do that waits
 * for it instead, so this also gives up some time after the device file goes.
 */
static int import_until_removed(void)
{
	int passes = 0, seen = 0, ret = 0;

	while (!ret && passes < PASSES_DURING_REMOVAL && !t.removed) {
		int mr = import(&t.ctx[0], t.last_fds[0], t.pd[0], AS_MR);
		int fd = mr < 0 ? mr : raw_export_mr(&t.ctx[0], mr, NULL);

		ret = fd < 0 ? fd :
		      import_and_release(&t.ctx[0], fd, t.pd[0], AS_VIEW) ?:
		      import_and_release(&t.ctx[0], fd, t.pd[0], AS_PD) ?:
		      release(&t.ctx[0], mr, AS_MR);
		if (fd >= 0)
			close(fd);
		passes += !!access(t.cdev, F_OK);
		if (!ret)
			seen |= RACE_FIRST_WON;
		if (passes && !t.removed)
			seen |= RACE_SECOND_WON;
	}
	close(t.ctx[0].fd);
	return ret && ret != -EIO ? ret : seen;
}

static int settle_import_in_removal(int seen, int removed)
{
	return removed ?:
	       CHECK(seen >= 0 && is_dead(t.last_fds[0])) ?:
	       CHECK(usage_pins() == t.start_pins) ?:
	       close(t.last_fds[0]) ?: seen == RACE_EITHER ? seen : 0;
}

TEST_F(race, import_against_removal)
{
	struct race race = {
		.prepare = prepare_import_in_removal,
		.side = { import_until_removed, remove_device },
		.settle = settle_import_in_removal,
	};

	EXPECT_EQ(0, run_removal(race, &self->scratch, variant->target->driver));
}

static int prepare_close_in_removal(void)
{
	return prepare_removal(REMOVED_FDS) ?: close(t.ctx[0].fd);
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
	return removed ?: CHECK(usage_pins() == t.start_pins) ?: seen;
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

/* Takes each kind of hold, and once @gate closes keeps importing until killed. */
static int importer(int ready, int gate)
{
	struct raw ctx;
	int pd;

	if (open_context(&ctx, t.dev))
		return -ENODEV;
	pd = import(&ctx, t.fd, 0, AS_PD);
	if (import(&ctx, t.fd, pd, AS_MR) < 0 || import(&ctx, t.fd, pd, AS_VIEW) < 0)
		return -EBADE;
	if (write(ready, "", 1) != 1 || read(gate, &(char){ 0 }, 1) || write(ready, "", 1) != 1)
		return -EPIPE;
	while (!import_and_release(&ctx, t.fd, pd, AS_VIEW))
		sched_yield();
	return -EBADE;
}

static int read_byte(int fd)
{
	return wait_readable(fd) ?: read(fd, &(char){ 0 }, 1) == 1 ? 0 : -EPIPE;
}

TEST_F(race, importers_killed_at_once)
{
	int ready[2], gate[2], status;
	struct usage held;
	pid_t group = 0;

	ASSERT_EQ(0, open_contexts());
	t.fd = new_export(1);
	ASSERT_LE(0, t.fd);
	ASSERT_EQ(0, close(t.ctx[0].fd) ?: close(t.ctx[1].fd));
	ASSERT_EQ(0, pipe(ready) ?: pipe(gate));

	for (int i = 0; i < IMPORTERS; i++) {
		pid_t pid = fork();

		ASSERT_LE(0, pid);
		if (!pid) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			close(gate[1]);
			_exit(-importer(ready[1], gate[0]));
		}
		group = group ?: pid;
		ASSERT_EQ(0, setpgid(pid, group));
	}
	for (int i = 0; i < IMPORTERS; i++)
		ASSERT_EQ(0, read_byte(ready[0]));

	ASSERT_EQ(0, usage_read(&held, &meter, DEV));
	EXPECT_EQ(t.start_pins + SIZE / PAGE, held.pins);
	EXPECT_EQ(self->start.objects + 2 + 3 * IMPORTERS, held.objects);
	EXPECT_EQ(self->start.res.mrs + 1 + IMPORTERS, held.res.mrs);
	ASSERT_EQ(0, watcher_wait(t.watcher));

	/* They are now the only holders, and some of them die in a call. */
	ASSERT_EQ(0, close(t.fd) ?: close(gate[1]) ?: read_byte(ready[0]));
	ASSERT_EQ(0, kill(-group, SIGKILL));
	for (int i = 0; i < IMPORTERS; i++) {
		ASSERT_LT(0, waitpid(-group, &status, 0));
		EXPECT_EQ(W_EXITCODE(0, SIGKILL), status);
	}
	EXPECT_EQ(0, watcher_stop(t.watcher));
	EXPECT_EQ(t.start_pins, usage_pins());
}

SHARE_MAIN
