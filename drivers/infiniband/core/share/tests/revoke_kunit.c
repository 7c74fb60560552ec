// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Revocation, at moments that user space cannot choose.
 */
#include <linux/kthread.h>

#include "../revoke.h"
#include "fake.h"

#define PATIENCE (30 * HZ)

static const struct ib_uverbs_share_range one_byte = { .length = 1 };
static DECLARE_COMPLETION(stalled);
static DECLARE_COMPLETION(go_on);
static DECLARE_COMPLETION(killed);
static bool stall;

static struct ib_mr *reg_view(struct ib_pd *pd, struct ib_mr *parent,
			      const struct ib_mr_view_attr *attr)
{
	if (stall) {
		complete(&stalled);
		wait_for_completion(&go_on);
	}
	return fake_alloc_mr(pd->device);
}

static int revoke_view(struct ib_mr *view)
{
	complete(&killed);
	return 0;
}

struct helper {
	struct ib_share *grant;
	struct ib_share_mr *mr;
	struct ib_share_view *view;
	int revoked;
	struct completion made, done;
};

static int make_view(void *arg)
{
	struct helper *h = arg;

	h->view = ib_share_create_view(h->grant, h->mr->mr->pd, NULL, NULL, NULL);
	kthread_complete_and_exit(&h->made, 0);
}

static int revoke_all(void *arg)
{
	struct helper *h = arg;

	h->revoked = ib_share_revoke_tagged(h->mr, 0, 0);
	kthread_complete_and_exit(&h->done, 0);
}

static void keys_die_while_a_maker_is_stalled(struct kunit *test)
{
	struct ib_share_pd *pd = fake_pd(test);
	struct helper h = { .mr = fake_mr(test, pd, 1) };
	struct ib_share *grants[2], *views[2];

	for (int i = 0; i < 2; i++) {
		grants[i] = checked(test, ib_share_create_revocable(h.mr, &one_byte, 0));
		views[i] = checked(test, ib_share_create_view(grants[i], pd->pd, NULL, NULL, NULL));
	}
	h.grant = grants[0];
	init_completion(&h.made);
	init_completion(&h.done);

	stall = true;
	checked(test, kthread_run(make_view, &h, "maker"));
	wait_for_completion(&stalled);
	stall = false;
	checked(test, kthread_run(revoke_all, &h, "revoker"));
	for (int i = 0; i < 2; i++)
		KUNIT_EXPECT_NE(test, wait_for_completion_timeout(&killed, PATIENCE), 0);

	/* The key that is being made must die too, before the call returns. */
	KUNIT_EXPECT_FALSE(test, completion_done(&h.done));
	complete(&go_on);
	wait_for_completion(&h.made);
	wait_for_completion(&h.done);
	KUNIT_EXPECT_EQ(test, h.revoked, 2);
	KUNIT_EXPECT_TRUE(test, try_wait_for_completion(&killed));
	KUNIT_EXPECT_EQ(test, refcount_read(&h.mr->hw.share.holders), 1);

	ib_share_put(checked(test, h.view));
	for (int i = 0; i < 2; i++) {
		ib_share_put(views[i]);
		ib_share_put(grants[i]);
	}
	ib_share_put(&h.mr->hw.share);
	ib_share_put(&pd->hw.share);
}

static void grant_that_is_being_freed_loses_its_mr(struct kunit *test)
{
	struct ib_share_pd *pd = fake_pd(test);
	struct ib_share_mr *mr = fake_mr(test, pd, 1);
	struct ib_share *grant = checked(test, ib_share_create_revocable(mr, &one_byte, 7));
	struct fake_device *dev = test->priv;

	/* As if its last holder had been preempted in ib_share_put() */
	refcount_set(&grant->holders, 0);
	KUNIT_EXPECT_EQ(test, ib_share_revoke_tagged(mr, 7, U64_MAX), 0);
	ib_share_put(&mr->hw.share);
	KUNIT_EXPECT_EQ(test, dev->mrs, 0);

	refcount_set(&grant->holders, 1);
	ib_share_put(grant);
	ib_share_put(&pd->hw.share);
}

static struct kunit_case revoke_cases[] = {
	KUNIT_CASE(keys_die_while_a_maker_is_stalled),
	KUNIT_CASE(grant_that_is_being_freed_loses_its_mr),
	{}
};

static int revoke_init(struct kunit *test)
{
	static const struct ib_share_ops ops = { .mr_umem = fake_mr_umem, .reg_view = reg_view,
						 .revoke_view = revoke_view };

	return fake_init(test, &ops);
}

static struct kunit_suite revoke_suite = {
	.name = "ib_share_revoke",
	.init = revoke_init,
	.exit = fake_exit,
	.test_cases = revoke_cases,
};

kunit_test_suite(revoke_suite);
