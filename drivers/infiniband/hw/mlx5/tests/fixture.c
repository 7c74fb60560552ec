// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Plays the RDMA core's part: it calls the driver's operations, and fills in
 * the fields that the core would. PDs and MRs are always destroyed without a
 * udata, as they are by their last holder.
 */
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/sched/mm.h>
#include "fixture.h"

static void init_device(struct fixture *f)
{
	struct mlx5_ib_dev *dev = f->dev;

	/* With no UMR QP and no mkey cache, any use of either crashes. */
	dev->mdev = &f->fw.mdev;
	dev->ib_dev.attrs.kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
	ib_set_device_ops(&dev->ib_dev, &mlx5_ib_dev_ops);
	mutex_init(&dev->slow_path_mutex);
	xa_init(&dev->odp_mkeys);
	xa_init_flags(&dev->srq_table.array, XA_FLAGS_LOCK_IRQ);
	spin_lock_init(&dev->qp_table.lock);
	INIT_RADIX_TREE(&dev->qp_table.tree, GFP_ATOMIC);
	spin_lock_init(&dev->reset_flow_resource_lock);
	INIT_LIST_HEAD(&dev->qp_list);

	f->cq.cqe_size = 128;
	spin_lock_init(&f->cq.lock);
	INIT_LIST_HEAD(&f->cq.list_send_qp);
	INIT_LIST_HEAD(&f->cq.list_recv_qp);
	dev->devr.c0 = &f->cq.ibcq;
	dev->devr.s1 = &f->default_srq.ibsrq;

	dev->ib_dev.cg_device.name = KBUILD_MODNAME;
	rdmacg_register_device(&dev->ib_dev.cg_device);
}

int fixture_init(struct kunit *test)
{
	struct fixture *f __free(kvfree) = kvzalloc(sizeof(*f), GFP_KERNEL);

	if (!f)
		return -ENOMEM;

	f->attrs = kunit_kzalloc(test, sizeof(*f->attrs), GFP_KERNEL);
	f->user = kunit_vm_mmap(test, NULL, 0, USER_PAGES * PAGE_SIZE,
				PROT_READ | PROT_WRITE,
				MAP_ANONYMOUS | MAP_PRIVATE, 0);
	if (!f->attrs || !f->user || IS_ERR_VALUE(f->user))
		return -ENOMEM;

	f->dev = ib_alloc_device(mlx5_ib_dev, ib_dev);
	if (!f->dev)
		return -ENOMEM;

	f->test = test;
	f->mm = current->mm;
	mmgrab(f->mm);
	fw_start(&f->fw, test);
	init_device(f);

	f->context.ibucontext.device = &f->dev->ib_dev;
	f->context.devx_uid = DEVX_UID;
	f->context.cqe_version = 1;
	INIT_LIST_HEAD(&f->context.db_page_list);
	mutex_init(&f->context.db_page_mutex);
	f->attrs->context = &f->context.ibucontext;

	test->priv = no_free_ptr(f);
	return 0;
}

/* Every test must leave no firmware object and no pinned page. */
void fixture_exit(struct kunit *test)
{
	struct fixture *f = test->priv;

	if (!f)
		return;

	fw_stop(&f->fw);
	KUNIT_EXPECT_EQ(test, atomic64_read(&f->mm->pinned_vm), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&f->fw.mdev.priv.reg_pages), 0);
	mmdrop(f->mm);
	rdmacg_unregister_device(&f->dev->ib_dev.cg_device);
	ib_dealloc_device(&f->dev->ib_dev);
	kvfree(f);
}

struct ib_udata *fixture_udata(struct fixture *f, const void *cmd, size_t size)
{
	void __user *in = (void __user *)user_page(f, USER_COMMAND);

	KUNIT_ASSERT_EQ(f->test, copy_to_user(in, cmd, size), 0);
	f->attrs->driver_udata = (struct ib_udata){
		.inbuf = in,
		.inlen = size,
		.outbuf = (void __user *)user_page(f, USER_RESPONSE),
		.outlen = sizeof(struct mlx5_ib_create_qp_resp),
	};
	return &f->attrs->driver_udata;
}

/* Not a KUnit resource: every stubbed call searches the list of those. */
struct ib_pd *try_alloc_pd(struct fixture *f, u32 flags)
{
	struct mlx5_ib_pd *pd __free(kfree) = kzalloc(sizeof(*pd), GFP_KERNEL);
	int err;

	KUNIT_ASSERT_NOT_NULL(f->test, pd);
	pd->ibpd.device = &f->dev->ib_dev;
	pd->ibpd.flags = flags;
	err = f->dev->ib_dev.ops.alloc_pd(&pd->ibpd, fixture_udata(f, "", 0));
	return err ? ERR_PTR(err) : &no_free_ptr(pd)->ibpd;
}

struct ib_pd *must_alloc_pd(struct fixture *f, u32 flags)
{
	struct ib_pd *pd = try_alloc_pd(f, flags);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(f->test, pd);
	return pd;
}

int try_dealloc_pd(struct ib_pd *pd)
{
	int err = pd->device->ops.dealloc_pd(pd, NULL);

	if (!err)
		kfree(to_mpd(pd));
	return err;
}

void must_dealloc_pd(struct fixture *f, struct ib_pd *pd)
{
	KUNIT_ASSERT_EQ(f->test, try_dealloc_pd(pd), 0);
}

/* Return a mapped pool of whole blocks, none of them next to another. */
struct pool *pool_alloc(struct fixture *f, unsigned int shift,
			unsigned int count)
{
	struct kunit *test = f->test;
	struct pool *pool;
	unsigned int i;

	pool = kunit_kzalloc(test, sizeof(*pool), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, pool);
	pool->blocks = kunit_kcalloc(test, count, sizeof(u64), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, pool->blocks);
	pool->sgl = kunit_kcalloc(test, count, sizeof(*pool->sgl), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, pool->sgl);

	pool->shift = shift;
	pool->count = count;
	pool->length = (u64)count << shift;
	for (i = 0; i < count; i++)
		pool->blocks[i] = (u64)(count - i) << shift;
	pool_map(pool, 0);
	return pool;
}

/* Build the DMA list. Adjacent blocks are merged, up to @max_segment bytes. */
void pool_map(struct pool *pool, u64 max_segment)
{
	u64 end = PAGE_ALIGN(pool->head + pool->length);
	u64 at = round_down(pool->head, PAGE_SIZE);
	u64 size = BIT_ULL(pool->shift);
	struct scatterlist *sg = NULL;

	sg_init_table(pool->sgl, pool->count);
	pool->nents = 0;
	while (at < end) {
		u64 dma = pool->blocks[at >> pool->shift] + (at & (size - 1));
		u64 length = min(size - (at & (size - 1)), end - at);

		if (!sg || (u64)sg_dma_address(sg) + sg_dma_len(sg) != dma ||
		    sg_dma_len(sg) + length > max_segment) {
			sg = &pool->sgl[pool->nents++];
			sg_dma_address(sg) = dma;
		}
		sg_dma_len(sg) += length;
		at += length;
	}
	sg_mark_end(sg);
}

void pool_free(struct fixture *f, struct pool *pool)
{
	kunit_kfree(f->test, pool->sgl);
	kunit_kfree(f->test, pool->blocks);
	kunit_kfree(f->test, pool);
}

/* With orig_nents at 0, ib_umem_release() finds no pages to unpin. */
static struct ib_umem *pool_umem(struct fixture *f, struct pool *pool)
{
	struct ib_umem *umem = kzalloc(sizeof(*umem), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(f->test, umem);
	umem->ibdev = &f->dev->ib_dev;
	umem->address = offset_in_page(pool->head);
	umem->iova = umem->address;
	umem->length = pool->length;
	umem->sgt_append.sgt.sgl = pool->sgl;
	umem->sgt_append.sgt.nents = pool->nents;
	umem->owning_mm = f->mm;
	mmgrab(f->mm);
	atomic64_add(ib_umem_num_pages(umem), &f->mm->pinned_vm);
	return umem;
}

static struct ib_mr *finish_mr(struct ib_mr *mr, struct ib_pd *pd)
{
	if (!IS_ERR(mr)) {
		mr->device = pd->device;
		mr->pd = pd;
		mr->type = IB_MR_TYPE_USER;
	}
	return mr;
}

struct ib_mr *try_reg(struct fixture *f, struct ib_pd *pd, struct pool *pool,
		      u64 iova)
{
	struct ib_umem *umem = pool_umem(f, pool);

	return finish_mr(mlx5_ib_seam_reg_umem(pd, umem, iova, ALL_RIGHTS), pd);
}

struct ib_mr *must_reg(struct fixture *f, struct ib_pd *pd, struct pool *pool,
		       u64 iova)
{
	struct ib_mr *mr = try_reg(f, pd, pool, iova);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(f->test, mr);
	return mr;
}

struct ib_mr *try_view(struct ib_pd *pd, struct ib_mr *parent,
		       const struct ib_mr_view_attr *attr)
{
	return finish_mr(pd->device->ops.share->reg_view(pd, parent, attr), pd);
}

struct ib_mr *must_view(struct fixture *f, struct ib_pd *pd,
			struct ib_mr *parent,
			const struct ib_mr_view_attr *attr)
{
	struct ib_mr *mr = try_view(pd, parent, attr);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(f->test, mr);
	return mr;
}

void must_dereg(struct fixture *f, struct ib_mr *mr)
{
	KUNIT_ASSERT_EQ(f->test, mr->device->ops.dereg_mr(mr, NULL), 0);
}

MODULE_DESCRIPTION("KUnit tests for shared PDs and MRs on mlx5");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_INFO(import_ns, "EXPORTED_FOR_KUNIT_TESTING");
