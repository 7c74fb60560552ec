// SPDX-License-Identifier: GPL-2.0
/* Each refusal of a grant or a view has its errno, and leaves nothing behind. */
#include "lib/view.h"
#include "share_errno.h"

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

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		EXPECT_REFUSED(EBADF, view(self, fds[i], NULL));
}

TEST_F(refusal, enoent_for_no_such_handle)
{
	EXPECT_REFUSED(ENOENT, raw_view_mr(&self->raw, self->mr_fd, NO_HANDLE, NULL, NULL, NULL));
}

TEST_F(refusal, einval_for_the_wrong_object)
{
	EXPECT_REFUSED(EINVAL, view(self, self->pd_fd, NULL));
	EXPECT_REFUSED(EINVAL, raw_view_mr(&self->raw, self->mr_fd, self->mr, NULL, NULL, NULL));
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
		EXPECT_REFUSED(EINVAL, raw_grant_mr(&self->raw, self->mr, &ranges[i]));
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

TEST_F(refusal, eacces_for_more_rights_than_the_mr)
{
	EXPECT_REFUSED(EACCES, raw_grant_mr(&self->raw, self->mr, RANGE(0, 1, ACCESS_ALL)));
	EXPECT_REFUSED(EACCES, view(self, self->mr_fd, RANGE(0, 1, ACCESS_ALL)));
}

TEST_F(refusal, granted_fd_yields_nothing_wider)
{
	int whole = raw_grant_mr(&self->raw, self->mr, RANGE(0, SIZE, ACCESS_RW));
	int fd = raw_grant_mr(&self->raw, self->mr, RANGE(PAGE, 2 * PAGE, ACCESS_READ));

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

TEST_F(refusal, exdev_for_another_device)
{
	int pd_fd, mr_fd;

	share_elsewhere(_metadata, self, DEV, &pd_fd, &mr_fd);
	EXPECT_REFUSED(EXDEV, view(self, mr_fd, NULL));
}

TEST_F(refusal, eperm_for_what_cannot_be_shared)
{
	const int mrs[] = {
		self->private_mr,
		view(self, self->mr_fd, NULL),
		raw_view_mr(&self->raw, self->mr_fd, self->pd, NULL, NULL, NULL),
	};

	ASSERT_EQ(0, take_stock(self, DEV));
	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++) {
		EXPECT_REFUSED(EPERM, raw_export_mr(&self->raw, mrs[i]));
		EXPECT_REFUSED(EPERM, raw_grant_mr(&self->raw, mrs[i], RANGE(0, 1, 0)));
	}
}

TEST_F(refusal, emfile_for_no_room_for_the_fd)
{
	struct rlimit saved, none;
	int ret;

	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &saved));
	none = (struct rlimit){ 0, saved.rlim_max };
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &none));
	ret = raw_grant_mr(&self->raw, self->mr, RANGE(0, 1, 0));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &saved));
	EXPECT_REFUSED(EMFILE, ret);
}

TEST_F(refusal, eopnotsupp_for_reregistration)
{
	const int access = IBV_REREG_MR_CHANGE_ACCESS, pd = IBV_REREG_MR_CHANGE_PD;
	int mr = view(self, self->mr_fd, NULL);

	ASSERT_LE(0, mr);
	ASSERT_EQ(0, take_stock(self, DEV));
	EXPECT_REFUSED(EOPNOTSUPP, raw_rereg_mr(&self->raw, mr, access, 0, ACCESS_ALL));
	EXPECT_REFUSED(EOPNOTSUPP, raw_rereg_mr(&self->raw, mr, pd, self->private_pd, 0));
}

TEST_F(refusal, eopnotsupp_for_on_demand_paging)
{
	struct ibv_mr *mr = register_on_demand(_metadata, self, DEV);

	if (!mr)
		SKIP(return, "%s has no on-demand paging", DEV->name);
	EXPECT_REFUSED(EOPNOTSUPP, raw_grant_mr(&self->raw, mr->handle, RANGE(0, 1, 0)));
}

SHARE_MAIN_FOR(IB_UVERBS_SHARE_CAP_VIEW)
