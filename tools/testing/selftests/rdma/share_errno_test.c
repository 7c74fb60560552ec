// SPDX-License-Identifier: GPL-2.0
/*
 * Each refusal has its errno, and leaves nothing behind. ENOMEM and EAGAIN are
 * in share_account_test.c, EBUSY in share_busy_test.c, and EIO in
 * share_device_test.c.
 */
#include "share_errno.h"

TEST_F(refusal, ebadf_for_what_is_no_export_fd)
{
	const int fds[] = { -1, INT_MAX, meter.ring, self->raw.fd, self->context->async_fd };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		EXPECT_REFUSED(EBADF, raw_import_pd(&self->raw, fds[i]));
		EXPECT_REFUSED(EBADF, raw_import_mr(&self->raw, fds[i], self->pd, NULL));
	}
}

TEST_F(refusal, enoent_for_no_such_handle)
{
	EXPECT_REFUSED(ENOENT, raw_export_pd(&self->raw, NO_HANDLE));
	EXPECT_REFUSED(ENOENT, raw_export_mr(&self->raw, NO_HANDLE));
	EXPECT_REFUSED(ENOENT, raw_import_mr(&self->raw, self->mr_fd, NO_HANDLE, NULL));
}

TEST_F(refusal, einval_for_the_wrong_object)
{
	struct raw *raw = &self->raw;
	int other_pd = raw_alloc_shareable_pd(raw);

	ASSERT_LE(0, other_pd);
	ASSERT_EQ(0, take_stock(self, DEV));
	EXPECT_REFUSED(EINVAL, raw_export_pd(raw, self->mr));
	EXPECT_REFUSED(EINVAL, raw_export_mr(raw, self->pd));
	EXPECT_REFUSED(EINVAL, raw_import_mr(raw, self->pd_fd, self->pd, NULL));
	EXPECT_REFUSED(EINVAL, raw_import_mr(raw, self->mr_fd, self->mr, NULL));
	EXPECT_REFUSED(EINVAL, raw_import_mr(raw, self->mr_fd, self->private_pd, NULL));
	EXPECT_REFUSED(EINVAL, raw_import_mr(raw, self->mr_fd, other_pd, NULL));
	EXPECT_EQ(0, raw_dealloc_pd(raw, other_pd, RAW_IOCTL));
}

TEST_F(refusal, exdev_for_another_device)
{
	int pd_fd, mr_fd;

	share_elsewhere(_metadata, self, DEV, &pd_fd, &mr_fd);
	EXPECT_REFUSED(EXDEV, raw_import_pd(&self->raw, pd_fd));
	EXPECT_REFUSED(EXDEV, raw_import_pd(&self->raw, mr_fd));
	EXPECT_REFUSED(EXDEV, raw_import_mr(&self->raw, mr_fd, self->pd, NULL));
}

TEST_F(refusal, eperm_for_what_cannot_be_shared)
{
	EXPECT_REFUSED(EPERM, raw_export_pd(&self->raw, self->private_pd));
	EXPECT_REFUSED(EPERM, raw_export_mr(&self->raw, self->private_mr));
}

TEST_F(refusal, emfile_for_no_room_for_the_fd)
{
	struct rlimit saved, none;
	int ret[2];

	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &saved));
	none = (struct rlimit){ 0, saved.rlim_max };
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &none));
	ret[0] = raw_export_pd(&self->raw, self->pd);
	ret[1] = raw_export_mr(&self->raw, self->mr);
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
	/* Other drivers may have no windows and no re-registration at all. */
	if (DEV->driver_id == RDMA_DRIVER_RXE || DEV->driver_id == RDMA_DRIVER_MLX5)
		EXPECT_LE(0, raw_alloc_mw(&self->raw, self->private_pd, IBV_MW_TYPE_1));
}

TEST_F(refusal, eopnotsupp_for_reregistration)
{
	const int access = IBV_REREG_MR_CHANGE_ACCESS, pd = IBV_REREG_MR_CHANGE_PD;
	struct raw *raw = &self->raw;
	const int mrs[] = { self->mr, raw_import_mr(raw, self->mr_fd, self->pd, NULL) };

	ASSERT_EQ(0, take_stock(self, DEV));
	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++) {
		EXPECT_REFUSED(EOPNOTSUPP, raw_rereg_mr(raw, mrs[i], access, 0, ACCESS_ALL));
		EXPECT_REFUSED(EOPNOTSUPP, raw_rereg_mr(raw, mrs[i], pd, self->private_pd, 0));
	}
	EXPECT_REFUSED(EOPNOTSUPP, raw_rereg_mr(raw, self->private_mr, pd, self->pd, 0));
	if (DEV->driver_id == RDMA_DRIVER_RXE || DEV->driver_id == RDMA_DRIVER_MLX5)
		EXPECT_EQ(0, raw_rereg_mr(raw, self->private_mr, access, 0, ACCESS_READ));
}

TEST_F(refusal, eopnotsupp_for_on_demand_paging)
{
	struct ibv_mr *mr = register_on_demand(_metadata, self, DEV);

	if (!mr)
		SKIP(return, "%s has no on-demand paging", DEV->name);
	EXPECT_REFUSED(EOPNOTSUPP, raw_export_mr(&self->raw, mr->handle));
}

SHARE_MAIN
