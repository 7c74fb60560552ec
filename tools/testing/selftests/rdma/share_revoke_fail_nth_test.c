// SPDX-License-Identifier: GPL-2.0
/* A revocation that fails has revoked all or nothing. */
#include <poll.h>

#include "lib/raw_revoke.h"
#include "share_fail_nth.h"

static int tagged_grant(void)
{
	return raw_tagged_grant_mr(&t.ctx, t.unexported_mr, RANGE(0, PAGE, ACCESS_READ), 1);
}

TEST_F(fail_nth, tagged_grant)
{
	sweep(_metadata, DEV, tagged_grant, AN_FD);
}

static int grant_all(const struct raw *ctx, uint32_t mr)
{
	return raw_grant_mr(ctx, mr, RANGE(0, SIZE, ACCESS_RW));
}

TEST_F(fail_nth, revoke)
{
	int nth = 0, failures = 0, ret, view;
	struct usage empty;
	bool fired;

	t.export = grant_all;
	ASSERT_EQ(0, usage_read(&empty, &meter, DEV));
	do {
		struct pollfd grant;
		long id, pins;

		ASSERT_GT(FAULT_MAX_NTH, ++nth);
		make_objects(_metadata);
		view = raw_view_mr(&t.ctx, t.fd, t.private_pd, NULL, NULL, NULL);
		ASSERT_LE(0, view);
		grant = (struct pollfd){ .fd = t.fd };
		id = fdinfo_number(t.fd, "mrn=");
		pins = usage_pins();

		ASSERT_EQ(0, fault_arm(t.fault, nth));
		ret = raw_revoke_id(&t.ctx, id);
		fired = fault_disarm(t.fault);

		failures += ret != 1;
		ASSERT_TRUE(ret == 1 || (fired && (ret == -ENOMEM || ret == -EFAULT)));
		if (!poll(&grant, 1, 0)) {
			ASSERT_NE(1, ret);
			ASSERT_EQ(pins, usage_pins());
			ASSERT_EQ(1, raw_revoke_id(&t.ctx, id));
		}
		ASSERT_EQ(pins - SIZE / PAGE, usage_pins());
		ASSERT_EQ(0, raw_dereg_mr(&t.ctx, view, RAW_IOCTL));
		release_objects(_metadata);
	} while (fired);

	EXPECT_TRUE(usage_is(DEV, &empty));
	EXPECT_LT(0, failures);
}

SHARE_MAIN_FOR(IB_UVERBS_SHARE_CAP_REVOKE)
