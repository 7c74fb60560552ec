// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The lifetime and accounting of shared PDs and MRs.
 */
#include "fake.h"

static void any_order_frees_each_object_last(struct kunit *test)
{
	enum { PD, PD_IMPORT, MR, MR_IMPORT, HOLDS };
	struct fake_device *dev = test->priv;
	int order, left, rest;

	for (order = 0; order < 4 * 3 * 2; order++) {
		struct ib_share *held[HOLDS];

		held[PD] = &fake_pd(test)->hw.share;
		held[PD_IMPORT] = ib_share_get(held[PD]);
		held[MR] = &fake_mr(test, to_share_pd(held[PD]), 1)->hw.share;
		held[MR_IMPORT] = ib_share_get(held[MR]);
		KUNIT_ASSERT_EQ(test, ib_share_charge(to_share_mr(held[MR])), 0);

		for (left = HOLDS, rest = order; left; rest /= left--) {
			int mr;

			fake_put_nth(held, rest % left);
			mr = held[MR] || held[MR_IMPORT];
			KUNIT_ASSERT_EQ(test, dev->mrs, mr);
			KUNIT_ASSERT_EQ(test, dev->pds, mr || held[PD] || held[PD_IMPORT]);
			KUNIT_ASSERT_EQ(test, fake_charged(dev), mr * MR_PAGES);
		}
	}
}

static void only_first_export_is_charged(struct kunit *test)
{
	struct ib_share_pd *pd = fake_pd(test);
	struct ib_share_mr *mr = fake_mr(test, pd, 1);

	KUNIT_EXPECT_NULL(test, pd->hw.share.ops->export);
	KUNIT_EXPECT_EQ(test, fake_charged(test->priv), 0);
	KUNIT_EXPECT_EQ(test, ib_share_charge(mr), 0);
	KUNIT_EXPECT_EQ(test, ib_share_charge(mr), 0);
	KUNIT_EXPECT_EQ(test, fake_charged(test->priv), MR_PAGES);
	ib_share_put(&mr->hw.share);
	ib_share_put(&pd->hw.share);
}

static void charge_survives_a_new_iova(struct kunit *test)
{
	struct ib_share_pd *pd = fake_pd(test);
	struct ib_share_mr *mr = fake_mr(test, pd, 1);

	KUNIT_EXPECT_EQ(test, ib_share_charge(mr), 0);
	mr->umem->iova = PAGE_SIZE - 1;
	KUNIT_EXPECT_NE(test, ib_umem_num_pages(mr->umem), MR_PAGES);
	ib_share_put(&mr->hw.share);
	KUNIT_EXPECT_EQ(test, fake_charged(test->priv), 0);
	ib_share_put(&pd->hw.share);
}

static void limit_spans_a_users_mrs(struct kunit *test)
{
	struct ib_share_pd *pd = fake_pd(test);
	struct ib_share_mr *first = fake_mr(test, pd, 1), *second = fake_mr(test, pd, 2);

	second->payer.limit--;
	KUNIT_EXPECT_EQ(test, ib_share_charge(first), 0);
	KUNIT_EXPECT_EQ(test, ib_share_charge(second), -ENOMEM);
	KUNIT_EXPECT_EQ(test, fake_charged(test->priv), MR_PAGES);
	ib_share_put(&first->hw.share);
	KUNIT_EXPECT_EQ(test, ib_share_charge(second), 0);
	KUNIT_EXPECT_EQ(test, fake_charged(test->priv), MR_PAGES);
	ib_share_put(&second->hw.share);
	ib_share_put(&pd->hw.share);
}

static void ipc_lock_skips_the_charge(struct kunit *test)
{
	struct ib_share_pd *pd = fake_pd(test);
	struct ib_share_mr *mr = fake_mr(test, pd, 0);

	mr->payer.exempt = true;
	KUNIT_EXPECT_EQ(test, ib_share_charge(mr), 0);
	KUNIT_EXPECT_EQ(test, fake_charged(test->priv), 0);
	ib_share_put(&mr->hw.share);
	ib_share_put(&pd->hw.share);
}

static void only_plain_pinned_memory_is_exportable(struct kunit *test)
{
	enum { PLAIN, ODP, DMABUF, CONTEXT_BOUND, CUT_SHORT, KINDS };
	struct ib_share_pd *pd = fake_pd(test);
	struct ib_share_mr *share;
	int kind;

	for (kind = 0; kind < KINDS; kind++) {
		struct ib_mr *mr = fake_register(test, pd);

		fake_mr_umem(mr)->is_odp = kind == ODP;
		fake_mr_umem(mr)->is_dmabuf = kind == DMABUF;
		if (kind == CUT_SHORT)
			mr->length += SZ_4G;
		share = checked(test, ib_share_create_mr(pd, mr, 0, kind == CONTEXT_BOUND));
		KUNIT_EXPECT_EQ_MSG(test, !!share->umem, kind == PLAIN, "kind %d", kind);
		ib_share_put(&share->hw.share);
	}
	ib_share_put(&pd->hw.share);
}

static void failed_last_put_keeps_the_pins(struct kunit *test)
{
	struct ib_share_pd *pd = fake_pd(test);
	struct ib_share_mr *mr = fake_mr(test, pd, 1);
	struct fake_device *dev = test->priv;

	KUNIT_EXPECT_EQ(test, ib_share_charge(mr), 0);
	dev->error = -EIO;
	ib_share_put(&pd->hw.share);
	ib_share_put(&mr->hw.share);
	KUNIT_ASSERT_EQ(test, dev->mrs, 1);
	KUNIT_ASSERT_EQ(test, dev->pds, 1);
	KUNIT_EXPECT_EQ(test, fake_charged(dev), MR_PAGES);

	/* Nothing else would ever free it. */
	dev->error = 0;
	refcount_set(&mr->hw.share.holders, 1);
	ib_share_put(&mr->hw.share);
}

static void handle_is_busy_with_its_own_children(struct kunit *test)
{
	struct ib_uobject_priv mine = { .uobj.usecnt = ATOMIC_INIT(-1) };
	struct ib_uobject_priv theirs = mine, child = mine;
	struct ib_share *pd = &fake_pd(test)->hw.share;

	uobj_share_set(&mine.uobj, pd);
	uobj_share_set(&theirs.uobj, ib_share_get(pd));

	uobj_set_parent(&child.uobj, &mine.uobj);
	KUNIT_ASSERT_EQ(test, uobj_share_destroy(&mine.uobj), -EBUSY);
	KUNIT_EXPECT_EQ(test, uobj_share_destroy(&theirs.uobj), 0);

	uobj_drop_parent(&child.uobj);
	KUNIT_EXPECT_EQ(test, uobj_share_destroy(&mine.uobj), 0);
}

static struct kunit_case share_cases[] = {
	KUNIT_CASE(any_order_frees_each_object_last),
	KUNIT_CASE(only_first_export_is_charged),
	KUNIT_CASE(charge_survives_a_new_iova),
	KUNIT_CASE(limit_spans_a_users_mrs),
	KUNIT_CASE(ipc_lock_skips_the_charge),
	KUNIT_CASE(only_plain_pinned_memory_is_exportable),
	KUNIT_CASE(failed_last_put_keeps_the_pins),
	KUNIT_CASE(handle_is_busy_with_its_own_children),
	{}
};

static int share_init(struct kunit *test)
{
	static const struct ib_share_ops ops = { .mr_umem = fake_mr_umem };

	return fake_init(test, &ops);
}

static struct kunit_suite share_suite = {
	.name = "ib_share",
	.init = share_init,
	.exit = fake_exit,
	.test_cases = share_cases,
};

kunit_test_suite(share_suite);
