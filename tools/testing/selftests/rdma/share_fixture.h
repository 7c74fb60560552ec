/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What every share_*_test.c has in common: a variant for each device, skipping
 * where there is no sharing, and a check after each test that it left nothing.
 *
 * The tests run on an rxe and a siw device, which are made if there are none.
 * With RDMA_SHARE_DEVICE=name they run on that device instead.
 */
#ifndef SHARE_FIXTURE_H
#define SHARE_FIXTURE_H

#include <rdma-share/verbs.h>

#include "../kselftest_harness.h"
#include "lib/conn.h"
#include "lib/dev.h"
#include "lib/holder.h"
#include "lib/mem.h"
#include "lib/peer.h"
#include "lib/proc.h"
#include "lib/raw.h"
#include "lib/usage.h"
#include "lib/util.h"

/* A helper's deadline must pass first, as its failure says more. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT (3 * DEADLINE_MS / 1000)

#define PAGE ((size_t)getpagesize())

/**
 * struct target - A device under test, found before the first test runs
 * @driver: "rxe" or "siw", or NULL for RDMA_SHARE_DEVICE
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

#define SHARE_VARIANTS(type) \
	struct _fixture_variant_##type { struct target *target; }; \
	FIXTURE_VARIANT_ADD(type, rxe) { &rxe_target }; \
	FIXTURE_VARIANT_ADD(type, siw) { &siw_target }; \
	FIXTURE_VARIANT_ADD(type, adapter) { &adapter_target }

/* For tests that need the InfiniBand transport. */
#define SHARE_IB_VARIANTS(type) \
	struct _fixture_variant_##type { struct target *target; }; \
	FIXTURE_VARIANT_ADD(type, rxe) { &rxe_target }; \
	FIXTURE_VARIANT_ADD(type, adapter) { &adapter_target }

/* For tests that make or remove devices. */
#define SHARE_SOFT_VARIANTS(type) \
	struct _fixture_variant_##type { struct target *target; }; \
	FIXTURE_VARIANT_ADD(type, rxe) { &rxe_target }; \
	FIXTURE_VARIANT_ADD(type, siw) { &siw_target }

#define DEV (&variant->target->dev)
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

/* First in FIXTURE_SETUP(), for a fixture with a "struct usage start". */
#define SHARE_SETUP() do { \
	if (variant->target->skip[0]) \
		SKIP(_exit(KSFT_SKIP), "%s", variant->target->skip); \
	ASSERT_EQ(0, usage_read(&self->start, &meter, DEV)); \
} while (0)

/*
 * Last in FIXTURE_TEARDOWN_PARENT(). The test's process has exited by then, so
 * a test need not release what it made.
 */
#define SHARE_TEARDOWN() EXPECT_TRUE(usage_becomes(DEV, &self->start))

static inline int probe_sharing(const struct dev *dev)
{
	struct ibv_context *context = ibv_open_device(dev->ibv);
	int ret;

	if (!context)
		return -errno;
	ret = raw_alloc_shareable_pd(&(struct raw){ context->cmd_fd, dev->driver_id });
	ibv_close_device(context);
	return ret;
}

static inline void find_target(struct target *t, const char *adapter, int meter_ret)
{
	const char *name = t->driver ?: adapter, *why = NULL;
	int ret = meter_ret;

	if (ret) {
		why = "needs root, io_uring and the rdma controller of cgroup2";
	} else {
		ret = t->driver ? dev_get(&t->dev, name) : dev_find(&t->dev, name);
		if (ret)
			why = "no device";
	}
	if (!why) {
		ret = probe_sharing(&t->dev);
		/* Any other error is for the tests to find. */
		if (ret == -EPROTONOSUPPORT || ret == -EOPNOTSUPP)
			why = "no CONFIG_INFINIBAND_USER_SHARE, or the driver does not share";
	}
	if (why)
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

static inline int share_main(int argc, char **argv)
{
	const char *adapter = getenv("RDMA_SHARE_DEVICE");
	char **args = calloc(argc + 3, sizeof(*args));
	int ret = meter_open(&meter), n = 0;

	if (!args)
		return KSFT_FAIL;
	/* The harness leaves by exit(). */
	if (!ret)
		on_exit(put_targets, (void *)(intptr_t)getpid());

	args[n++] = argv[0];
	if (adapter && *adapter) {
		find_target(&adapter_target, adapter, ret);
		if (!ret && !adapter_target.dev.ibv)
			ksft_exit_fail_msg("RDMA_SHARE_DEVICE=%s\n", adapter_target.skip);
		args[n++] = "-Vrxe";
		args[n++] = "-Vsiw";
	} else {
		find_target(&rxe_target, NULL, ret);
		find_target(&siw_target, NULL, ret);
		args[n++] = "-Vadapter";
	}
	memcpy(args + n, argv + 1, argc * sizeof(*args) - sizeof(*args));
	return test_harness_run(n + argc - 1, args);
}

#define SHARE_MAIN \
	int main(int argc, char **argv) \
	{ \
		exit(share_main(argc, argv)); \
	}

#endif /* SHARE_FIXTURE_H */
