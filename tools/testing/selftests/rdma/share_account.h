/* SPDX-License-Identifier: GPL-2.0 */
/* Fixtures for the memlock limit and for the rdma cgroup. */
#ifndef RDMA_SHARE_ACCOUNT_H
#define RDMA_SHARE_ACCOUNT_H

#include <sys/stat.h>

#include "share_fixture.h"

#define PIN_PER_USER "/sys/module/ib_core/parameters/pin_per_user"
#define LIMIT (16 * MB)
#define SIZE (6 * MB)
#define PAGES ((long)(SIZE / PAGE))
#define POOLS 16

FIXTURE(memlock) {
	struct usage start;
	char pin_per_user[8];
	void *pool;
};

ALL_VARIANTS(memlock);

FIXTURE_SETUP(memlock)
{
	TARGET_SETUP();
	self->pool = mem_map(POOLS * SIZE, 0, NULL);
	ASSERT_NE(NULL, self->pool);
	ASSERT_EQ(0, file_read(PIN_PER_USER, self->pin_per_user, sizeof(self->pin_per_user)));
	ASSERT_EQ(0, file_printf(PIN_PER_USER, "0"));
}

FIXTURE_TEARDOWN_PARENT(memlock)
{
	EXPECT_EQ(0, file_printf(PIN_PER_USER, "%s", self->pin_per_user));
	TARGET_TEARDOWN();
}

/* Memory that nobody has registered yet, so that its pins and charge are its own */
static inline void *next_pool(void *first)
{
	static int count;

	return ++count < POOLS ? first + count * SIZE : NULL;
}

#define EXPECT_CHARGED(pinned, charged) do { \
	EXPECT_EQ(pinned, usage_pins() - self->start.pins); \
	EXPECT_EQ(charged, usage_locked(&meter)); \
} while (0)

static inline int spawn_user(struct holder *h, const struct dev *dev, rlim_t memlock)
{
	return TRY(holder_spawn(h, dev)) ?: TRY(holder_drop_privileges(h, meter.uid, memlock));
}

FIXTURE(cgroup) {
	struct usage start;
	struct holder h;
	struct meter other;
	void *pool;
};

ALL_VARIANTS(cgroup);

FIXTURE_SETUP(cgroup)
{
	TARGET_SETUP();
	self->pool = mem_map(PAGE, 0, NULL);
	ASSERT_NE(NULL, self->pool);
	holder_init(&self->h, DEV);
	self->other = meter;
	strcat(self->other.cgroup, "-other");
	ASSERT_EQ(0, mkdir(self->other.cgroup, 0755));
}

FIXTURE_TEARDOWN_PARENT(cgroup)
{
	EXPECT_EQ(0, meter_limit(&meter, DEV, "hca_object=max"));
	TARGET_TEARDOWN();
	EXPECT_TRUE(!rmdir(self->other.cgroup) || errno == ENOENT);
}

/* These two leave out what the device takes for each context. */
static inline long objects(const struct meter *cgroup, const struct dev *dev)
{
	struct usage now;

	return usage_read(&now, cgroup, dev) ?: now.objects - now.contexts * dev->context_objects;
}

/* For a cgroup with one context */
static inline int limit_objects(const struct dev *dev, long count)
{
	char limit[32];

	snprintf(limit, sizeof(limit), "hca_object=%ld", count + dev->context_objects);
	return meter_limit(&meter, dev, limit);
}

#endif /* RDMA_SHARE_ACCOUNT_H */
