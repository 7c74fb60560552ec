// SPDX-License-Identifier: GPL-2.0
/*
 * Each refusal has its errno, and leaves nothing behind. ENOMEM and EAGAIN are
 * in share_account_test.c, EBUSY in share_busy_test.c, and EIO in
 * share_device_test.c.
 */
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
	/* Handles. The MRs have ACCESS_RW, and the view is in the private PD. */
	int pd, mr, private_pd, private_mr, view, next_handle;
	/* The grant is for reading the second and third pages. */
	int pd_fd, mr_fd, grant_fd;
};

SHARE_VARIANTS(refusal);

#define RANGE(offset, length, access) (&(struct ib_uverbs_share_range){ offset, length, access, 0 })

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
	struct ibv_pd *pd, *private_pd;
	struct ibv_mr *mr, *private_mr;

	SHARE_SETUP();
	self->pool = mem_map(SIZE, 0, NULL);
	self->context = ibv_open_device(DEV->ibv);
	ASSERT_TRUE(self->pool && self->context);
	self->raw = *RAW(self->context);
	pd = rdma_share_alloc_pd(self->context);
	private_pd = ibv_alloc_pd(self->context);
	ASSERT_TRUE(pd && private_pd);
	mr = ibv_reg_mr(pd, self->pool, SIZE, ACCESS_RW);
	private_mr = ibv_reg_mr(private_pd, self->pool, SIZE, ACCESS_RW);
	ASSERT_TRUE(mr && private_mr);

	self->pd = pd->handle;
	self->mr = mr->handle;
	self->private_pd = private_pd->handle;
	self->private_mr = private_mr->handle;
	self->pd_fd = raw_export_pd(&self->raw, self->pd);
	self->mr_fd = raw_export_mr(&self->raw, self->mr, NULL);
	self->grant_fd = raw_export_mr(&self->raw, self->mr, RANGE(PAGE, 2 * PAGE, ACCESS_READ));
	self->view = raw_view_mr(&self->raw, self->mr_fd, self->private_pd, NULL, NULL, NULL);
	ASSERT_TRUE(self->pd_fd >= 0 && self->mr_fd >= 0 && self->grant_fd >= 0 && self->view >= 0);
	ASSERT_EQ(0, take_stock(self, DEV));
}

/* A reference that a refusal leaked keeps an object alive, which shows here. */
FIXTURE_TEARDOWN_PARENT(refusal)
{
	SHARE_TEARDOWN();
	EXPECT_EQ(0, dev_put(&self->other_dev));
}

static int view(struct _test_data_refusal *self, int fd, const struct ib_uverbs_share_range *range)
{
	return raw_view_mr(&self->raw, fd, self->private_pd, range, NULL, NULL);
}

static int view_at(struct _test_data_refusal *self, int fd, uint64_t offset, uint64_t length,
		   uint64_t iova)
{
	return raw_view_mr(&self->raw, fd, self->private_pd, RANGE(offset, length, ACCESS_READ),
			   &iova, NULL);
}

TEST_F(refusal, ebadf_for_what_is_no_export_fd)
{
	const int fds[] = { -1, INT_MAX, meter.ring, self->raw.fd, self->context->async_fd };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		EXPECT_REFUSED(EBADF, raw_import_pd(&self->raw, fds[i]));
		EXPECT_REFUSED(EBADF, raw_import_mr(&self->raw, fds[i], self->pd, NULL));
		EXPECT_REFUSED(EBADF, view(self, fds[i], NULL));
	}
}

TEST_F(refusal, enoent_for_no_such_handle)
{
	EXPECT_REFUSED(ENOENT, raw_export_pd(&self->raw, NO_HANDLE));
	EXPECT_REFUSED(ENOENT, raw_export_mr(&self->raw, NO_HANDLE, NULL));
	EXPECT_REFUSED(ENOENT, raw_import_mr(&self->raw, self->mr_fd, NO_HANDLE, NULL));
	EXPECT_REFUSED(ENOENT, raw_view_mr(&self->raw, self->mr_fd, NO_HANDLE, NULL, NULL, NULL));
}

TEST_F(refusal, einval_for_the_wrong_object)
{
	struct raw *raw = &self->raw;
	int other_pd = raw_alloc_shareable_pd(raw);

	ASSERT_LE(0, other_pd);
	ASSERT_EQ(0, take_stock(self, DEV));
	EXPECT_REFUSED(EINVAL, raw_export_pd(raw, self->mr));
	EXPECT_REFUSED(EINVAL, raw_export_mr(raw, self->pd, NULL));
	EXPECT_REFUSED(EINVAL, raw_import_mr(raw, self->pd_fd, self->pd, NULL));
	EXPECT_REFUSED(EINVAL, raw_import_mr(raw, self->mr_fd, self->mr, NULL));
	EXPECT_REFUSED(EINVAL, raw_import_mr(raw, self->mr_fd, self->private_pd, NULL));
	EXPECT_REFUSED(EINVAL, raw_import_mr(raw, self->mr_fd, other_pd, NULL));
	EXPECT_REFUSED(EINVAL, view(self, self->pd_fd, NULL));
	EXPECT_REFUSED(EINVAL, raw_view_mr(raw, self->mr_fd, self->mr, NULL, NULL, NULL));
	EXPECT_EQ(0, raw_dealloc_pd(raw, other_pd, RAW_IOCTL));
}

TEST_F(refusal, einval_for_a_bad_range)
{
	const struct ib_uverbs_share_range ranges[] = {
		{ 0, 0, ACCESS_READ, 0 },
		{ 0, SIZE + 1, ACCESS_READ, 0 },
		{ SIZE - 1, 2, ACCESS_READ, 0 },
		{ SIZE, 1, ACCESS_READ, 0 },
		{ UINT64_MAX, 2, ACCESS_READ, 0 },
		{ 2, UINT64_MAX, ACCESS_READ, 0 },
		{ 0, (uint64_t)UINT32_MAX + 2, ACCESS_READ, 0 },
		{ 0, 1, ACCESS_READ, 1 },
		{ 0, 1, IBV_ACCESS_REMOTE_WRITE, 0 },
		{ 0, 1, IBV_ACCESS_REMOTE_ATOMIC, 0 },
		{ 0, 1, IBV_ACCESS_MW_BIND, 0 },
		{ 0, 1, IBV_ACCESS_ON_DEMAND, 0 },
		{ 0, 1, 0x80000000, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		EXPECT_REFUSED(EINVAL, raw_export_mr(&self->raw, self->mr, &ranges[i]));
		EXPECT_REFUSED(EINVAL, view(self, self->mr_fd, &ranges[i]));
	}
}

TEST_F(refusal, einval_for_a_bad_iova)
{
	EXPECT_REFUSED(EINVAL, view_at(self, self->mr_fd, 0, 1, 1));
	EXPECT_REFUSED(EINVAL, view_at(self, self->mr_fd, 1, 1, 0));
	EXPECT_REFUSED(EINVAL, view_at(self, self->mr_fd, 0, PAGE + 1, -(uint64_t)PAGE));
	EXPECT_REFUSED(EINVAL, view_at(self, self->mr_fd, PAGE - 1, 2, UINT64_MAX));
}

TEST_F(refusal, exdev_for_another_device)
{
	struct holder other;
	int mr_fd, pd_fd;

	ASSERT_EQ(0, dev_get(&self->other_dev, DEV->driver_id == RDMA_DRIVER_RXE ? "siw" : "rxe"));
	holder_init(&other, &self->other_dev);
	ASSERT_EQ(0, holder_register(&other, self->pool, SIZE, ACCESS_RW));
	mr_fd = holder_export(&other);
	pd_fd = rdma_share_export_pd(other.pd);

	ASSERT_EQ(0, take_stock(self, DEV));
	EXPECT_REFUSED(EXDEV, raw_import_pd(&self->raw, pd_fd));
	EXPECT_REFUSED(EXDEV, raw_import_pd(&self->raw, mr_fd));
	EXPECT_REFUSED(EXDEV, raw_import_mr(&self->raw, mr_fd, self->pd, NULL));
	EXPECT_REFUSED(EXDEV, view(self, mr_fd, NULL));
}

TEST_F(refusal, eperm_for_what_cannot_be_shared)
{
	int shared_view = raw_view_mr(&self->raw, self->mr_fd, self->pd, NULL, NULL, NULL);
	const int mrs[] = { self->private_mr, self->view, shared_view };

	ASSERT_EQ(0, take_stock(self, DEV));
	EXPECT_REFUSED(EPERM, raw_export_pd(&self->raw, self->private_pd));
	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++) {
		EXPECT_REFUSED(EPERM, raw_export_mr(&self->raw, mrs[i], NULL));
		EXPECT_REFUSED(EPERM, raw_export_mr(&self->raw, mrs[i], RANGE(0, 1, 0)));
	}
}

TEST_F(refusal, eacces_for_more_rights_than_the_mr)
{
	EXPECT_REFUSED(EACCES, raw_export_mr(&self->raw, self->mr, RANGE(0, 1, ACCESS_ALL)));
	EXPECT_REFUSED(EACCES, view(self, self->mr_fd, RANGE(0, 1, ACCESS_ALL)));
}

TEST_F(refusal, granted_fd_yields_nothing_wider)
{
	int whole = raw_export_mr(&self->raw, self->mr, RANGE(0, SIZE, ACCESS_RW));
	int fd = self->grant_fd;

	ASSERT_EQ(0, take_stock(self, DEV));
	EXPECT_REFUSED(EACCES, raw_import_pd(&self->raw, fd));
	EXPECT_REFUSED(EACCES, raw_import_mr(&self->raw, fd, self->pd, NULL));
	/* Even a grant of all that there is gives no way into the PD. */
	EXPECT_REFUSED(EACCES, raw_import_pd(&self->raw, whole));
	EXPECT_REFUSED(EACCES, raw_import_mr(&self->raw, whole, self->pd, NULL));

	EXPECT_REFUSED(EACCES, view(self, fd, RANGE(0, 1, IBV_ACCESS_LOCAL_WRITE)));
	EXPECT_REFUSED(EACCES, view(self, fd, RANGE(0, 1, ACCESS_RW)));
	EXPECT_REFUSED(EINVAL, view(self, fd, RANGE(0, 2 * PAGE + 1, ACCESS_READ)));
	EXPECT_REFUSED(EINVAL, view(self, fd, RANGE(2 * PAGE, 1, ACCESS_READ)));
	EXPECT_REFUSED(EINVAL, view(self, fd, RANGE(UINT64_MAX, 1, ACCESS_READ)));
	EXPECT_REFUSED(EINVAL, view(self, fd, RANGE(-(uint64_t)PAGE, 2 * PAGE, ACCESS_READ)));
	EXPECT_LE(0, view(self, fd, RANGE(0, 2 * PAGE, ACCESS_READ)));
}

TEST_F(refusal, emfile_for_no_room_for_the_fd)
{
	struct rlimit saved, none;
	int ret[2];

	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &saved));
	none = (struct rlimit){ 0, saved.rlim_max };
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &none));
	ret[0] = raw_export_pd(&self->raw, self->pd);
	ret[1] = raw_export_mr(&self->raw, self->mr, RANGE(0, 1, 0));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &saved));
	EXPECT_REFUSED(EMFILE, ret[0]);
	EXPECT_REFUSED(EMFILE, ret[1]);
}

TEST_F(refusal, eopnotsupp_for_memory_windows)
{
	int imported = raw_import_pd(&self->raw, self->pd_fd);

	ASSERT_EQ(0, take_stock(self, DEV));
	for (int type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		EXPECT_REFUSED(EOPNOTSUPP, raw_alloc_mw(&self->raw, self->pd, type));
		EXPECT_REFUSED(EOPNOTSUPP, raw_alloc_mw(&self->raw, imported, type));
	}
	EXPECT_EQ(0, raw_dealloc_pd(&self->raw, imported, RAW_IOCTL));
	/* siw has no windows and no re-registration at all. */
	if (DEV->driver_id != RDMA_DRIVER_SIW)
		EXPECT_LE(0, raw_alloc_mw(&self->raw, self->private_pd, IBV_MW_TYPE_1));
}

TEST_F(refusal, eopnotsupp_for_reregistration)
{
	const int access = IBV_REREG_MR_CHANGE_ACCESS, pd = IBV_REREG_MR_CHANGE_PD;
	struct raw *raw = &self->raw;
	const int mrs[] = { self->mr, self->view, raw_import_mr(raw, self->mr_fd, self->pd, NULL) };

	ASSERT_EQ(0, take_stock(self, DEV));
	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++) {
		EXPECT_REFUSED(EOPNOTSUPP, raw_rereg_mr(raw, mrs[i], access, 0, ACCESS_ALL));
		EXPECT_REFUSED(EOPNOTSUPP, raw_rereg_mr(raw, mrs[i], pd, self->private_pd, 0));
	}
	EXPECT_REFUSED(EOPNOTSUPP, raw_rereg_mr(raw, self->private_mr, pd, self->pd, 0));
	if (DEV->driver_id != RDMA_DRIVER_SIW)
		EXPECT_EQ(0, raw_rereg_mr(raw, self->private_mr, access, 0, ACCESS_READ));
}

TEST_F(refusal, eopnotsupp_for_on_demand_paging)
{
	struct ibv_pd *pd = rdma_share_import_pd(self->context, self->pd_fd);
	struct ibv_pd *private_pd = ibv_alloc_pd(self->context);
	const int access = ACCESS_RW | IBV_ACCESS_ON_DEMAND;
	struct ibv_mr *mr;

	/* It registers in a shareable PD just where it does in any other. */
	ASSERT_TRUE(pd && private_pd);
	mr = ibv_reg_mr(pd, self->pool, SIZE, access);
	ASSERT_EQ(!ibv_reg_mr(private_pd, self->pool, SIZE, access), !mr);
	if (!mr) {
		TH_LOG("%s has no on-demand paging", DEV->name);
		return;
	}
	ASSERT_EQ(0, take_stock(self, DEV));
	EXPECT_REFUSED(EOPNOTSUPP, raw_export_mr(&self->raw, mr->handle, NULL));
	EXPECT_REFUSED(EOPNOTSUPP, raw_export_mr(&self->raw, mr->handle, RANGE(0, 1, 0)));
}

SHARE_MAIN
