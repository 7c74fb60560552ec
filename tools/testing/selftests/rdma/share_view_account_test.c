// SPDX-License-Identifier: GPL-2.0
/* A view costs one handle, and keeps the whole of its parent charged. */
#include "lib/view.h"
#include "share_account.h"

TEST_F(memlock, creator_pays_until_the_last_view_has_gone)
{
	struct holder creator, viewer;
	int fd;

	ASSERT_EQ(0, spawn_user(&creator, DEV, LIMIT));
	ASSERT_EQ(0, spawn_user(&viewer, DEV, 0));
	fd = holder_share(&creator, self->pool, SIZE, ACCESS_RW);
	ASSERT_LE(0, fd);
	ASSERT_EQ(0, holder_view(&viewer, fd, NULL));
	EXPECT_CHARGED(PAGES, PAGES);
	EXPECT_EQ(0, usage_vm_pin(viewer.proc.pid));

	close(fd);
	ASSERT_EQ(0, holder_release(&creator));
	EXPECT_CHARGED(PAGES, PAGES);
	EXPECT_EQ(PAGES, usage_vm_pin(creator.proc.pid));

	ASSERT_EQ(0, holder_release(&viewer));
	EXPECT_CHARGED(0, 0);
	EXPECT_EQ(0, usage_vm_pin(creator.proc.pid));
}

TEST_F(memlock, grant_is_charged_for_the_whole_mr)
{
	for (size_t i = 0; i <= LIMIT / SIZE; i++) {
		struct holder child;
		struct raw context;
		int fd;

		ASSERT_EQ(0, spawn_user(&child, DEV, LIMIT));
		ASSERT_EQ(0, holder_register(&child, next_pool(self->pool), SIZE, ACCESS_RW));
		context = (struct raw){ holder_context_fd(&child), DEV->driver_id };
		ASSERT_EQ(0, proc_wait(&child.proc));
		fd = raw_grant_mr(&context, child.copy.handle, RANGE(0, 1, 0));
		EXPECT_EQ(i < LIMIT / SIZE ? 0 : -ENOMEM, fd < 0 ? fd : 0);
	}
	EXPECT_CHARGED(3 * PAGES, 2 * PAGES);
}

TEST_F(cgroup, grant_is_free_and_a_view_costs_one)
{
	struct holder *h = &self->h, viewer;
	int fd;

	ASSERT_EQ(0, holder_register(h, self->pool, PAGE, ACCESS_RW));
	fd = share_grant_mr(h->mr, RANGE(0, 1, 0));
	ASSERT_LE(0, fd);
	EXPECT_EQ(4, objects(&meter, DEV));

	holder_init(&viewer, DEV);
	viewer.pd = h->pd;
	ASSERT_EQ(0, holder_view(&viewer, fd, NULL));
	EXPECT_EQ(5, objects(&meter, DEV));
	ASSERT_EQ(0, ibv_dereg_mr(viewer.mr));
	EXPECT_EQ(4, objects(&meter, DEV));
}

TEST_F(cgroup, eagain_leaves_nothing)
{
	struct holder *h = &self->h;
	int fd = holder_share(h, self->pool, PAGE, ACCESS_RW);
	struct usage before;

	ASSERT_LE(0, fd);
	ASSERT_EQ(0, limit_objects(DEV, 4));
	ASSERT_EQ(0, usage_read(&before, &meter, DEV));
	EXPECT_EQ(-EAGAIN, raw_view_mr(RAW(h->context), fd, h->pd_handle, NULL, NULL, NULL));
	EXPECT_TRUE(usage_is(DEV, &before));
	EXPECT_EQ(0, holder_release(h));
}

SHARE_MAIN_FOR(IB_UVERBS_SHARE_CAP_VIEW)
