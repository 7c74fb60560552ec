/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Calls that race for one shared object, while a watcher looks on. A test checks
 * that the results of each round agree, and its teardown that nothing leaked.
 * Most of what can go wrong takes KASAN and lockdep to see.
 */
#ifndef RDMA_SHARE_RACE_H
#define RDMA_SHARE_RACE_H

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

/* A way to make a handle from an export fd, and to release it. */
struct way {
	int (*import)(const struct raw *ctx, int fd, int pd);
	int (*release)(const struct raw *ctx, uint32_t handle, enum raw_path path);
	enum raw_path path;
};

static int import_pd(const struct raw *ctx, int fd, int pd)
{
	return raw_import_pd(ctx, fd);
}

static int import_mr(const struct raw *ctx, int fd, int pd)
{
	return raw_import_mr(ctx, fd, pd, NULL);
}

static const struct way as_pd = { import_pd, raw_dealloc_pd, RAW_IOCTL };
static const struct way as_mr = { import_mr, raw_dereg_mr, RAW_WRITE };

/* Where a pair is indexed by side, each side has a context of its own. */
static struct {
	struct watcher *watcher;
	struct dev *dev;
	long start_pins;
	char *pool;
	const struct way *way;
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

SOFT_VARIANTS(race);

FIXTURE_SETUP(race)
{
	TARGET_SETUP();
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
	TARGET_TEARDOWN();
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
	int mr = new_mr(side), fd = raw_export_mr(&t.ctx[side], mr);

	return CHECK(fd >= 0 && !raw_dereg_mr(&t.ctx[side], mr, RAW_IOCTL)) ?: fd;
}

/* Opens both contexts, with a handle in each for one shareable PD. */
static int open_contexts(void)
{
	int ret = TRY(open_context(&t.ctx[0], t.dev)) ?: TRY(open_context(&t.ctx[1], t.dev));
	int fd;

	if (ret)
		return ret;
	t.pd[0] = raw_alloc_shareable_pd(&t.ctx[0]);
	fd = raw_export_pd(&t.ctx[0], t.pd[0]);
	t.pd[1] = raw_import_pd(&t.ctx[1], fd);
	return CHECK(t.pd[1] >= 0 && !close(fd));
}

static int release(const struct raw *ctx, int handle, const struct way *way)
{
	return handle < 0 ? handle : way->release(ctx, handle, way->path);
}

static int import_and_release(const struct raw *ctx, int fd, int pd, const struct way *way)
{
	return release(ctx, way->import(ctx, fd, pd), way);
}

/* As the meter's user, so that a memlock charge that is lost or doubled shows. */
static int run_race(struct race race, const struct way *way)
{
	int ret = TRY(drop_privileges(meter.uid, 4 * MB)) ?:
		  TRY(open_contexts()) ?:
		  TRY(watcher_wait(t.watcher));

	if (ret)
		return ret;
	t.cq = raw_create_cq(&t.ctx[0]);
	race.rounds = ROUNDS;
	t.way = way;
	return TRY(race_run(&race)) ?: TRY(watcher_stop(t.watcher));
}

static int both_succeed(int first, int second)
{
	return CHECK(!first && !second);
}

/* The fd is all that holds what the first side imports. */
static int prepare_lone_fd(void)
{
	int pd;

	if (t.way != &as_pd) {
		t.fd = new_export(1);
		return t.fd;
	}
	pd = raw_alloc_shareable_pd(&t.ctx[1]);
	t.fd = raw_export_pd(&t.ctx[1], pd);
	return CHECK(t.fd >= 0) ?: TRY(release(&t.ctx[1], pd, &as_pd));
}

static int import_fd(void)
{
	return t.way->import(&t.ctx[0], t.fd, t.pd[0]);
}

static int close_fd(void)
{
	return close(t.fd);
}

static int settle_close(int handle, int closed)
{
	if (handle == -EBADF)
		return CHECK(!closed) ?: RACE_SECOND_WON;
	return CHECK(!closed) ?: TRY(release(&t.ctx[0], handle, t.way)) ?: RACE_FIRST_WON;
}

static const struct race against_close = {
	.prepare = prepare_lone_fd,
	.side = { import_fd, close_fd },
	.settle = settle_close,
	.outcomes = RACE_EITHER,
};

static int prepare_mr(void)
{
	t.mr[1] = new_mr(1);
	return t.mr[1];
}

static int export_mr(void)
{
	return raw_export_mr(&t.ctx[1], t.mr[1]);
}

static int dereg_mr(void)
{
	return release(&t.ctx[1], t.mr[1], &as_mr);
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

	return TRY(close_fd()) ?: TRY(release(&t.ctx[0], handle, t.way));
}

static const struct race against_last_release = {
	.prepare = prepare_mr_and_fd,
	.side = { import_and_leave, dereg_mr },
	.settle = both_succeed,
};

static inline int settle_first_exports(int fd, int granted)
{
	return CHECK(fd >= 0 && granted >= 0) ?:
	       TRY(close(fd)) ?:
	       TRY(close(granted)) ?:
	       TRY(dereg_mr());
}

/* Replaces the first side's PD with one that only its handle holds. */
static inline int prepare_lone_pd(void)
{
	t.pd[0] = raw_alloc_shareable_pd(&t.ctx[0]);
	return t.pd[0];
}

static int dealloc_pd(void)
{
	return release(&t.ctx[0], t.pd[0], &as_pd);
}

static inline int settle_child(int child, int deallocated)
{
	if (child < 0)
		return CHECK((child == -ENOENT || child == -EBUSY) && !deallocated) ?:
		       RACE_SECOND_WON;
	return CHECK(deallocated == -EBUSY && dealloc_pd() == -EBUSY) ?:
	       TRY(release(&t.ctx[0], child, t.way)) ?:
	       TRY(dealloc_pd()) ?:
	       RACE_FIRST_WON;
}

/* Exports from the other side's context, and imports into its own. */
static int take_from_other(int side)
{
	int fd = raw_export_mr(&t.ctx[!side], t.mr[!side]), ret;

	if (fd < 0)
		return fd;
	ret = TRY(import_and_release(&t.ctx[side], fd, t.pd[side], &as_pd)) ?:
	      TRY(import_and_release(&t.ctx[side], fd, t.pd[side], t.way));
	return TRY(close(fd)) ?: ret;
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
	return both_succeed(first, second) ?:
	       TRY(release(&t.ctx[0], t.mr[0], &as_mr)) ?:
	       TRY(dereg_mr());
}

static const struct race from_each_other = {
	.prepare = prepare_two_mrs,
	.side = { first_takes, second_takes },
	.settle = settle_two_mrs,
};

static int prepare_removal(int fds)
{
	int ret = t.removed ? TRY(dev_replug(t.dev)) : 0;

	ret = ret ?: TRY(open_contexts());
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
	return TRY(close(t.ctx[1].fd)) ?: TRY(watcher_wait(t.watcher));
}

static int remove_device(void)
{
	int ret = dev_unplug(t.dev);

	t.removed = true;
	return ret;
}

static int run_removal(struct race race, struct dev *scratch, const char *driver)
{
	int ret = TRY(open_context(&t.elsewhere, t.dev)) ?: TRY(dev_create(scratch, driver));

	t.dev = scratch;
	race.outcomes = RACE_EITHER;
	race.rounds = REMOVALS;
	race.self_timed = true;
	return ret ?: TRY(race_run(&race)) ?: TRY(watcher_stop(t.watcher));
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
		int mr = import_mr(&t.ctx[0], t.last_fds[0], t.pd[0]);
		int fd = mr < 0 ? mr : raw_export_mr(&t.ctx[0], mr);

		ret = fd < 0 ? fd :
		      TRY(import_and_release(&t.ctx[0], fd, t.pd[0], t.way)) ?:
		      TRY(import_and_release(&t.ctx[0], fd, t.pd[0], &as_pd)) ?:
		      TRY(release(&t.ctx[0], mr, &as_mr));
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
	return CHECK(!removed) ?:
	       CHECK(seen >= 0 && is_dead(t.last_fds[0])) ?:
	       CHECK(usage_pins() == t.start_pins) ?:
	       TRY(close(t.last_fds[0])) ?: (seen == RACE_EITHER ? seen : 0);
}

static const struct race against_removal = {
	.prepare = prepare_import_in_removal,
	.side = { import_until_removed, remove_device },
	.settle = settle_import_in_removal,
};

/* Takes each kind of hold, and once @gate closes keeps importing until killed. */
static int importer(int ready, int gate)
{
	struct raw ctx;
	int pd;

	if (open_context(&ctx, t.dev))
		return -ENODEV;
	pd = raw_import_pd(&ctx, t.fd);
	if (import_mr(&ctx, t.fd, pd) < 0 || t.way->import(&ctx, t.fd, pd) < 0)
		return -EBADE;
	if (write(ready, "", 1) != 1 || read(gate, &(char){ 0 }, 1) || write(ready, "", 1) != 1)
		return -EPIPE;
	while (!import_and_release(&ctx, t.fd, pd, t.way))
		sched_yield();
	return -EBADE;
}

static int read_byte(int fd)
{
	return TRY(wait_readable(fd)) ?: CHECK(read(fd, &(char){ 0 }, 1) == 1);
}

/* Each importer adds @new_mrs keys to the device. */
static inline void kill_importers(struct __test_metadata *_metadata, struct _test_data_race *self,
				  int new_mrs)
{
	int ready[2], gate[2], status;
	struct usage held;
	pid_t group = 0;

	ASSERT_EQ(0, open_contexts());
	t.fd = new_export(1);
	ASSERT_LE(0, t.fd);
	ASSERT_EQ(0, close(t.ctx[0].fd));
	ASSERT_EQ(0, close(t.ctx[1].fd));
	ASSERT_EQ(0, pipe(ready));
	ASSERT_EQ(0, pipe(gate));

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

	ASSERT_EQ(0, usage_read(&held, &meter, t.dev));
	EXPECT_EQ(t.start_pins + SIZE / PAGE, held.pins);
	EXPECT_EQ(self->start.objects + 2 + 3 * IMPORTERS, held.objects);
	EXPECT_EQ(self->start.res.mrs + 1 + new_mrs * IMPORTERS, held.res.mrs);
	ASSERT_EQ(0, watcher_wait(t.watcher));

	/* They are now the only holders, and some of them die in a call. */
	ASSERT_EQ(0, close(t.fd));
	ASSERT_EQ(0, close(gate[1]));
	ASSERT_EQ(0, read_byte(ready[0]));
	ASSERT_EQ(0, kill(-group, SIGKILL));
	for (int i = 0; i < IMPORTERS; i++) {
		ASSERT_LT(0, waitpid(-group, &status, 0));
		EXPECT_EQ(W_EXITCODE(0, SIGKILL), status);
	}
	EXPECT_EQ(0, watcher_stop(t.watcher));
	EXPECT_EQ(t.start_pins, usage_pins());
}

#endif /* RDMA_SHARE_RACE_H */
