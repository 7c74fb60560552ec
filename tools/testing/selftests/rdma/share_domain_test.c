// SPDX-License-Identifier: GPL-2.0
/* A file names one PD on each device, for as long as anything holds that PD. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "lib/domain.h"
#include "lib/vm.h"
#include "share_fixture.h"

#define SIZE (2 * PAGE)
/* These are in a mount namespace of the test's own. */
#define MOUNT "/tmp/mount"
#define NAME MOUNT "/name"

FIXTURE(domain) {
	struct usage start;
	struct dev other_dev;
	/* Two contexts */
	struct raw a, b;
	int file;
};

ALL_VARIANTS(domain);

static int open_context(struct raw *ctx, const struct dev *dev)
{
	struct ibv_context *context = ibv_open_device(dev->ibv);

	if (!context)
		return -errno;
	*ctx = (struct raw){ context->cmd_fd, dev->driver_id };
	return 0;
}

static int create(const char *path)
{
	return open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
}

FIXTURE_SETUP(domain)
{
	TARGET_SETUP();
	ASSERT_EQ(0, open_context(&self->a, DEV));
	ASSERT_EQ(0, open_context(&self->b, DEV));
	ASSERT_EQ(0, vm_mount("tmpfs", "/tmp", NULL));
	ASSERT_EQ(0, mkdir(MOUNT, 0755));
	ASSERT_EQ(0, mount("tmpfs", MOUNT, "tmpfs", 0, NULL));
	self->file = create(NAME);
	ASSERT_LE(0, self->file);
}

FIXTURE_TEARDOWN_PARENT(domain)
{
	TARGET_TEARDOWN();
	EXPECT_EQ(0, dev_put(&self->other_dev));
}

/* The id that rdma(8) shows for the PD of a handle, or an error, which @pd may be too */
static long pdn_of(const struct raw *ctx, int pd)
{
	int fd = pd < 0 ? pd : raw_export_pd(ctx, pd);
	char path[32];
	long pdn;

	if (fd < 0)
		return fd;
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	pdn = file_number(path, "pdn=", &pdn) ?: pdn;
	close(fd);
	return pdn;
}

/* This leaves a handle, and no fd. */
static int open_path(const struct raw *ctx, const char *path)
{
	int fd = open(path, O_RDWR), pd = raw_open_pd(ctx, fd, 0);

	close(fd);
	return pd;
}

static long pdn_named(const struct raw *ctx, const char *path)
{
	return pdn_of(ctx, open_path(ctx, path));
}

static long live_pds(struct _test_data_domain *self, const struct dev *dev)
{
	struct nldev_counts counts;

	return nldev_counts(dev->index, &counts) ?: counts.pds - self->start.res.pds;
}

static int try_umount(const char *path)
{
	return umount(path) ? errno : 0;
}

TEST_F(domain, every_path_to_a_file_names_one_pd)
{
	long pdn = pdn_named(&self->a, NAME);

	ASSERT_LE(0, pdn);
	EXPECT_EQ(pdn, pdn_named(&self->a, NAME));
	EXPECT_EQ(pdn, pdn_named(&self->b, NAME));
	EXPECT_EQ(pdn, pdn_of(&self->b, raw_open_pd(&self->b, self->file, PD_REUSE)));

	ASSERT_EQ(0, link(NAME, MOUNT "/link"));
	EXPECT_EQ(pdn, pdn_named(&self->b, MOUNT "/link"));
	ASSERT_EQ(0, close(create("/tmp/bound")));
	ASSERT_EQ(0, mount(NAME, "/tmp/bound", NULL, MS_BIND, NULL));
	EXPECT_EQ(pdn, pdn_named(&self->b, "/tmp/bound"));
	ASSERT_EQ(0, rename(NAME, MOUNT "/renamed"));
	EXPECT_EQ(pdn, pdn_named(&self->b, MOUNT "/renamed"));
	EXPECT_EQ(1, live_pds(self, DEV));
}

TEST_F(domain, another_file_names_another_pd)
{
	long pdn = pdn_named(&self->a, NAME);

	ASSERT_LE(0, pdn);
	ASSERT_EQ(0, unlink(NAME));
	ASSERT_LE(0, create(NAME));
	EXPECT_LE(0, open_path(&self->b, NAME));
	EXPECT_LE(0, raw_open_pd(&self->b, memfd_create("name", 0), 0));
	EXPECT_LE(0, raw_open_pd(&self->b, memfd_create("name", 0), 0));
	EXPECT_EQ(4, live_pds(self, DEV));
	EXPECT_EQ(pdn, pdn_of(&self->b, raw_open_pd(&self->b, self->file, 0)));
}

TEST_F(domain, each_device_has_a_pd_of_its_own)
{
	struct raw other;
	int pd, there;

	ASSERT_EQ(0, dev_get(&self->other_dev, DEV->driver_id == RDMA_DRIVER_RXE ? "siw" : "rxe"));
	ASSERT_EQ(0, open_context(&other, &self->other_dev));
	there = raw_open_pd(&other, self->file, 0);
	ASSERT_LE(0, there);
	EXPECT_EQ(0, live_pds(self, DEV));

	pd = raw_open_pd(&self->a, self->file, 0);
	ASSERT_LE(0, pd);
	EXPECT_EQ(1, live_pds(self, DEV));
	EXPECT_EQ(-EXDEV, raw_import_pd(&self->b, raw_export_pd(&other, there)));
	EXPECT_EQ(0, raw_dealloc_pd(&self->a, pd, RAW_WRITE));
	EXPECT_EQ(0, live_pds(self, DEV));
}

TEST_F(domain, members_use_each_others_keys_after_the_first_is_killed)
{
	char *pool = mem_map(SIZE, 0, NULL);
	struct holder first, second, third;
	struct peer peer;

	ASSERT_EQ(0, peer_start(&peer, DEV, SIZE));
	ASSERT_EQ(0, holder_spawn(&first, DEV));
	ASSERT_EQ(0, holder_spawn(&second, DEV));
	ASSERT_EQ(0, holder_spawn(&third, DEV));
	ASSERT_EQ(0, holder_open_pd(&first, self->file, 0));
	ASSERT_EQ(0, holder_open_pd(&second, self->file, 0));
	ASSERT_EQ(0, holder_register(&second, pool, SIZE, ACCESS_RW));
	ASSERT_EQ(0, proc_kill(&first.proc));

	ASSERT_EQ(0, holder_open_pd(&third, self->file, 0));
	ASSERT_EQ(0, holder_connect(&third, &peer));
	EXPECT_EQ(0, peer_check_write(&peer, (uintptr_t)pool, second.copy.rkey, pool, SIZE));
}

TEST_F(domain, last_holder_frees_the_pd_and_its_name)
{
	for (int round = 0; round < 2; round++) {
		int a = open_path(&self->a, NAME), b = open_path(&self->b, NAME);

		EXPECT_EQ(1, live_pds(self, DEV));
		EXPECT_EQ(0, raw_dealloc_pd(&self->a, a, RAW_WRITE));
		EXPECT_EQ(1, live_pds(self, DEV));
		EXPECT_EQ(0, raw_dealloc_pd(&self->b, b, RAW_IOCTL));
		EXPECT_EQ(0, live_pds(self, DEV));
	}
}

TEST_F(domain, any_holder_keeps_the_name)
{
	int pd = open_path(&self->a, NAME), fd = raw_export_pd(&self->a, pd), mr;
	long pdn = pdn_of(&self->a, pd);

	ASSERT_LE(0, pdn);
	ASSERT_EQ(0, raw_dealloc_pd(&self->a, pd, RAW_WRITE));
	pd = open_path(&self->b, NAME);
	EXPECT_EQ(pdn, pdn_of(&self->b, pd));

	/* Now only an MR holds it, and only an fd holds that. */
	ASSERT_EQ(0, close(fd));
	mr = raw_reg_mr(&self->b, pd, mem_map(SIZE, 0, NULL), SIZE, 0, ACCESS_RW, NULL);
	fd = raw_export_mr(&self->b, mr);
	ASSERT_EQ(0, raw_dereg_mr(&self->b, mr, RAW_WRITE));
	ASSERT_EQ(0, raw_dealloc_pd(&self->b, pd, RAW_WRITE));
	EXPECT_LE(0, raw_import_mr(&self->a, fd, open_path(&self->a, NAME), NULL));
}

TEST_F(domain, each_handle_is_busy_only_with_its_own_objects)
{
	int pd = open_path(&self->a, NAME), again = open_path(&self->a, NAME);
	int mr = raw_reg_mr(&self->a, pd, mem_map(SIZE, 0, NULL), SIZE, 0, ACCESS_RW, NULL);

	ASSERT_LE(0, mr);
	EXPECT_NE(pd, again);
	EXPECT_EQ(-EBUSY, raw_dealloc_pd(&self->a, pd, RAW_WRITE));
	EXPECT_EQ(0, raw_dealloc_pd(&self->a, again, RAW_WRITE));
	EXPECT_EQ(0, raw_dereg_mr(&self->a, mr, RAW_WRITE));
	EXPECT_EQ(0, raw_dealloc_pd(&self->a, pd, RAW_WRITE));
}

/* Each refusal holds whether or not the file names a PD already. */
TEST_F(domain, ebadf_unless_a_regular_file_is_open_to_read_and_write)
{
	int exported = raw_export_pd(&self->a, raw_alloc_shareable_pd(&self->a));
	const int fds[] = {
		open(NAME, O_RDONLY),
		open(NAME, O_WRONLY),
		open(NAME, O_ACCMODE),
		open(NAME, O_PATH | O_RDWR),
		open(MOUNT, O_RDONLY | O_DIRECTORY),
		open("/dev/null", O_RDWR),
		mkfifo(MOUNT "/fifo", 0600) ?: open(MOUNT "/fifo", O_RDWR),
		socket(AF_UNIX, SOCK_STREAM, 0),
		/* These two have an inode that everybody shares. */
		eventfd(0, 0),
		exported,
		self->a.fd,
	};
	struct usage before;

	for (int named = 0; named < 2; named++) {
		ASSERT_EQ(0, usage_read(&before, &meter, DEV));
		for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
			ASSERT_LE(0, fds[i]);
			EXPECT_EQ(-EBADF, raw_open_pd(&self->b, fds[i], 0))
				TH_LOG("fd %zu of the list", i);
		}
		EXPECT_TRUE(usage_is(DEV, &before));
		ASSERT_LE(0, open_path(&self->a, NAME));
	}
}

TEST_F(domain, open_file_is_the_only_credential)
{
	long pdn = pdn_named(&self->a, NAME);
	struct raw ctx;

	ASSERT_LE(0, pdn);
	ASSERT_EQ(0, drop_privileges(meter.uid, 0));
	ASSERT_EQ(0, open_context(&ctx, DEV));
	ASSERT_EQ(-1, open(NAME, O_RDWR));
	EXPECT_EQ(pdn, pdn_of(&ctx, raw_open_pd(&ctx, self->file, 0)));
}

TEST_F(domain, file_is_left_as_it_was)
{
	struct stat before, after;

	ASSERT_EQ(4, write(self->file, "text", 4));
	ASSERT_EQ(0, fstat(self->file, &before));
	ASSERT_LE(0, raw_open_pd(&self->a, self->file, PD_REUSE));
	ASSERT_EQ(0, fstat(self->file, &after));
	EXPECT_EQ(0, memcmp(&before, &after, sizeof(before)));
}

/* A process that opens the domain and goes must not leave its lock to the others. */
TEST_F(domain, lock_goes_with_the_openers_fd)
{
	ASSERT_EQ(0, flock(self->file, LOCK_EX));
	ASSERT_LE(0, raw_open_pd(&self->a, self->file, 0));
	ASSERT_EQ(0, close(self->file));
	EXPECT_EQ(0, flock(open(NAME, O_RDWR), LOCK_EX | LOCK_NB));
}

TEST_F(domain, mount_is_busy_until_the_last_holder_leaves)
{
	int a = open_path(&self->a, NAME), b = open_path(&self->b, NAME);

	ASSERT_EQ(0, close(self->file));
	EXPECT_EQ(EBUSY, try_umount(MOUNT));
	ASSERT_EQ(0, raw_dealloc_pd(&self->a, a, RAW_WRITE));
	EXPECT_EQ(EBUSY, try_umount(MOUNT));
	ASSERT_EQ(0, raw_dealloc_pd(&self->b, b, RAW_WRITE));
	EXPECT_EQ(0, try_umount(MOUNT));
}

TEST_F(domain, killed_last_holder_frees_the_mount)
{
	struct holder h;

	ASSERT_EQ(0, holder_spawn(&h, DEV));
	ASSERT_EQ(0, holder_open_pd(&h, self->file, PD_REUSE));
	ASSERT_EQ(0, close(self->file));
	EXPECT_EQ(EBUSY, try_umount(MOUNT));
	ASSERT_EQ(0, proc_kill(&h.proc));
	EXPECT_EQ(0, try_umount(MOUNT));
}

TEST_F(domain, pd_survives_a_lazy_unmount)
{
	int pd = open_path(&self->a, NAME), again;
	long pdn = pdn_of(&self->a, pd);

	ASSERT_LE(0, pdn);
	ASSERT_EQ(0, umount2(MOUNT, MNT_DETACH));
	again = raw_open_pd(&self->b, self->file, 0);
	ASSERT_EQ(0, close(self->file));
	EXPECT_EQ(pdn, pdn_of(&self->b, again));
	/* The file system goes with this. */
	EXPECT_EQ(0, raw_dealloc_pd(&self->a, pd, RAW_WRITE));
	EXPECT_EQ(0, raw_dealloc_pd(&self->b, again, RAW_WRITE));
}

static long free_inodes(void)
{
	struct statfs fs;

	return statfs(MOUNT, &fs) ?: (long)fs.f_ffree;
}

/* So no later file can be taken for it. */
TEST_F(domain, removed_file_lasts_as_long_as_the_pd)
{
	int pd = open_path(&self->a, NAME);
	long before = free_inodes();

	ASSERT_EQ(0, close(self->file));
	ASSERT_EQ(0, unlink(NAME));
	EXPECT_EQ(before, free_inodes());
	ASSERT_EQ(0, raw_dealloc_pd(&self->a, pd, RAW_WRITE));
	EXPECT_EQ(before + 1, free_inodes());
}

SHARE_MAIN_FOR(IB_UVERBS_SHARE_CAP_DOMAIN)
