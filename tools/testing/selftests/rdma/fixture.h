/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the test programs have in common: a variant for each device, and a check
 * after each test that it left nothing behind and that the kernel reported no
 * bug. An rxe and a siw device are made if there are none.
 */
#ifndef RDMA_FIXTURE_H
#define RDMA_FIXTURE_H

#include <rdma/ib_user_ioctl_verbs.h>

#include "../kselftest_harness.h"
#include "lib/conn.h"
#include "lib/dev.h"
#include "lib/klog.h"
#include "lib/mem.h"
#include "lib/proc.h"
#include "lib/usage.h"
#include "lib/util.h"

/* A helper's deadline must pass first, as its failure says more. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT (3 * DEADLINE_MS / 1000)

#define PAGE ((size_t)getpagesize())

/**
 * struct target - A device under test, found before the first test runs
 * @driver: "rxe" or "siw", or NULL for an adapter
 * @dev: The device
 * @skip: Why its tests are skipped, or ""
 */
struct target {
	const char *driver;
	struct dev dev;
	char skip[128];
};

static struct target rxe_target = { .driver = "rxe" };
static struct target siw_target = { .driver = "siw" };
static struct target adapter_target;
static struct meter meter;
static int klog;

#define ALL_VARIANTS(type) \
	struct _fixture_variant_##type { struct target *target; }; \
	FIXTURE_VARIANT_ADD(type, rxe) { &rxe_target }; \
	FIXTURE_VARIANT_ADD(type, siw) { &siw_target }; \
	FIXTURE_VARIANT_ADD(type, adapter) { &adapter_target }

/* For tests that need the InfiniBand transport. */
#define IB_VARIANTS(type) \
	struct _fixture_variant_##type { struct target *target; }; \
	FIXTURE_VARIANT_ADD(type, rxe) { &rxe_target }; \
	FIXTURE_VARIANT_ADD(type, adapter) { &adapter_target }

/* For tests that make or remove devices, or know their drivers. */
#define SOFT_VARIANTS(type) \
	struct _fixture_variant_##type { struct target *target; }; \
	FIXTURE_VARIANT_ADD(type, rxe) { &rxe_target }; \
	FIXTURE_VARIANT_ADD(type, siw) { &siw_target }

#define ONE_VARIANT(type, driver) \
	struct _fixture_variant_##type { struct target *target; }; \
	FIXTURE_VARIANT_ADD(type, driver) { &driver##_target }

#define DEV (&variant->target->dev)
/* A libibverbs context on it, for lib/raw.h. */
#define RAW(context) (&(struct raw){ (context)->cmd_fd, DEV->driver_id })

struct settling {
	const struct dev *dev;
	const struct usage *expected;
	struct usage seen;
};

static inline bool has_settled(void *arg)
{
	struct settling *s = arg;

	return usage_read(&s->seen, &meter, s->dev) ||
	       !memcmp(&s->seen, s->expected, sizeof(s->seen));
}

/* siw unpins from a work item if the MR was in use, so this allows it time. */
static inline bool usage_becomes(const struct dev *dev, const struct usage *expected)
{
	struct settling s = { .dev = dev, .expected = expected };

	wait_until(has_settled, &s);
	return usage_equal(expected, &s.seen);
}

static inline bool usage_is(const struct dev *dev, const struct usage *expected)
{
	struct usage seen;

	return !usage_read(&seen, &meter, dev) && usage_equal(expected, &seen);
}

/* The kernel's counts of pins can be off for a moment, which must not become the baseline. */
static inline int usage_at_rest(const struct dev *dev, struct usage *usage)
{
	struct usage before;
	int ret = usage_read(usage, &meter, dev);

	do {
		before = *usage;
		ret = ret ?: usage_read(usage, &meter, dev);
	} while (!ret && memcmp(&before, usage, sizeof(before)));
	return ret;
}

/* First in FIXTURE_SETUP(), for a fixture with a "struct usage start". */
#define TARGET_SETUP() do { \
	if (variant->target->skip[0]) \
		SKIP(_exit(KSFT_SKIP), "%s", variant->target->skip); \
	ASSERT_EQ(0, usage_at_rest(DEV, &self->start)); \
	klog_skip(klog); \
} while (0)

/*
 * Last in FIXTURE_TEARDOWN_PARENT(). The test's process has exited by then, so
 * a test need not release what it made.
 */
#define TARGET_TEARDOWN() do { \
	EXPECT_TRUE(usage_becomes(DEV, &self->start)); \
	EXPECT_EQ(0, klog_reports(klog)); \
} while (0)

/* Returns 0, or the errno by which @dev shows that it lacks what the tests are of. */
typedef int probe_fn(const struct dev *dev);

static inline void find_target(struct target *t, const char *adapter, int meter_ret,
			       probe_fn *probe)
{
	const char *name = t->driver ?: adapter;
	const char *why = "needs root, io_uring and the rdma controller of cgroup2";
	int ret = meter_ret;

	if (!ret) {
		why = "no device";
		ret = t->driver ? dev_get(&t->dev, name) : dev_find(&t->dev, name);
	}
	if (!ret && probe) {
		why = "the kernel or the driver lacks this feature";
		ret = probe(&t->dev);
	}
	if (ret)
		snprintf(t->skip, sizeof(t->skip), "%s: %s (%s)", name, why, strerror(-ret));
}

static inline void put_targets(int status, void *main_pid)
{
	if (getpid() != (intptr_t)main_pid)
		return;
	dev_put(&rxe_target.dev);
	dev_put(&siw_target.dev);
	meter_close(&meter);
}

/* Runs the tests on rxe and siw, or on @adapter if that names a device. */
static inline int run_on_targets(int argc, char **argv, const char *adapter, probe_fn *probe)
{
	char **args = calloc(argc + 3, sizeof(*args));
	int ret = meter_open(&meter), n = 0;

	if (!args)
		return KSFT_FAIL;
	klog = klog_open();
	/* The harness leaves by exit(). */
	if (!ret)
		on_exit(put_targets, (void *)(intptr_t)getpid());

	args[n++] = argv[0];
	if (adapter && *adapter) {
		find_target(&adapter_target, adapter, ret, probe);
		if (!ret && !adapter_target.dev.ibv)
			ksft_exit_fail_msg("%s\n", adapter_target.skip);
		if (!adapter_target.skip[0] && usage_calibrate(&meter, &adapter_target.dev))
			ksft_exit_fail_msg("%s cannot register memory or make a QP\n", adapter);
		args[n++] = "-Vrxe";
		args[n++] = "-Vsiw";
	} else {
		find_target(&rxe_target, NULL, ret, probe);
		find_target(&siw_target, NULL, ret, probe);
		args[n++] = "-Vadapter";
	}
	memcpy(args + n, argv + 1, argc * sizeof(*args) - sizeof(*args));
	return test_harness_run(n + argc - 1, args);
}

#define SOFT_MAIN \
	int main(int argc, char **argv) \
	{ \
		exit(run_on_targets(argc, argv, NULL, NULL)); \
	}

#endif /* RDMA_FIXTURE_H */
