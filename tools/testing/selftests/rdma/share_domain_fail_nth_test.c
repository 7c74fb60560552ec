// SPDX-License-Identifier: GPL-2.0
/*
 * Opening a domain and reusing an MR can fail at any point. A registration may
 * then succeed as an ordinary one, but it spoils nothing for those that follow.
 */
#include "lib/raw_domain.h"
#include "share_fail_nth.h"

#define LARGE (2 * REUSE_SMALL_PAGES * PAGE)

static struct {
	int name;
	int pd;
	/* It starts and ends inside pages, so it has three pieces. */
	char *bytes;
	int (*reg)(void);
	unsigned int outcomes;
} d;

static int pd_open(void)
{
	return raw_open_pd(&t.ctx, d.name, PD_REUSE);
}

TEST_F(fail_nth, pd_open_that_allocates)
{
	d.name = memfd_create("name", 0);
	sweep(_metadata, DEV, pd_open, A_PD);
}

TEST_F(fail_nth, pd_open_that_finds)
{
	d.name = memfd_create("name", 0);
	ASSERT_LE(0, pd_open());
	sweep(_metadata, DEV, pd_open, A_PD);
}

static int pd_import_to_reuse(void)
{
	return raw_import_pd_with(&t.ctx, t.fd, PD_REUSE);
}

TEST_F(fail_nth, pd_import_to_reuse)
{
	sweep(_metadata, DEV, pd_import_to_reuse, A_PD);
}

static int reg_by_write(void)
{
	return raw_reg_mr(&t.ctx, d.pd, d.bytes + 1, LARGE - 2, 1, ACCESS_RW, NULL);
}

static int reg_by_ioctl(void)
{
	return raw_reg_mr_by_ioctl(&t.ctx, d.pd, d.bytes + 1, LARGE - 2, 1, ACCESS_RW);
}

static void note_outcome(int mr)
{
	d.outcomes |= 1U << (raw_query_reuse(&t.ctx, mr, NULL) & 31);
}

static void sweep_reuse(struct __test_metadata *_metadata, const struct dev *dev,
			int (*reg)(void), int usual)
{
	int mr;

	d.name = memfd_create("name", 0);
	d.pd = pd_open();
	d.bytes = mem_map(LARGE, 0, NULL);
	ASSERT_NE(NULL, d.bytes);
	mr = reg();
	if (mr == -EPROTONOSUPPORT)
		SKIP(return, "this kernel registers by write() alone");
	ASSERT_LE(0, mr);
	if (usual == REUSE(FIRST))
		ASSERT_EQ(0, raw_dereg_mr(&t.ctx, mr, RAW_WRITE));

	t.inspect = note_outcome;
	sweep(_metadata, dev, reg, AN_MR);
	EXPECT_EQ(1U << usual | 1U << REUSE(MISSED), d.outcomes);
	EXPECT_EQ(usual, raw_query_reuse(&t.ctx, reg(), NULL));
}

TEST_F(fail_nth, first_registration)
{
	sweep_reuse(_metadata, DEV, reg_by_write, REUSE(FIRST));
}

TEST_F(fail_nth, joining_registration)
{
	sweep_reuse(_metadata, DEV, reg_by_write, REUSE(JOINED));
}

TEST_F(fail_nth, first_registration_by_ioctl)
{
	sweep_reuse(_metadata, DEV, reg_by_ioctl, REUSE(FIRST));
}

TEST_F(fail_nth, joining_registration_by_ioctl)
{
	sweep_reuse(_metadata, DEV, reg_by_ioctl, REUSE(JOINED));
}

TEST_F(fail_nth, first_registration_charged_to_its_user)
{
	ASSERT_EQ(0, file_printf(PIN_PER_USER, "Y"));
	sweep_reuse(_metadata, DEV, reg_by_write, REUSE(FIRST));
}

SHARE_MAIN_WITH_PINS(IB_UVERBS_SHARE_CAP_DOMAIN)
