// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The lifetime and accounting of shares, over a driver that only counts.
 */
#include <kunit/test.h>
#include <linux/cgroup_rdma.h>
#include <linux/cred.h>
#include <linux/sizes.h>
#include <rdma/ib_verbs.h>

#include "../restrack.h"
#include "../share_handle.h"
#include "../share_view.h"

#define MR_PAGES	16
#define MR_LENGTH	(MR_PAGES * PAGE_SIZE - 0x200)
#define MR_IOVA		(SZ_1G + 0x100)
#define READ_WRITE	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | \
			 IB_ACCESS_REMOTE_WRITE)

struct fake_device {
	struct ib_device ibdev;
	int pds, mrs;
	int error;			/* What the next operations return */
	struct ib_mr_view_attr view;	/* The last view asked for */
	long locked_at_start;
};

struct fake_mr {
	struct ib_mr ibmr;
	struct ib_umem umem;
};

static struct fake_device *to_fake(struct ib_device *ibdev)
{
	return container_of(ibdev, struct fake_device, ibdev);
}

static struct ib_umem *fake_mr_umem(struct ib_mr *mr)
{
	return &container_of(mr, struct fake_mr, ibmr)->umem;
}

static struct ib_mr *fake_alloc_mr(struct fake_device *dev)
{
	struct fake_mr *mr;

	if (dev->error)
		return ERR_PTR(dev->error);
	mr = kzalloc_obj(*mr, GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	dev->mrs++;
	return &mr->ibmr;
}

static struct ib_mr *fake_reg_view(struct ib_pd *pd, struct ib_mr *parent,
				   const struct ib_mr_view_attr *attr)
{
	to_fake(pd->device)->view = *attr;
	return fake_alloc_mr(to_fake(pd->device));
}

static int fake_dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	struct fake_device *dev = to_fake(mr->device);

	if (dev->error)
		return dev->error;
	ib_umem_uncharge(fake_mr_umem(mr));
	kfree(container_of(mr, struct fake_mr, ibmr));
	dev->mrs--;
	return 0;
}

static int fake_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	to_fake(pd->device)->pds--;
	return 0;
}

static const struct ib_share_ops fake_share_ops = {
	.mr_umem = fake_mr_umem,
	.reg_view = fake_reg_view,
};

static const struct ib_device_ops fake_ops = {
	.share = &fake_share_ops,
	.dealloc_pd = fake_dealloc_pd,
	.dereg_mr = fake_dereg_mr,
};

static long pages_charged(struct fake_device *dev)
{
	return atomic_long_read(&current_user()->locked_vm) - dev->locked_at_start;
}

static void track(struct rdma_restrack_entry *res, enum rdma_restrack_type type)
{
	rdma_restrack_new(res, type);
	rdma_restrack_set_name(res, NULL);
	rdma_restrack_add(res);
}

static struct ib_share *checked(struct kunit *test, struct ib_share *share)
{
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, share);
	return share;
}

static struct ib_share *new_pd(struct kunit *test)
{
	struct ib_pd *pd = kzalloc_obj(*pd, GFP_KERNEL);
	struct fake_device *dev = test->priv;

	KUNIT_ASSERT_NOT_NULL(test, pd);
	pd->device = &dev->ibdev;
	track(&pd->res, RDMA_RESTRACK_PD);
	dev->pds++;
	return checked(test, ib_share_create_pd(pd));
}

static struct ib_mr *register_mr(struct kunit *test, struct ib_share *pd)
{
	struct ib_mr *mr = fake_alloc_mr(test->priv);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, mr);
	mr->device = pd->pd->device;
	mr->pd = pd->pd;
	mr->iova = MR_IOVA;
	mr->length = MR_LENGTH;
	fake_mr_umem(mr)->iova = MR_IOVA;
	fake_mr_umem(mr)->length = MR_LENGTH;
	atomic_inc(&mr->pd->usecnt);
	track(&mr->res, RDMA_RESTRACK_MR);
	return mr;
}

/* An MR whose registrant may have @mrs_allowed of them charged */
static struct ib_share *new_mr(struct kunit *test, struct ib_share *pd,
			       int mrs_allowed)
{
	struct fake_device *dev = test->priv;
	struct ib_share *mr;

	mr = checked(test, ib_share_create_mr(pd, register_mr(test, pd),
					      READ_WRITE, false));
	mr->payer.exempt = false;
	mr->payer.limit = dev->locked_at_start + mrs_allowed * MR_PAGES;
	return mr;
}

/* Put the nth of the holds that are left. */
static void put_nth(struct ib_share **held, int n)
{
	while (!*held || n--)
		held++;
	ib_share_put(*held);
	*held = NULL;
}

static void any_order_frees_each_object_last(struct kunit *test)
{
	enum { PD, PD_IMPORT, MR, MR_IMPORT, HOLDS };
	struct fake_device *dev = test->priv;
	int order, left, rest;

	for (order = 0; order < 4 * 3 * 2; order++) {
		struct ib_share *held[HOLDS];

		held[PD] = new_pd(test);
		held[PD_IMPORT] = ib_share_get(held[PD]);
		held[MR] = new_mr(test, held[PD], 1);
		held[MR_IMPORT] = ib_share_get(held[MR]);
		KUNIT_ASSERT_EQ(test, ib_share_charge(held[MR]), 0);

		for (left = HOLDS, rest = order; left; rest /= left--) {
			int mr;

			put_nth(held, rest % left);
			mr = held[MR] || held[MR_IMPORT];
			KUNIT_ASSERT_EQ(test, dev->mrs, mr);
			KUNIT_ASSERT_EQ(test, dev->pds, mr || held[PD] || held[PD_IMPORT]);
			KUNIT_ASSERT_EQ(test, pages_charged(dev), mr * MR_PAGES);
		}
	}
}

static void only_first_export_is_charged(struct kunit *test)
{
	struct ib_share *pd = new_pd(test), *mr = new_mr(test, pd, 1);

	KUNIT_EXPECT_EQ(test, ib_share_charge(pd), 0);
	KUNIT_EXPECT_EQ(test, pages_charged(test->priv), 0);
	KUNIT_EXPECT_EQ(test, ib_share_charge(mr), 0);
	KUNIT_EXPECT_EQ(test, ib_share_charge(mr), 0);
	KUNIT_EXPECT_EQ(test, pages_charged(test->priv), MR_PAGES);
	ib_share_put(mr);
	ib_share_put(pd);
}

static void charge_survives_a_new_iova(struct kunit *test)
{
	struct ib_share *pd = new_pd(test), *mr = new_mr(test, pd, 1);

	KUNIT_EXPECT_EQ(test, ib_share_charge(mr), 0);
	mr->umem->iova = PAGE_SIZE - 1;
	KUNIT_EXPECT_NE(test, ib_umem_num_pages(mr->umem), MR_PAGES);
	ib_share_put(mr);
	KUNIT_EXPECT_EQ(test, pages_charged(test->priv), 0);
	ib_share_put(pd);
}

static void limit_spans_a_users_mrs(struct kunit *test)
{
	struct ib_share *pd = new_pd(test);
	struct ib_share *first = new_mr(test, pd, 1), *second = new_mr(test, pd, 2);

	second->payer.limit--;
	KUNIT_EXPECT_EQ(test, ib_share_charge(first), 0);
	KUNIT_EXPECT_EQ(test, ib_share_charge(second), -ENOMEM);
	KUNIT_EXPECT_EQ(test, pages_charged(test->priv), MR_PAGES);
	ib_share_put(first);
	KUNIT_EXPECT_EQ(test, ib_share_charge(second), 0);
	KUNIT_EXPECT_EQ(test, pages_charged(test->priv), MR_PAGES);
	ib_share_put(second);
	ib_share_put(pd);
}

static void ipc_lock_skips_the_charge(struct kunit *test)
{
	struct ib_share *pd = new_pd(test), *mr = new_mr(test, pd, 0);

	mr->payer.exempt = true;
	KUNIT_EXPECT_EQ(test, ib_share_charge(mr), 0);
	KUNIT_EXPECT_EQ(test, pages_charged(test->priv), 0);
	ib_share_put(mr);
	ib_share_put(pd);
}

static void only_plain_pinned_memory_is_exportable(struct kunit *test)
{
	enum { PLAIN, ODP, DMABUF, CONTEXT_BOUND, CUT_SHORT, KINDS };
	struct ib_share *share, *pd = new_pd(test);
	int kind;

	for (kind = 0; kind < KINDS; kind++) {
		struct ib_mr *mr = register_mr(test, pd);

		fake_mr_umem(mr)->is_odp = kind == ODP;
		fake_mr_umem(mr)->is_dmabuf = kind == DMABUF;
		if (kind == CUT_SHORT)
			mr->length += SZ_4G;
		share = checked(test, ib_share_create_mr(pd, mr, 0, kind == CONTEXT_BOUND));
		KUNIT_EXPECT_EQ_MSG(test, !!share->umem, kind == PLAIN, "kind %d", kind);
		ib_share_put(share);
	}
	ib_share_put(pd);
}

static void view_and_grant_hold_their_mr(struct kunit *test)
{
	const struct ib_uverbs_share_range range = { .length = 1 };
	struct fake_device *dev = test->priv;
	enum { PD, MR, GRANT, VIEW, HOLDS };
	int order, left, rest;

	for (order = 0; order < 4 * 3 * 2; order++) {
		struct ib_share *held[HOLDS], *private = new_pd(test);

		held[PD] = new_pd(test);
		held[MR] = new_mr(test, held[PD], 1);
		held[GRANT] = checked(test, ib_share_create_grant(held[MR], &range, 0));
		KUNIT_ASSERT_EQ(test, ib_share_charge(held[GRANT]), 0);
		held[VIEW] = checked(test, ib_share_create_view(held[GRANT], private->pd,
								NULL, NULL, NULL));

		for (left = HOLDS, rest = order; left; rest /= left--) {
			int mr;

			put_nth(held, rest % left);
			mr = held[MR] || held[GRANT] || held[VIEW];
			KUNIT_ASSERT_EQ(test, dev->mrs, mr + !!held[VIEW]);
			KUNIT_ASSERT_EQ(test, dev->pds, 1 + (mr || held[PD]));
			KUNIT_ASSERT_EQ(test, pages_charged(dev), mr * MR_PAGES);
		}
		ib_share_put(private);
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
	struct ib_share *pd = new_pd(test), *mr = new_mr(test, pd, 1);
	struct ib_share *grant = checked(test, ib_share_create_grant(mr, &granted, 0));
	struct fake_device *dev = test->priv;
	int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct ib_uverbs_share_range *range = &cases[i].range;
		struct ib_share *view;

		view = ib_share_create_view(grant, pd->pd, range, &cases[i].iova, NULL);
		KUNIT_EXPECT_EQ_MSG(test, PTR_ERR_OR_ZERO(view), cases[i].error, "case %d", i);
		if (IS_ERR(view))
			continue;
		KUNIT_EXPECT_EQ(test, dev->view.offset, granted.offset + range->offset);
		KUNIT_EXPECT_EQ(test, dev->view.length, range->length);
		KUNIT_EXPECT_EQ(test, dev->view.iova, cases[i].iova);
		KUNIT_EXPECT_EQ(test, dev->view.access, range->access);
		ib_share_put(view);
	}
	ib_share_put(grant);
	ib_share_put(mr);
	ib_share_put(pd);
}

static void refused_view_holds_nothing(struct kunit *test)
{
	struct ib_share *pd = new_pd(test), *mr = new_mr(test, pd, 1);
	struct fake_device *dev = test->priv;

	dev->error = -ENOSPC;
	KUNIT_EXPECT_EQ(test, PTR_ERR(ib_share_create_view(mr, pd->pd, NULL, NULL, NULL)), -ENOSPC);
	dev->error = 0;
	ib_share_put(mr);
	KUNIT_EXPECT_EQ(test, dev->mrs, 0);
	ib_share_put(pd);
}

static void failed_last_put_keeps_the_pins(struct kunit *test)
{
	struct ib_share *pd = new_pd(test), *mr = new_mr(test, pd, 1);
	struct fake_device *dev = test->priv;

	KUNIT_EXPECT_EQ(test, ib_share_charge(mr), 0);
	dev->error = -EIO;
	ib_share_put(pd);
	ib_share_put(mr);
	KUNIT_ASSERT_EQ(test, dev->mrs, 1);
	KUNIT_ASSERT_EQ(test, dev->pds, 1);
	KUNIT_EXPECT_EQ(test, pages_charged(dev), MR_PAGES);

	/* Nothing else would ever free it. */
	dev->error = 0;
	refcount_set(&mr->holders, 1);
	ib_share_put(mr);
}

static void handle_is_busy_with_its_own_children(struct kunit *test)
{
	struct ib_uobject mine = { .usecnt = ATOMIC_INIT(-1) };
	struct ib_uobject theirs = mine, child = mine;
	struct uverbs_attr_bundle call = {};
	struct ib_share *pd = new_pd(test);

	uobj_share_set(&mine, pd);
	uobj_share_set(&theirs, ib_share_get(pd));

	uobj_share_lookup(&mine, &call);
	KUNIT_ASSERT_EQ(test, uobj_share_destroy(&mine), -EBUSY);
	uobj_share_commit(&child, &call);
	uobj_share_put_child(call.shared_pd);
	KUNIT_ASSERT_EQ(test, uobj_share_destroy(&mine), -EBUSY);
	KUNIT_EXPECT_EQ(test, uobj_share_destroy(&theirs), 0);

	uobj_share_orphan(&child);
	KUNIT_EXPECT_EQ(test, uobj_share_destroy(&mine), 0);
}

static int share_test_init(struct kunit *test)
{
	struct fake_device *dev = ib_alloc_device(fake_device, ibdev);

	if (!dev)
		return -ENOMEM;
	ib_set_device_ops(&dev->ibdev, &fake_ops);
	dev->ibdev.cg_device.name = KBUILD_MODNAME;
	rdmacg_register_device(&dev->ibdev.cg_device);
	dev->locked_at_start = pages_charged(dev);
	test->priv = dev;
	return 0;
}

/* Every test also proves that it left nothing behind. */
static void share_test_exit(struct kunit *test)
{
	struct fake_device *dev = test->priv;

	if (!dev)
		return;
	KUNIT_EXPECT_EQ(test, dev->pds, 0);
	KUNIT_EXPECT_EQ(test, dev->mrs, 0);
	KUNIT_EXPECT_EQ(test, pages_charged(dev), 0);
	rdmacg_unregister_device(&dev->ibdev.cg_device);
	ib_dealloc_device(&dev->ibdev);
}

static struct kunit_case share_test_cases[] = {
	KUNIT_CASE(any_order_frees_each_object_last),
	KUNIT_CASE(only_first_export_is_charged),
	KUNIT_CASE(charge_survives_a_new_iova),
	KUNIT_CASE(limit_spans_a_users_mrs),
	KUNIT_CASE(ipc_lock_skips_the_charge),
	KUNIT_CASE(only_plain_pinned_memory_is_exportable),
	KUNIT_CASE(view_and_grant_hold_their_mr),
	KUNIT_CASE(view_stays_inside_its_grant),
	KUNIT_CASE(refused_view_holds_nothing),
	KUNIT_CASE(failed_last_put_keeps_the_pins),
	KUNIT_CASE(handle_is_busy_with_its_own_children),
	{}
};

static struct kunit_suite share_test_suite = {
	.name = "ib_share",
	.init = share_test_init,
	.exit = share_test_exit,
	.test_cases = share_test_cases,
};

kunit_test_suite(share_test_suite);

MODULE_DESCRIPTION("KUnit tests for shared PDs and MRs");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_INFO(import_ns, "EXPORTED_FOR_KUNIT_TESTING");
