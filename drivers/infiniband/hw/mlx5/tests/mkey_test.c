// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The mkeys of shared MRs and their views, as the firmware is told of them */
#include <linux/module.h>
#include <linux/prandom.h>
#include "fixture.h"

#define RANDOM_POOLS 80
#define MAX_PAGE_SHIFT 31

static ulong seed = 1;
module_param(seed, ulong, 0444);
MODULE_PARM_DESC(seed, "Seed of the random memory layouts");

static struct rnd_state rnd;

static u32 below(u32 limit)
{
	return prandom_u32_state(&rnd) % limit;
}

static u64 random_aligned(unsigned int shift)
{
	u64 high = prandom_u32_state(&rnd);

	return (high << 32 | prandom_u32_state(&rnd)) << shift;
}

/* Favour 0 and whole pages, because that is where the edge cases are. */
static u32 random_cut(u32 limit)
{
	switch (below(4)) {
	case 0:
		return 0;
	case 1:
		return round_down(below(limit), PAGE_SIZE);
	default:
		return below(limit);
	}
}

static struct pool *random_pool(struct fixture *f)
{
	unsigned int order = below(10), shift = PAGE_SHIFT + order;
	unsigned int count = 1 + below(clamp(1024 >> order, 3, 64));
	struct pool *pool = pool_alloc(f, shift, count);
	unsigned int adjacent = below(5), i;
	bool aligned = below(4);

	for (i = 0; i < count; i++) {
		u64 dma = random_aligned(aligned ? shift : PAGE_SHIFT);

		if (i && below(4) < adjacent)
			pool->blocks[i] = pool->blocks[i - 1] + BIT(shift);
		else
			pool->blocks[i] = (dma_addr_t)dma & ((dma_addr_t)~0 >> 1);
	}

	pool->head = random_cut(BIT(shift));
	pool->length -= pool->head;
	pool->length -= random_cut(min(pool->length, BIT_ULL(shift)));
	pool_map(pool, (u64)below(count + 1) << shift);
	return pool;
}

/* Any IOVA that the core accepts for bytes that start at @dma */
static u64 random_iova(u64 dma, u64 length)
{
	unsigned int shift = PAGE_SHIFT + below(40 - PAGE_SHIFT);
	u64 offset = offset_in_page(dma);

	switch (below(6)) {
	case 0:
		return offset;
	case 1:
		return offset - PAGE_ALIGN(offset + length);
	case 2:
		return SZ_1G - round_down(length >> 1, PAGE_SIZE) + offset;
	default:
		return (random_aligned(shift) & S64_MAX) |
		       (dma & (BIT_ULL(shift) - 1));
	}
}

static struct ib_mr_view_attr random_view(const struct pool *pool)
{
	struct ib_mr_view_attr attr = { .offset = random_cut(pool->length) };
	u64 dma = pool_dma(pool, attr.offset);
	u64 left = pool->length - attr.offset;

	attr.length = below(8) ? left - random_cut(left) : 1;
	if (below(2) && attr.length > PAGE_SIZE)
		attr.length -= offset_in_page(dma + attr.length);
	attr.iova = random_iova(dma, attr.length);
	attr.access = prandom_u32_state(&rnd) & ALL_RIGHTS;
	if (attr.access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC))
		attr.access |= IB_ACCESS_LOCAL_WRITE;
	return attr;
}

static struct ib_mr_view_attr whole(const struct pool *pool, u64 iova)
{
	return (struct ib_mr_view_attr){
		.length = pool->length,
		.iova = iova,
		.access = ALL_RIGHTS,
	};
}

static bool reaches(struct fixture *f, struct ib_mr *mr, u64 iova, u64 *dma)
{
	return fw_translate(&f->fw, to_mpd(mr->pd)->pdn, mr->rkey, iova, dma);
}

static void check_byte(struct fixture *f, struct ib_mr *mr,
		       const struct pool *pool,
		       const struct ib_mr_view_attr *attr, u64 at)
{
	u64 dma = 0, want = pool_dma(pool, attr->offset + at);

	KUNIT_ASSERT_TRUE_MSG(f->test,
			      reaches(f, mr, attr->iova + at, &dma) && dma == want,
			      "byte %#llx of %#llx at IOVA %#llx is at %#llx, not %#llx",
			      at, attr->length, attr->iova, dma, want);
}

/* Check one byte in every @step, both ends, and the bytes just outside. */
static void check_mkey(struct fixture *f, struct ib_mr *mr,
		       const struct pool *pool,
		       const struct ib_mr_view_attr *attr, u64 step)
{
	void *mkc = fw_mkc(&f->fw, mr->lkey);
	struct kunit *test = f->test;
	int access = 0;
	u64 at, dma;

	for (at = 0; at < attr->length; at += step)
		check_byte(f, mr, pool, attr, at);
	check_byte(f, mr, pool, attr, attr->length - 1);
	KUNIT_EXPECT_FALSE(test, reaches(f, mr, attr->iova - 1, &dma));
	KUNIT_EXPECT_FALSE(test, reaches(f, mr, attr->iova + attr->length, &dma));

	access |= MLX5_GET(mkc, mkc, lw) ? IB_ACCESS_LOCAL_WRITE : 0;
	access |= MLX5_GET(mkc, mkc, rr) ? IB_ACCESS_REMOTE_READ : 0;
	access |= MLX5_GET(mkc, mkc, rw) ? IB_ACCESS_REMOTE_WRITE : 0;
	access |= MLX5_GET(mkc, mkc, a) ? IB_ACCESS_REMOTE_ATOMIC : 0;
	KUNIT_EXPECT_EQ(test, access, attr->access);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, mkc, lr), 1);

	/* No holder, and no peer of one, may change or invalidate it. */
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, mkc, umr_en), 0);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, mkc, en_rinval), 0);
}

static bool is_indirect(struct fixture *f, struct ib_mr *mr)
{
	return MLX5_GET(mkc, fw_mkc(&f->fw, mr->lkey), access_mode_1_0) ==
	       MLX5_MKC_ACCESS_MODE_KLMS;
}

/* Try it page by page: could pages of 2^@shift bytes describe the view? */
static bool page_size_fits(const struct pool *pool,
			   const struct ib_mr_view_attr *attr,
			   unsigned int shift)
{
	u64 at, previous = 0, mask = BIT_ULL(shift) - 1;

	for (at = 0; at < attr->length;
	     at += PAGE_SIZE - offset_in_page(attr->iova + at)) {
		u64 offset = (attr->iova + at) & mask;
		u64 page = pool_dma(pool, attr->offset + at) - offset;

		if ((page & mask) || (at && offset && page != previous))
			return false;
		previous = page;
	}
	return true;
}

static void check_random_view(struct fixture *f, struct ib_pd *pd,
			      struct ib_mr *parent, const struct pool *pool,
			      unsigned long *page_sizes)
{
	struct ib_mr_view_attr attr = random_view(pool);
	struct ib_mr *view = must_view(f, pd, parent, &attr);
	unsigned int shift;

	check_mkey(f, view, pool, &attr, PAGE_SIZE);
	KUNIT_EXPECT_EQ(f->test, is_indirect(f, view), pd == parent->pd);
	if (pd != parent->pd) {
		shift = MLX5_GET(mkc, fw_mkc(&f->fw, view->lkey), log_page_size);
		KUNIT_EXPECT_TRUE(f->test, shift == MAX_PAGE_SHIFT ||
				  !page_size_fits(pool, &attr, shift + 1));
		*page_sizes |= BIT(shift);
	}
	must_dereg(f, view);
}

static void random_layouts_translate(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct ib_pd *pd = must_alloc_pd(f, IB_PD_SHAREABLE);
	struct ib_pd *other = must_alloc_pd(f, 0);
	unsigned long page_sizes = 0;
	int i;

	kunit_info(test, "seed=%lu\n", seed);
	prandom_seed_state(&rnd, seed);

	for (i = 0; i < RANDOM_POOLS; i++) {
		struct pool *pool = random_pool(f);
		u64 iova = random_iova(pool_dma(pool, 0), pool->length);
		struct ib_mr *parent = must_reg(f, pd, pool, iova);
		struct ib_mr_view_attr all = whole(pool, iova);

		check_random_view(f, pd, parent, pool, &page_sizes);
		check_random_view(f, other, parent, pool, &page_sizes);
		check_random_view(f, other, parent, pool, &page_sizes);

		check_mkey(f, parent, pool, &all, PAGE_SIZE);
		KUNIT_EXPECT_EQ(test, to_mmr(parent)->umem->iova, iova);
		must_dereg(f, parent);
		pool_free(f, pool);
	}

	/* Layouts that all ended up with small pages would prove little. */
	KUNIT_EXPECT_GE(test, hweight_long(page_sizes), 8);
	must_dealloc_pd(f, other);
	must_dealloc_pd(f, pd);
}

/* A shared MR at IOVA 0, and a second PD */
struct shared {
	struct ib_pd *pd;
	struct ib_pd *other;
	struct pool *pool;
	struct ib_mr *mr;
};

static struct shared share(struct fixture *f, unsigned int shift,
			   unsigned int count)
{
	struct shared s = {
		.pd = must_alloc_pd(f, IB_PD_SHAREABLE),
		.other = must_alloc_pd(f, 0),
		.pool = pool_alloc(f, shift, count),
	};

	s.mr = must_reg(f, s.pd, s.pool, 0);
	return s;
}

static void unshare(struct fixture *f, struct shared *s)
{
	must_dereg(f, s->mr);
	must_dealloc_pd(f, s->other);
	must_dealloc_pd(f, s->pd);
}

static void views_span_gigabytes(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct shared s = share(f, 30, IS_ENABLED(CONFIG_64BIT) ? 9 : 2);
	struct ib_mr_view_attr attr = whole(s.pool, 0);
	struct mlx5_klm *klm;
	struct ib_mr *view;

	/* The last byte is at U64_MAX. */
	attr.offset = SZ_2M + 3;
	attr.length -= attr.offset + SZ_4M;
	attr.iova = -attr.length;

	view = must_view(f, s.other, s.mr, &attr);
	check_mkey(f, view, s.pool, &attr, SZ_2M);
	must_dereg(f, view);

	view = must_view(f, s.pd, s.mr, &attr);
	check_mkey(f, view, s.pool, &attr, SZ_2M);
	KUNIT_ASSERT_TRUE(test, is_indirect(f, view));

	/* An aligned atomic operand must not lie across two KLMs. */
	klm = MLX5_ADDR_OF(create_mkey_in, fw_mailbox(&f->fw, view->lkey >> 8),
			   klm_pas_mtt);
	KUNIT_EXPECT_TRUE(test, PAGE_ALIGNED(be64_to_cpu(klm[1].va)));
	KUNIT_EXPECT_EQ(test, be32_to_cpu(klm[1].bcount), SZ_1G);
	must_dereg(f, view);
	unshare(f, &s);
}

static void view_is_direct_without_klms(struct kunit *test)
{
	static const struct {
		u8 depth, log_klms;
		bool indirect;
	} caps[] = { { 1, 2, true }, { 0, 2, false }, { 1, 1, false } };
	struct fixture *f = test->priv;
	struct shared s = share(f, PAGE_SHIFT, 8);
	struct ib_mr_view_attr attr = whole(s.pool, 0);
	struct ib_mr *view;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(caps); i++) {
		fw_set_cap(&f->fw, max_indirection, caps[i].depth);
		fw_set_cap(&f->fw, log_max_klm_list_size, caps[i].log_klms);
		view = must_view(f, s.pd, s.mr, &attr);
		KUNIT_EXPECT_EQ(test, is_indirect(f, view), caps[i].indirect);
		check_mkey(f, view, s.pool, &attr, PAGE_SIZE);
		must_dereg(f, view);
	}
	unshare(f, &s);
}

/* An IOVA that is off by a page makes this pool need 2^29 MTTs, or 4 GiB. */
static void oversized_mailbox_is_refused(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct ib_mr_view_attr attr;
	unsigned int commands;
	struct shared s;

	if (!IS_ENABLED(CONFIG_64BIT))
		kunit_skip(test, "no umem is large enough");

	s = share(f, 30, 1 << (PAGE_SHIFT - 1));
	attr = whole(s.pool, PAGE_SIZE);
	commands = f->fw.commands;
	KUNIT_EXPECT_PTR_EQ(test, try_view(s.other, s.mr, &attr),
			    ERR_PTR(-EINVAL));
	KUNIT_EXPECT_PTR_EQ(test, try_reg(f, s.pd, s.pool, PAGE_SIZE),
			    ERR_PTR(-EINVAL));
	KUNIT_EXPECT_EQ(test, f->fw.commands, commands);

	must_dereg(f, must_view(f, s.pd, s.mr, &attr));
	unshare(f, &s);
}

static void only_the_parent_has_a_umem(struct kunit *test)
{
	struct fixture *f = test->priv;
	const struct ib_share_ops *ops = f->dev->ib_dev.ops.share;
	struct shared s = share(f, PAGE_SHIFT, 8);
	struct ib_mr_view_attr attr = whole(s.pool, 0);
	struct ib_mr *view = must_view(f, s.other, s.mr, &attr);

	KUNIT_EXPECT_PTR_EQ(test, ops->mr_umem(s.mr)->sgt_append.sgt.sgl,
			    s.pool->sgl);
	KUNIT_EXPECT_NULL(test, ops->mr_umem(view));
	KUNIT_EXPECT_EQ(test, atomic64_read(&f->mm->pinned_vm), 8);
	must_dereg(f, view);
	KUNIT_EXPECT_EQ(test, atomic64_read(&f->mm->pinned_vm), 8);
	unshare(f, &s);
}

/* Re-registration needs UMR, even on the path that shared MRs borrow. */
static void ordinary_mr_keeps_umr(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct ib_pd *pd = must_alloc_pd(f, 0);
	struct ib_mr *mr;

	fw_set_cap(&f->fw, umr_modify_entity_size_disabled, 1);
	mr = must_reg(f, pd, pool_alloc(f, PAGE_SHIFT, 8), 0);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, fw_mkc(&f->fw, mr->lkey), umr_en), 1);
	must_dereg(f, mr);
	must_dealloc_pd(f, pd);
}

struct life {
	struct shared s;
	struct ib_mr_view_attr attr;
	struct ib_mr *indirect;
	struct ib_mr *direct;
};

#define LIFE_STEPS 10

/* Create everything and destroy it again, one command at each step. */
static int life_step(struct fixture *f, struct life *l, int step)
{
	const struct ib_device_ops *ops = &f->dev->ib_dev.ops;
	struct shared *s = &l->s;

	switch (step) {
	case 0:
		s->pd = try_alloc_pd(f, IB_PD_SHAREABLE);
		return PTR_ERR_OR_ZERO(s->pd);
	case 1:
		s->other = try_alloc_pd(f, 0);
		return PTR_ERR_OR_ZERO(s->other);
	case 2:
		s->mr = try_reg(f, s->pd, s->pool, 0);
		return PTR_ERR_OR_ZERO(s->mr);
	case 3:
		l->indirect = try_view(s->pd, s->mr, &l->attr);
		return PTR_ERR_OR_ZERO(l->indirect);
	case 4:
		l->direct = try_view(s->other, s->mr, &l->attr);
		return PTR_ERR_OR_ZERO(l->direct);
	case 5:
		check_mkey(f, l->direct, s->pool, &l->attr, PAGE_SIZE);
		return ops->dereg_mr(l->direct, NULL);
	case 6:
		check_mkey(f, l->indirect, s->pool, &l->attr, PAGE_SIZE);
		return ops->dereg_mr(l->indirect, NULL);
	case 7:
		check_mkey(f, s->mr, s->pool, &l->attr, PAGE_SIZE);
		return ops->dereg_mr(s->mr, NULL);
	case 8:
		return try_dealloc_pd(s->other);
	default:
		return try_dealloc_pd(s->pd);
	}
}

/* A failed step changes nothing: above all, it unpins no page still in use. */
static void each_failed_command_unwinds(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct life l = { .s.pool = pool_alloc(f, PAGE_SHIFT, 8) };
	int step;

	l.attr = whole(l.s.pool, 0);
	for (step = 0; step < LIFE_STEPS; step++) {
		s64 pinned = atomic64_read(&f->mm->pinned_vm);
		u64 entries = f->fw.entries;

		f->fw.fail_at = f->fw.commands + 1;
		KUNIT_ASSERT_EQ_MSG(test, life_step(f, &l, step), -EIO,
				    "step %d", step);
		KUNIT_EXPECT_EQ(test, atomic64_read(&f->mm->pinned_vm), pinned);
		KUNIT_EXPECT_EQ(test, f->fw.entries, entries);
		KUNIT_ASSERT_EQ(test, life_step(f, &l, step), 0);
	}

	/* So no step has a second command, which would have gone unfailed. */
	KUNIT_EXPECT_EQ(test, f->fw.commands, 2 * LIFE_STEPS);
}

static struct kunit_case mkey_cases[] = {
	KUNIT_CASE_SLOW(random_layouts_translate),
	KUNIT_CASE(views_span_gigabytes),
	KUNIT_CASE(view_is_direct_without_klms),
	KUNIT_CASE(oversized_mailbox_is_refused),
	KUNIT_CASE(only_the_parent_has_a_umem),
	KUNIT_CASE(ordinary_mr_keeps_umr),
	KUNIT_CASE(each_failed_command_unwinds),
	{}
};

static struct kunit_suite mkey_suite = {
	.name = "mlx5_ib_share_mkey",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = mkey_cases,
};

kunit_test_suite(mkey_suite);
