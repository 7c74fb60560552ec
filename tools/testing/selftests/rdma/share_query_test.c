// SPDX-License-Identifier: GPL-2.0
/* Asking whether a device can share takes no context and costs nothing. */
#include <fcntl.h>

#include "share_fixture.h"

FIXTURE(query) {
	struct usage start;
	/* The device file, with no context. */
	struct raw bare;
};

ALL_VARIANTS(query);

FIXTURE_SETUP(query)
{
	char path[PATH_MAX];

	TARGET_SETUP();
	snprintf(path, sizeof(path), "/dev/infiniband/%s", DEV->ibv->dev_name);
	self->bare = (struct raw){ open(path, O_RDWR | O_CLOEXEC), DEV->driver_id };
	ASSERT_LE(0, self->bare.fd);
}

FIXTURE_TEARDOWN_PARENT(query)
{
	EXPECT_EQ(0, meter_limit(&meter, DEV, "hca_handle=max hca_object=max"));
	TARGET_TEARDOWN();
}

TEST_F(query, answer_is_the_same_with_a_context)
{
	struct ibv_context *context = ibv_open_device(DEV->ibv);
	uint64_t with = 0, without = UINT64_MAX;

	ASSERT_NE(NULL, context);
	ASSERT_EQ(0, raw_query_share(RAW(context), &with));
	ASSERT_EQ(0, raw_query_share(&self->bare, &without));
	EXPECT_TRUE(with & IB_UVERBS_SHARE_CAP_IMPORT);
	EXPECT_EQ(with, without);
}

TEST_F(query, needs_no_room_in_the_cgroup)
{
	struct usage before;
	uint64_t caps = 0;

	ASSERT_EQ(0, meter_limit(&meter, DEV, "hca_handle=0 hca_object=0"));
	ASSERT_EQ(NULL, ibv_open_device(DEV->ibv));
	ASSERT_EQ(0, usage_read(&before, &meter, DEV));
	EXPECT_EQ(0, raw_query_share(&self->bare, &caps));
	EXPECT_TRUE(caps & IB_UVERBS_SHARE_CAP_IMPORT);
	EXPECT_TRUE(usage_is(DEV, &before));
}

SHARE_MAIN
