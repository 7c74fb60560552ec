// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * How many translation entries the holders of one pool take from the device.
 * Shared objects go through the core's lifetime code, as they do below the
 * uverbs handlers, and their creator is the first to leave.
 */
#include "fixture.h"
#include "../../../core/restrack.h"
#include "../../../core/share.h"

#define HUGE_PAGE_SHIFT 21
#define HUGE_PAGES 512
#define MAX_HOLDERS 1000

struct mode {
	const char *name;
	/* Is there one shared MR? Has each holder a PD, and a key, of its own? */
	bool shared;
	bool own_pd;
	bool own_key;
	unsigned int entries_each;
};

static const struct mode modes[] = {
	{ "register", false, true, true, HUGE_PAGES },
	{ "import", true, false, false, 0 },
	{ "view-same-pd", true, false, true, 4 },
	{ "view-other-pd", true, true, true, HUGE_PAGES },
};

KUNIT_ARRAY_PARAM_DESC(mode, modes, name);

struct holder {
	struct ib_pd *own_pd;
	struct ib_share *share;
	struct ib_mr *mr;
};

static struct ib_share *create_shared_mr(struct fixture *f, struct pool *pool)
{
	struct ib_pd *pd = ib_alloc_pd(&f->dev->ib_dev, 0);
	struct ib_share *pd_share, *share;
	struct ib_mr *mr;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(f->test, pd);
	pd->flags = IB_PD_SHAREABLE;
	pd_share = ib_share_create_pd(pd);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(f->test, pd_share);

	mr = must_reg(f, pd, pool, 0);
	atomic_inc(&pd->usecnt);
	rdma_restrack_new(&mr->res, RDMA_RESTRACK_MR);
	rdma_restrack_set_name(&mr->res, KBUILD_MODNAME);
	rdma_restrack_add(&mr->res);
	share = ib_share_create_mr(pd_share, mr, ALL_RIGHTS, false);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(f->test, share);
	ib_share_put(pd_share);
	return share;
}

static void join(struct fixture *f, const struct mode *mode, struct pool *pool,
		 struct ib_share *shared, struct holder *h)
{
	if (mode->own_pd)
		h->own_pd = must_alloc_pd(f, 0);

	if (!shared) {
		h->mr = must_reg(f, h->own_pd, pool, 0);
		return;
	}

	if (mode->own_key)
		h->share = ib_share_create_view(shared, h->own_pd ?: shared->pd,
						NULL, NULL);
	else
		h->share = ib_share_get(shared);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(f->test, h->share);
	h->mr = h->share->mr;
}

/* Until it leaves, a holder's key reaches the end of the pool. */
static void leave(struct fixture *f, const struct pool *pool, struct holder *h)
{
	u64 dma = 0, last = pool->length - 1;

	KUNIT_ASSERT_TRUE(f->test, fw_translate(&f->fw, to_mpd(h->mr->pd)->pdn,
						h->mr->lkey, last, &dma));
	KUNIT_ASSERT_EQ(f->test, dma, pool_dma(pool, last));

	if (h->share)
		ib_share_put(h->share);
	else
		must_dereg(f, h->mr);
	if (h->own_pd)
		must_dealloc_pd(f, h->own_pd);
}

static void entries_per_holder(struct kunit *test)
{
	const struct mode *mode = test->param_value;
	struct fixture *f = test->priv;
	struct pool *pool = pool_alloc(f, HUGE_PAGE_SHIFT, HUGE_PAGES);
	struct ib_share *shared = NULL;
	unsigned int n = 0, count;
	struct holder *holders;

	holders = kunit_kcalloc(test, MAX_HOLDERS, sizeof(*holders), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, holders);

	/* Ordinary MRs are filled by mailbox only on a device like this one. */
	fw_set_cap(&f->fw, umr_modify_entity_size_disabled, !mode->shared);
	if (mode->shared)
		shared = create_shared_mr(f, pool);

	for (count = 1; count <= MAX_HOLDERS; count *= 10) {
		for (; n < count; n++)
			join(f, mode, pool, shared, &holders[n]);
		kunit_info(test,
			   "mlx5-entries: mode=%s holders=%u pool_bytes=%llu entries=%llu\n",
			   mode->name, count, pool->length, f->fw.entries);
		KUNIT_EXPECT_EQ(test, f->fw.entries,
				(shared ? HUGE_PAGES : 0) +
				count * mode->entries_each);
	}

	if (shared)
		ib_share_put(shared);
	while (n--)
		leave(f, pool, &holders[n]);
	KUNIT_EXPECT_EQ(test, f->fw.entries, 0);
}

static struct kunit_case entries_cases[] = {
	KUNIT_CASE_PARAM_ATTR(entries_per_holder, mode_gen_params,
			      { .speed = KUNIT_SPEED_SLOW }),
	{}
};

static struct kunit_suite entries_suite = {
	.name = "mlx5_ib_share_entries",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = entries_cases,
};

kunit_test_suite(entries_suite);
