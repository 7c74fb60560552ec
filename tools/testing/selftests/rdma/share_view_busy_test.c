// SPDX-License-Identifier: GPL-2.0
/* A view keeps the PD handle that it was made through busy. */
#include "lib/view.h"
#include "share_busy.h"

static int make_view(struct parent *p)
{
	return raw_view_mr(&p->raw, p->fd, p->pd->handle, NULL, NULL, NULL);
}

static const struct child a_view = {
	"view", make_view, ANY, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY
};

TEST_F(busy, view_holds_the_first_handle)
{
	check_each_path(_metadata, self, DEV, &a_view, false);
}

TEST_F(busy, view_holds_an_imported_handle)
{
	check_each_path(_metadata, self, DEV, &a_view, true);
}

TEST_F(busy, view_holds_a_private_pd)
{
	struct parent p = parent_of(self, DEV, ibv_alloc_pd(self->owner.context));
	int view;

	ASSERT_NE(NULL, p.pd);
	view = make_view(&p);
	ASSERT_LE(0, view);
	EXPECT_EQ(-EBUSY, raw_dealloc_pd(&p.raw, p.pd->handle, RAW_WRITE));
	EXPECT_EQ(-EBUSY, raw_dealloc_pd(&p.raw, p.pd->handle, RAW_IOCTL));
	ASSERT_EQ(0, raw_dereg_mr(&p.raw, view, RAW_WRITE));
	EXPECT_EQ(0, ibv_dealloc_pd(p.pd));
}

TEST_F(busy, view_that_failed_holds_nothing)
{
	struct parent p = parent_of(self, DEV, share_import_pd(self->owner.context, self->fd));

	ASSERT_NE(NULL, p.pd);
	p.fd = -1;
	EXPECT_EQ(-EBADF, make_view(&p));
	EXPECT_EQ(0, ibv_dealloc_pd(p.pd));
}

SHARE_MAIN_FOR(IB_UVERBS_SHARE_CAP_VIEW)
