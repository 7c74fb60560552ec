// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What the core promises a driver about views.
 */
#include "../view.h"
#include "fake.h"

static struct ib_mr_view_attr asked;

static struct ib_mr *reg_view(struct ib_pd *pd, struct ib_mr *parent,
			      const struct ib_mr_view_attr *attr)
{
	asked = *attr;
	return fake_alloc_mr(pd->device);
}

static void view_and_grant_hold_their_mr(struct kunit *test)
{
	const struct ib_uverbs_share_range range = { .length = 1 };
	struct fake_device *dev = test->priv;
	enum { PD, MR, GRANT, VIEW, HOLDS };
	int order, left, rest;

	for (order = 0; order < 4 * 3 * 2; order++) {
		struct ib_share_pd *private = fake_pd(test);
		struct ib_share *held[HOLDS];

		held[PD] = &fake_pd(test)->hw.share;
		held[MR] = &fake_mr(test, to_share_pd(held[PD]), 1)->hw.share;
		held[GRANT] = checked(test, ib_share_create_grant(to_share_mr(held[MR]), &range));
		KUNIT_ASSERT_EQ(test, ib_share_charge(to_share_mr(held[MR])), 0);
		held[VIEW] = checked(test, ib_share_create_view(held[GRANT], private->pd,
								NULL, NULL, NULL));

		for (left = HOLDS, rest = order; left; rest /= left--) {
			int mr;

			fake_put_nth(held, rest % left);
			mr = held[MR] || held[GRANT] || held[VIEW];
			KUNIT_ASSERT_EQ(test, dev->mrs, mr + !!held[VIEW]);
			KUNIT_ASSERT_EQ(test, dev->pds, 1 + (mr || held[PD]));
			KUNIT_ASSERT_EQ(test, fake_charged(dev), mr * MR_PAGES);
		}
		ib_share_put(&private->hw.share);
	}
}

static void view_stays_inside_its_grant(struct kunit *test)
{
	static const struct {
		struct ib_uverbs_share_range range;
		u64 iova;
		int error;
	} cases[] = {
		{ { 0, 0x100, IB_ACCESS_REMOTE_READ }, 0x110, 0 },
		{ { 0xff, 1, IB_ACCESS_RELAXED_ORDERING }, SZ_1G + 0x20f, 0 },
		{ { 0, 0x101 }, 0x110, -EINVAL },
		{ { 0x100, 1 }, 0x210, -EINVAL },
		{ { 0, 0 }, 0x110, -EINVAL },
		{ { U64_MAX, 2 }, 0x10f, -EINVAL },
		{ { 0, 1, 0, 1 }, 0x110, -EINVAL },
		{ { 0, 1 }, 0x111, -EINVAL },
		{ { 0, 1, IB_ACCESS_MW_BIND }, 0x110, -EINVAL },
		{ { 0, 1, IB_ACCESS_REMOTE_WRITE }, 0x110, -EINVAL },
		{ { 0, 1, IB_ACCESS_LOCAL_WRITE }, 0x110, -EACCES },
	};
	const struct ib_uverbs_share_range granted = { 0x10, 0x100, IB_ACCESS_REMOTE_READ };
	struct ib_share_pd *pd = fake_pd(test);
	struct ib_share_mr *mr = fake_mr(test, pd, 1);
	struct ib_share *grant = checked(test, ib_share_create_grant(mr, &granted));
	int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct ib_uverbs_share_range *range = &cases[i].range;
		struct ib_share_view *view;

		view = ib_share_create_view(grant, pd->pd, range, &cases[i].iova, NULL);
		KUNIT_EXPECT_EQ_MSG(test, PTR_ERR_OR_ZERO(view), cases[i].error, "case %d", i);
		if (IS_ERR(view))
			continue;
		KUNIT_EXPECT_EQ(test, asked.offset, granted.offset + range->offset);
		KUNIT_EXPECT_EQ(test, asked.length, range->length);
		KUNIT_EXPECT_EQ(test, asked.iova, cases[i].iova);
		KUNIT_EXPECT_EQ(test, asked.access, range->access);
		ib_share_put(&view->share);
	}
	ib_share_put(grant);
	ib_share_put(&mr->hw.share);
	ib_share_put(&pd->hw.share);
}

static void refused_view_holds_nothing(struct kunit *test)
{
	struct ib_share_pd *pd = fake_pd(test);
	struct ib_share_mr *mr = fake_mr(test, pd, 1);
	struct fake_device *dev = test->priv;
	struct ib_share_view *view;

	dev->error = -ENOSPC;
	view = ib_share_create_view(&mr->hw.share, pd->pd, NULL, NULL, NULL);
	KUNIT_EXPECT_EQ(test, PTR_ERR(view), -ENOSPC);
	dev->error = 0;
	ib_share_put(&mr->hw.share);
	KUNIT_EXPECT_EQ(test, dev->mrs, 0);
	ib_share_put(&pd->hw.share);
}

static void seek_finds_every_page_in_both_lists(struct kunit *test)
{
	enum { SEGMENTS = 1000 };
	struct ib_umem umem = {};
	struct sg_table *sgt = &umem.sgt_append.sgt;
	struct ib_umem_mark *marks;
	struct scatterlist *sg;
	int i;

	KUNIT_ASSERT_EQ(test, sg_alloc_table(sgt, SEGMENTS, GFP_KERNEL), 0);
	for_each_sgtable_sg(sgt, sg, i)
		sg->length = (1 + i % 3) * PAGE_SIZE;
	if (IS_ENABLED(CONFIG_NEED_SG_DMA_LENGTH)) {
		sgt->nents = SEGMENTS / 3;
		for_each_sgtable_dma_sg(sgt, sg, i)
			sg_dma_len(sg) = 6 * PAGE_SIZE;
	}
	marks = checked(test, ib_umem_mark(&umem));

	for (int dma = 0; dma < 2; dma++) {
		for (u64 at = 0; at < SEGMENTS / 3 * 6 * PAGE_SIZE; at += PAGE_SIZE / 2) {
			u64 marked = at, walked = at;

			KUNIT_ASSERT_PTR_EQ(test, ib_umem_seek(&umem, marks, dma, &marked),
					    ib_umem_seek(&umem, NULL, dma, &walked));
			KUNIT_ASSERT_EQ(test, marked, walked);
		}
	}
	kvfree(marks);
	sg_free_table(sgt);
}

static struct kunit_case view_cases[] = {
	KUNIT_CASE(view_and_grant_hold_their_mr),
	KUNIT_CASE(view_stays_inside_its_grant),
	KUNIT_CASE(refused_view_holds_nothing),
	KUNIT_CASE(seek_finds_every_page_in_both_lists),
	{}
};

static int view_init(struct kunit *test)
{
	static const struct ib_share_ops ops = { .mr_umem = fake_mr_umem, .reg_view = reg_view };

	return fake_init(test, &ops);
}

static struct kunit_suite view_suite = {
	.name = "ib_share_view",
	.init = view_init,
	.exit = fake_exit,
	.test_cases = view_cases,
};

kunit_test_suite(view_suite);
