// SPDX-License-Identifier: GPL-2.0
/* An administrator can see each grant and view, and the MR that it holds. */
#include "lib/view.h"
#include "share_admin.h"

TEST_F(admin, fdinfo_names_grants_and_views)
{
	long mrn, pdn, view_mrn, view_pdn;
	struct holder h, viewer;
	char granted[2 * LINE];
	int grant_fd;

	ASSERT_EQ(0, find_mr(DEV, SIZE, &mrn, &pdn));
	sprintf(granted,
		"rdma-device:\t%s\nrdma-mr:\tmrn=%ld pdn=%ld length=%zu access=0x7 uid=%u grant-offset=%zu grant-length=%zu grant-access=0x4",
		DEV->name, mrn, pdn, SIZE, meter.uid, PAGE, 2 * PAGE);

	holder_init(&h, DEV);
	ASSERT_EQ(0, holder_import(&h, self->fd));
	grant_fd = share_grant_mr(h.mr, RANGE(PAGE, 2 * PAGE, ACCESS_READ));
	EXPECT_TRUE(fdinfo_is(grant_fd, "%s\n", granted));

	holder_init(&viewer, DEV);
	ASSERT_EQ(0, holder_view(&viewer, grant_fd, RANGE(10, 77, 0)));
	close(grant_fd);
	ASSERT_EQ(0, find_mr(DEV, 77, &view_mrn, &view_pdn));
	EXPECT_NE(pdn, view_pdn);
	EXPECT_TRUE(fdinfo_is(viewer.context->cmd_fd,
			      "%s view-mrn=%ld view-offset=%zu view-length=77 view-access=0x0 handle=%u\n",
			      granted, view_mrn, PAGE + 10, viewer.mr->handle));

	/* Its private PD is all that is left. */
	ASSERT_EQ(0, ibv_dereg_mr(viewer.mr));
	EXPECT_TRUE(fdinfo_is(viewer.context->cmd_fd, ""));
}

static int view_one_byte(struct holder *h, int fd)
{
	return holder_view(h, fd, RANGE(0, 1, 0));
}

TEST_F(admin, every_viewer_can_be_found_and_ended)
{
	find_and_end_holders(_metadata, self, DEV, view_one_byte);
}

SHARE_MAIN_FOR(IB_UVERBS_SHARE_CAP_VIEW)
