// SPDX-License-Identifier: GPL-2.0
/* A device keeps no pointer into a cgroup that has gone. It takes KASAN to see one. */
#include <sys/stat.h>

#include "fixture.h"

FIXTURE(cgroup) {
	struct usage start;
	struct dev dev;
	/* The parent has no other child, so its count of dying ones is about this. */
	char parent[sizeof(meter.cgroup)];
	struct meter child;
};

ONE_VARIANT(cgroup, rxe);

FIXTURE_SETUP(cgroup)
{
	TARGET_SETUP();
	snprintf(self->parent, sizeof(self->parent), "%.40s-parent", meter.cgroup);
	snprintf(self->child.cgroup, sizeof(self->child.cgroup), "%.50s/child", self->parent);
	ASSERT_EQ(0, dev_create(&self->dev, "rxe"));
}

FIXTURE_TEARDOWN_PARENT(cgroup)
{
	EXPECT_EQ(0, dev_put(&self->dev));
	rmdir(self->child.cgroup);
	EXPECT_EQ(0, rmdir(self->parent));
	TARGET_TEARDOWN();
}

static bool child_is_released(void *parent)
{
	char path[PATH_MAX];
	long dying;

	snprintf(path, sizeof(path), "%s/cgroup.stat", (char *)parent);
	return !file_number(path, "nr_dying_descendants", &dying) && !dying;
}

TEST_F(cgroup, device_outlives_a_cgroup_that_limits_it)
{
	char path[PATH_MAX];

	ASSERT_EQ(0, mkdir(self->parent, 0755));
	snprintf(path, sizeof(path), "%s/cgroup.subtree_control", self->parent);
	ASSERT_EQ(0, file_printf(path, "+rdma"));
	ASSERT_EQ(0, mkdir(self->child.cgroup, 0755));
	ASSERT_EQ(0, meter_limit(&self->child, &self->dev, "hca_object=1"));
	ASSERT_EQ(0, rmdir(self->child.cgroup));

	/* A cgroup is released only after the state of its controllers is freed. */
	ASSERT_EQ(0, wait_until(child_is_released, self->parent));
	EXPECT_EQ(0, dev_unplug(&self->dev));
}

SOFT_MAIN
