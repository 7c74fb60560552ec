// SPDX-License-Identifier: GPL-2.0
/* Views pin nothing, so what limits them is a driver's table and kernel memory. */
#include <sys/stat.h>

#include "lib/view.h"
#include "share_fixture.h"

/* An xarray node has a pointer for each of this many indexes. */
#define NODE_SLOTS 64
#define NODES 128

FIXTURE(limit) {
	struct usage start;
	struct holder owner;
	struct raw raw;
	int fd;
};

/* siw's table would take a gigabyte to fill. */
ONE_VARIANT(limit, rxe);

FIXTURE_SETUP(limit)
{
	TARGET_SETUP();
	holder_init(&self->owner, DEV);
	self->fd = holder_share(&self->owner, mem_map(PAGE, 0, NULL), PAGE, ACCESS_RW);
	ASSERT_LE(0, self->fd);
	self->raw = *RAW(self->owner.context);
}

FIXTURE_TEARDOWN_PARENT(limit)
{
	TARGET_TEARDOWN();
}

static int view(struct _test_data_limit *self)
{
	return raw_view_mr(&self->raw, self->fd, self->owner.pd_handle, NULL, NULL, NULL);
}

TEST_F(limit, enomem_for_a_full_table)
{
	struct ibv_device_attr attr;
	int last = -1, ret, views = 0;

	ASSERT_EQ(0, ibv_query_device(self->owner.context, &attr));
	while ((ret = view(self)) >= 0) {
		ASSERT_GE(attr.max_mr, ++views);
		last = ret;
	}
	EXPECT_EQ(-ENOMEM, ret);
	/* The kernel has a few MRs of its own. */
	EXPECT_LE(attr.max_mr - 16, views);

	ASSERT_EQ(0, raw_dereg_mr(&self->raw, last, RAW_IOCTL));
	EXPECT_LE(0, view(self));
}

FIXTURE(memcg) {
	struct usage start;
	char cgroup[2 * sizeof(meter.cgroup)];
};

ONE_VARIANT(memcg, siw);

FIXTURE_SETUP(memcg)
{
	TARGET_SETUP();
	if (file_printf("/sys/fs/cgroup/cgroup.subtree_control", "+memory"))
		SKIP(return, "needs the memory controller");
	snprintf(self->cgroup, sizeof(self->cgroup), "%s-memory", meter.cgroup);
	ASSERT_EQ(0, mkdir(self->cgroup, 0755));
}

FIXTURE_TEARDOWN_PARENT(memcg)
{
	EXPECT_EQ(0, rmdir(self->cgroup));
	TARGET_TEARDOWN();
}

/* Of all that a view allocates, only xarray nodes are reclaimable slab. */
static bool nodes_are_charged(void *cgroup)
{
	char path[PATH_MAX];
	long bytes;

	snprintf(path, sizeof(path), "%s/memory.stat", (char *)cgroup);
	return !file_number(path, "\nslab_reclaimable ", &bytes) &&
	       bytes >= NODES * NODE_SLOTS * sizeof(void *);
}

/* By keeping one view of each run, a user has a whole node for every view. */
TEST_F(memcg, sparse_keys_are_charged)
{
	char procs[PATH_MAX];
	struct holder h;
	int fd, mr;

	holder_init(&h, DEV);
	fd = holder_share(&h, mem_map(PAGE, 0, NULL), PAGE, ACCESS_RW);
	ASSERT_LE(0, fd);
	snprintf(procs, sizeof(procs), "%s/cgroup.procs", self->cgroup);
	ASSERT_EQ(0, file_printf(procs, "0"));

	for (int i = 0; i < NODES * NODE_SLOTS; i++) {
		mr = raw_view_mr(RAW(h.context), fd, h.pd_handle, NULL, NULL, NULL);
		ASSERT_LE(0, mr);
		if (i % NODE_SLOTS)
			ASSERT_EQ(0, raw_dereg_mr(RAW(h.context), mr, RAW_IOCTL));
	}
	EXPECT_EQ(0, wait_until(nodes_are_charged, self->cgroup));
}

SHARE_MAIN
