/* SPDX-License-Identifier: GPL-2.0 */
/* Checking that a call is refused, and leaves nothing behind. */
#ifndef RDMA_SHARE_ERRNO_H
#define RDMA_SHARE_ERRNO_H

#include "share_fixture.h"

#define SIZE (4 * PAGE)
#define NO_HANDLE 1000

FIXTURE(refusal) {
	struct usage start;
	struct usage before;
	struct dev other_dev;
	struct ibv_context *context;
	struct raw raw;
	uint8_t *pool;
	/* Handles. The MRs have ACCESS_RW. */
	int pd, mr, private_pd, private_mr, next_handle;
	int pd_fd, mr_fd;
};

ALL_VARIANTS(refusal);

/* The kernel gives out the lowest free handle. */
static int next_handle(const struct raw *raw)
{
	int pd = raw_alloc_pd(raw);

	return raw_dealloc_pd(raw, pd, RAW_IOCTL) ?: pd;
}

static int take_stock(struct _test_data_refusal *self, const struct dev *dev)
{
	self->next_handle = next_handle(&self->raw);
	return usage_read(&self->before, &meter, dev);
}

#define EXPECT_REFUSED(err, call) do { \
	EXPECT_EQ(-(err), call); \
	EXPECT_EQ(self->next_handle, next_handle(&self->raw)); \
	ASSERT_TRUE(usage_is(DEV, &self->before)); \
} while (0)

FIXTURE_SETUP(refusal)
{
	struct ibv_pd *private_pd;
	struct ibv_mr *private_mr;
	struct holder h;

	TARGET_SETUP();
	self->pool = mem_map(SIZE, 0, NULL);
	ASSERT_NE(NULL, self->pool);
	holder_init(&h, DEV);
	self->mr_fd = holder_share(&h, self->pool, SIZE, ACCESS_RW);
	ASSERT_LE(0, self->mr_fd);
	self->pd_fd = share_export_pd(h.pd);
	ASSERT_LE(0, self->pd_fd);
	private_pd = ibv_alloc_pd(h.context);
	ASSERT_NE(NULL, private_pd);
	private_mr = ibv_reg_mr(private_pd, self->pool, SIZE, ACCESS_RW);
	ASSERT_NE(NULL, private_mr);

	self->context = h.context;
	self->raw = *RAW(h.context);
	self->pd = h.pd->handle;
	self->mr = h.mr->handle;
	self->private_pd = private_pd->handle;
	self->private_mr = private_mr->handle;
	ASSERT_EQ(0, take_stock(self, DEV));
}

/* A reference that a refusal leaked keeps an object alive, which shows here. */
FIXTURE_TEARDOWN_PARENT(refusal)
{
	TARGET_TEARDOWN();
	EXPECT_EQ(0, dev_put(&self->other_dev));
}

/* Each of these also takes stock. */
static void share_elsewhere(struct __test_metadata *_metadata, struct _test_data_refusal *self,
			    const struct dev *dev, int *pd_fd, int *mr_fd)
{
	struct holder other;

	ASSERT_EQ(0, dev_get(&self->other_dev, dev->driver_id == RDMA_DRIVER_RXE ? "siw" : "rxe"));
	holder_init(&other, &self->other_dev);
	*mr_fd = holder_share(&other, self->pool, SIZE, ACCESS_RW);
	ASSERT_LE(0, *mr_fd);
	*pd_fd = share_export_pd(other.pd);
	ASSERT_EQ(0, take_stock(self, dev));
}

/* Returns NULL if the device has no on-demand paging. */
static struct ibv_mr *register_on_demand(struct __test_metadata *_metadata,
					 struct _test_data_refusal *self, const struct dev *dev)
{
	struct ibv_pd *pd = share_import_pd(self->context, self->pd_fd);
	struct ibv_pd *private_pd = ibv_alloc_pd(self->context);
	const int access = ACCESS_RW | IBV_ACCESS_ON_DEMAND;
	struct ibv_mr *mr;

	ASSERT_NE(NULL, pd);
	ASSERT_NE(NULL, private_pd);
	/* It registers in a shareable PD just where it does in any other. */
	mr = ibv_reg_mr(pd, self->pool, SIZE, access);
	ASSERT_EQ(!ibv_reg_mr(private_pd, self->pool, SIZE, access), !mr);
	ASSERT_EQ(0, take_stock(self, dev));
	return mr;
}

#endif /* RDMA_SHARE_ERRNO_H */
