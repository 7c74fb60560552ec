// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A driver that only counts.
 */
#include <linux/cgroup_rdma.h>
#include <linux/cred.h>

#include "fake.h"
#include "../../restrack.h"

#define MR_LENGTH	(MR_PAGES * PAGE_SIZE - 0x200)
#define MR_IOVA		(SZ_1G + 0x100)
#define READ_WRITE	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | \
			 IB_ACCESS_REMOTE_WRITE)

struct fake_mr {
	struct ib_mr ibmr;
	struct ib_umem_charged charged;
};

static struct fake_device *to_fake(struct ib_device *ibdev)
{
	return container_of(ibdev, struct fake_device, ibdev);
}

struct ib_umem *fake_mr_umem(struct ib_mr *mr)
{
	return &container_of(mr, struct fake_mr, ibmr)->charged.pinned.umem;
}

struct ib_mr *fake_alloc_mr(struct ib_device *ibdev)
{
	struct fake_device *dev = to_fake(ibdev);
	struct fake_mr *mr;

	if (dev->error)
		return ERR_PTR(dev->error);
	mr = kzalloc_obj(*mr, GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	dev->mrs++;
	return &mr->ibmr;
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

static const struct ib_device_ops fake_ops = {
	.dealloc_pd = fake_dealloc_pd,
	.dereg_mr = fake_dereg_mr,
};

/* Pages that were charged to the user since the test began */
long fake_charged(struct fake_device *dev)
{
	return atomic_long_read(&current_user()->locked_vm) - dev->locked_at_start;
}

static void track(struct rdma_restrack_entry *res, enum rdma_restrack_type type)
{
	rdma_restrack_new(res, type);
	rdma_restrack_set_name(res, NULL);
	rdma_restrack_add(res);
}

struct ib_share_pd *fake_pd(struct kunit *test)
{
	struct ib_pd *pd = checked(test, kzalloc_obj(*pd, GFP_KERNEL));
	struct fake_device *dev = test->priv;

	pd->device = &dev->ibdev;
	track(&pd->res, RDMA_RESTRACK_PD);
	dev->pds++;
	return checked(test, ib_share_create_pd(pd));
}

struct ib_mr *fake_register(struct kunit *test, struct ib_share_pd *pd)
{
	struct ib_mr *mr = checked(test, fake_alloc_mr(pd->hw.device));

	mr->device = pd->hw.device;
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
struct ib_share_mr *fake_mr(struct kunit *test, struct ib_share_pd *pd, int mrs_allowed)
{
	struct fake_device *dev = test->priv;
	struct ib_share_mr *mr;

	mr = checked(test, ib_share_create_mr(pd, fake_register(test, pd), READ_WRITE, false));
	mr->payer.exempt = false;
	mr->payer.limit = dev->locked_at_start + mrs_allowed * MR_PAGES;
	return mr;
}

/* Put the nth of the holds that are left. */
void fake_put_nth(struct ib_share **held, int n)
{
	while (!*held || n--)
		held++;
	ib_share_put(*held);
	*held = NULL;
}

int fake_init(struct kunit *test, const struct ib_share_ops *ops)
{
	struct fake_device *dev = ib_alloc_device(fake_device, ibdev);

	if (!dev)
		return -ENOMEM;
	ib_set_device_ops(&dev->ibdev, &fake_ops);
	dev->ibdev.cg_device.name = KBUILD_MODNAME;
	rdmacg_register_device(&dev->ibdev.cg_device);
	dev->locked_at_start = fake_charged(dev);
	test->priv = dev;
	return ib_device_set_share_ops(&dev->ibdev, ops);
}

/* Every test also proves that it left nothing behind. */
void fake_exit(struct kunit *test)
{
	struct fake_device *dev = test->priv;

	if (!dev)
		return;
	KUNIT_EXPECT_EQ(test, dev->pds, 0);
	KUNIT_EXPECT_EQ(test, dev->mrs, 0);
	KUNIT_EXPECT_EQ(test, fake_charged(dev), 0);
	rdmacg_unregister_device(&dev->ibdev.cg_device);
	ib_dealloc_device(&dev->ibdev);
}

MODULE_DESCRIPTION("KUnit tests for shared PDs and MRs");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_INFO(import_ns, "EXPORTED_FOR_KUNIT_TESTING");
