// SPDX-License-Identifier: GPL-2.0
/* Export, import and registration can fail at any point. */
#include "share_fail_nth.h"

static int pd_alloc_shareable(void)
{
	return raw_alloc_shareable_pd(&t.ctx);
}

TEST_F(fail_nth, pd_alloc_shareable)
{
	sweep(_metadata, DEV, pd_alloc_shareable, A_PD);
}

static int pd_export(void)
{
	return raw_export_pd(&t.ctx, t.pd);
}

TEST_F(fail_nth, pd_export)
{
	sweep(_metadata, DEV, pd_export, AN_FD);
}

static int pd_import(void)
{
	return raw_import_pd(&t.ctx, t.fd);
}

TEST_F(fail_nth, pd_import)
{
	sweep(_metadata, DEV, pd_import, A_PD);
}

static int mr_first_export(void)
{
	return raw_export_mr(&t.ctx, t.unexported_mr);
}

TEST_F(fail_nth, mr_first_export)
{
	sweep(_metadata, DEV, mr_first_export, AN_FD);
}

static int mr_import(void)
{
	return raw_import_mr(&t.ctx, t.fd, t.pd, NULL);
}

TEST_F(fail_nth, mr_import)
{
	sweep(_metadata, DEV, mr_import, AN_MR);
}

TEST_F(fail_nth, registration)
{
	sweep(_metadata, DEV, reg_mr, AN_MR);
}

TEST_F(fail_nth, registration_with_pin_per_user)
{
	ASSERT_EQ(0, file_printf(PIN_PER_USER, "Y"));
	sweep(_metadata, DEV, reg_mr, AN_MR);
}

static int reg_mr_by_ioctl(void)
{
	return raw_reg_mr_by_ioctl(&t.ctx, t.pd, t.pool, SIZE, 0, ACCESS_RW);
}

TEST_F(fail_nth, registration_by_ioctl)
{
	int ret;

	t.pd = INT_MAX;
	ret = reg_mr_by_ioctl();
	if (ret == -EPROTONOSUPPORT)
		SKIP(return, "this kernel registers by write() alone");
	ASSERT_EQ(-ENOENT, ret);
	sweep(_metadata, DEV, reg_mr_by_ioctl, AN_MR);
}

SHARE_MAIN
