// SPDX-License-Identifier: GPL-2.0
/* A grant or a view can fail at any point. */
#include "lib/view.h"
#include "share_fail_nth.h"

static int mr_first_export_with_grant(void)
{
	return raw_grant_mr(&t.ctx, t.unexported_mr, RANGE(1, PAGE, ACCESS_READ));
}

TEST_F(fail_nth, mr_first_export_with_grant)
{
	sweep(_metadata, DEV, mr_first_export_with_grant, AN_FD);
}

static int mr_view_in_its_own_pd(void)
{
	return raw_view_mr(&t.ctx, t.fd, t.pd, NULL, NULL, NULL);
}

TEST_F(fail_nth, mr_view_in_its_own_pd)
{
	sweep(_metadata, DEV, mr_view_in_its_own_pd, AN_MR);
}

static int mapped_view(void)
{
	uint64_t address = (uintptr_t)t.pool;

	return raw_mapped_view_mr(&t.ctx, t.fd, t.private_pd, NULL, NULL, &address, NULL);
}

TEST_F(fail_nth, mapped_view)
{
	sweep(_metadata, DEV, mapped_view, AN_MR);
}

static int grant_second_page(const struct raw *ctx, uint32_t mr)
{
	return raw_grant_mr(ctx, mr, RANGE(PAGE, PAGE, ACCESS_READ));
}

static int mr_view_of_grant_in_private_pd(void)
{
	uint64_t iova = 4 * PAGE;

	return raw_view_mr(&t.ctx, t.fd, t.private_pd, RANGE(0, PAGE, ACCESS_READ), &iova, NULL);
}

TEST_F(fail_nth, mr_view_of_grant_in_private_pd)
{
	t.export = grant_second_page;
	sweep(_metadata, DEV, mr_view_of_grant_in_private_pd, AN_MR);
}

SHARE_MAIN_FOR(IB_UVERBS_SHARE_CAP_VIEW)
