// SPDX-License-Identifier: GPL-2.0
/* An administrator can see who keeps a region pinned, and who pays for it. */
#include "share_admin.h"

TEST_F(admin, fdinfo_names_each_hold)
{
	char device[LINE], pd[LINE], mr[LINE], link[LINE] = "", path[32];
	long mrn, pdn;
	struct holder h;

	ASSERT_EQ(0, find_mr(DEV, SIZE, &mrn, &pdn));
	sprintf(device, "rdma-device:\t%s\n", DEV->name);
	sprintf(pd, "rdma-pd:\tpdn=%ld uid=%u", pdn, meter.uid);
	sprintf(mr, "rdma-mr:\tmrn=%ld pdn=%ld length=%zu access=0x7 uid=%u", mrn, pdn, SIZE,
		meter.uid);

	sprintf(path, "/proc/self/fd/%d", self->fd);
	ASSERT_LT(0, readlink(path, link, sizeof(link) - 1));
	EXPECT_STREQ("anon_inode:[rdma-share]", link);
	EXPECT_TRUE(fdinfo_is(self->fd, "%s%s\n", device, mr));

	holder_init(&h, DEV);
	ASSERT_EQ(0, holder_import(&h, self->fd));
	EXPECT_TRUE(fdinfo_is(h.context->cmd_fd, "%s%s handle=%u\n%s handle=%u\n", device, pd,
			      h.pd->handle, mr, h.mr->handle));
	EXPECT_TRUE(fdinfo_is(share_export_pd(h.pd), "%s%s\n", device, pd));

	/* A context that holds nothing shared says nothing. */
	ASSERT_EQ(0, holder_release(&h));
	EXPECT_TRUE(fdinfo_is(h.context->cmd_fd, ""));
}

static long fdinfo_number(int fd, const char *key)
{
	char path[32];
	long value;

	sprintf(path, "/proc/self/fdinfo/%d", fd);
	return file_number(path, key, &value) ?: value;
}

static long holders_of(int fd)
{
	return fdinfo_number(fd, "share-holders:");
}

TEST_F(admin, fdinfo_counts_the_holders)
{
	struct holder h;

	EXPECT_EQ(1, holders_of(dup(self->fd)));
	ASSERT_EQ(0, holder_spawn(&h, DEV));
	ASSERT_EQ(0, holder_import(&h, self->fd));
	EXPECT_EQ(2, holders_of(self->fd));
	ASSERT_EQ(0, proc_kill(&h.proc));
	EXPECT_EQ(1, holders_of(self->fd));
}

TEST_F(admin, mr_id_is_not_reused)
{
	long id = fdinfo_number(self->fd, "share-mr-id:");
	struct holder h;
	int fd;

	ASSERT_LT(0, id);
	holder_init(&h, DEV);
	ASSERT_EQ(0, holder_import(&h, self->fd));
	fd = share_export_mr(h.mr);
	EXPECT_EQ(id, fdinfo_number(fd, "share-mr-id:"));

	ASSERT_EQ(0, holder_release(&h));
	close(fd);
	close(self->fd);
	holder_init(&h, DEV);
	fd = holder_share(&h, mem_map(SIZE, 0, NULL), SIZE, ACCESS_RW);
	EXPECT_LT(id, fdinfo_number(fd, "share-mr-id:"));
}

TEST_F(admin, every_holder_can_be_found_and_ended)
{
	find_and_end_holders(_metadata, self, DEV, holder_import);
}

SHARE_MAIN
