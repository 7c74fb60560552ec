// SPDX-License-Identifier: GPL-2.0
/* What is pinned once, who is charged for it, and how the kernel counts it. */
#include <sched.h>
#include <sys/shm.h>
#include <sys/time.h>

#include "pins_member.h"

#define PAGES 16L
#define SIZE (PAGES * PAGE)
#define USES_PER_CHARGE 64

FIXTURE(kind) {
	struct usage start;
	struct pins_state state;
	struct dev second;
};

ALL_VARIANTS(kind);

FIXTURE_SETUP(kind)
{
	PINS_SETUP();
	ASSERT_EQ(0, set_min(DEFAULT_MIN));
}

FIXTURE_TEARDOWN_PARENT(kind)
{
	EXPECT_EQ(0, dev_put(&self->second));
	PINS_TEARDOWN();
}

/* This process registers @first, and another user then @second, which is the same memory. */
static void check_shared(struct __test_metadata *_metadata, void *first, void *second, size_t size,
			 int access)
{
	long pages = size / PAGE, taken;
	struct member other;
	struct ibv_mr *mr;

	ASSERT_NE(NULL, first);
	ASSERT_NE(NULL, second);
	ASSERT_EQ(0, member_start(&other, pages));
	mr = reg(first, size, access);
	ASSERT_NE(NULL, mr);
	EXPECT_TRUE(port_reaches(&port, mr, access == ACCESS_RW));

	taken = usage_pins_taken();
	ASSERT_EQ(0, member_reg(&other, second, size, access));
	EXPECT_GT(pages / 8, usage_pins_taken() - taken);
	EXPECT_TRUE(counts_are(2 * pages, pages));
	EXPECT_EQ(pages, charged_pages());
	EXPECT_EQ(pages, other.charged);

	ASSERT_EQ(0, ibv_dereg_mr(mr));
	EXPECT_TRUE(counts_are(pages, pages));
	EXPECT_EQ(0, member_call(&other, MEMBER_CHECK));
	EXPECT_EQ(pages, other.charged);
	ASSERT_EQ(0, member_call(&other, MEMBER_DEREG));
	EXPECT_TRUE(counts_are(0, 0));
}

static void *map_anew(int fd, size_t size, int prot)
{
	fd = vm_reopen(fd, prot & PROT_WRITE ? O_RDWR : O_RDONLY);
	return vm_map(size, size, prot, MAP_SHARED, fd, 0);
}

static void check_file(struct __test_metadata *_metadata, int fd, size_t size)
{
	ASSERT_LE(0, fd);
	ASSERT_EQ(0, ftruncate(fd, size));
	check_shared(_metadata, map_anew(fd, size, RW), map_anew(fd, size, RW), size, ACCESS_RW);
}

TEST_F(kind, memfd)
{
	check_file(_metadata, memfd_create("pool", 0), DEFAULT_MIN);
}

TEST_F(kind, tmpfs)
{
	check_file(_metadata, open("/dev/shm", O_TMPFILE | O_RDWR, 0600), DEFAULT_MIN);
}

TEST_F(kind, hugetlbfs)
{
	size_t huge = add_huge_pages(&self->state, 2);

	if (!huge)
		SKIP(return, "needs huge pages");
	check_file(_metadata, memfd_create("pool", MFD_HUGETLB), 2 * huge);
}

/* As DPDK lays its memory out */
TEST_F(kind, file_for_each_huge_page)
{
	const int files = 3;
	size_t huge = add_huge_pages(&self->state, files);
	char *maps[2];

	if (!huge)
		SKIP(return, "needs huge pages");
	for (int i = 0; i < 2; i++)
		maps[i] = vm_map(files * huge, huge, PROT_NONE, ANON, -1, 0);
	for (int file = 0; file < files; file++) {
		int fd = memfd_create("page", MFD_HUGETLB);

		for (int i = 0; i < 2; i++)
			ASSERT_NE(MAP_FAILED, mmap(maps[i] + file * huge, huge, RW,
						   MAP_SHARED | MAP_FIXED, fd, 0));
	}
	check_shared(_metadata, maps[0], maps[1], files * huge, ACCESS_RW);
}

TEST_F(kind, system_v)
{
	int id = shmget(IPC_PRIVATE, DEFAULT_MIN, 0600);
	void *first = shmat(id, NULL, 0), *second = shmat(id, NULL, 0);

	ASSERT_EQ(0, shmctl(id, IPC_RMID, NULL));
	check_shared(_metadata, first, second, DEFAULT_MIN, ACCESS_RW);
}

TEST_F(kind, shared_anonymous)
{
	void *buf = vm_map(DEFAULT_MIN, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	check_shared(_metadata, buf, buf, DEFAULT_MIN, ACCESS_RW);
}

/* ramfs stands for any file system that may need to see each write fault. */
static int ramfs_file(size_t size)
{
	int fd, ret = vm_mount("ramfs", "/dev/shm", NULL);

	if (ret)
		return ret;
	fd = open("/dev/shm/pool", O_CREAT | O_RDWR, 0600);
	return fd < 0 || ftruncate(fd, size) ? -errno : fd;
}

TEST_F(kind, file_that_is_only_read)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	NEEDS_READ_ONLY_PINS();
	/* This program has too few pages if they are large. */
	if (lseek(fd, 0, SEEK_END) < SIZE) {
		fd = ramfs_file(SIZE);
		ASSERT_LE(0, fd);
		mem_fill(map_anew(fd, SIZE, RW), SIZE, 1);
	}
	ASSERT_EQ(0, set_min(SIZE));
	check_shared(_metadata, map_anew(fd, SIZE, PROT_READ), map_anew(fd, SIZE, PROT_READ), SIZE,
		     ACCESS_READ);
}

TEST_F(kind, other_file_that_is_written_is_not_shared)
{
	int fd = ramfs_file(DEFAULT_MIN);
	long pages = 0;

	ASSERT_LE(0, fd);
	for (int i = 0; i < 2; i++) {
		/* Since Linux 6.5 it cannot be pinned at all. */
		if (reg(map_anew(fd, DEFAULT_MIN, RW), DEFAULT_MIN, ACCESS_RW))
			pages += DEFAULT_MIN / PAGE;
		else
			EXPECT_EQ(EFAULT, errno);
		EXPECT_TRUE(counts_are(pages, pages));
	}
}

/* On each of two adapters */
static void check_private(struct __test_metadata *_metadata, struct dev *second, void *buf,
			  size_t size)
{
	const long pages = size / PAGE, count = 4;
	struct ibv_mr *mrs[count];
	struct port ports[2] = { port };
	long taken;

	ASSERT_NE(NULL, buf);
	if (dev_get(second, device->iwarp ? "rxe" : "siw") || probe_pins(second))
		ASSERT_EQ(0, dev_put(second) ?: dev_create(second, "rxe"));
	ASSERT_EQ(0, port_open(&ports[1], second));
	rebase();

	for (int i = 0; i < count; i++) {
		taken = usage_pins_taken();
		mrs[i] = ibv_reg_mr(ports[i % 2].pd, buf, size, ACCESS_RW);
		ASSERT_NE(NULL, mrs[i]);
		EXPECT_TRUE(counts_are((i + 1) * pages, pages));
		EXPECT_EQ(pages, charged_pages());
	}
	EXPECT_GT(pages / 8, usage_pins_taken() - taken);
	for (int i = 0; i < count; i++) {
		EXPECT_TRUE(port_reaches(&ports[i % 2], mrs[i], true));
		ASSERT_EQ(0, ibv_dereg_mr(mrs[i]));
	}
	EXPECT_TRUE(counts_are(0, 0));
}

TEST_F(kind, private_anonymous)
{
	check_private(_metadata, &self->second, vm_map(DEFAULT_MIN, PAGE, RW, ANON, -1, 0),
		      DEFAULT_MIN);
}

TEST_F(kind, private_huge_pages)
{
	size_t huge = add_huge_pages(&self->state, 1);

	if (!huge)
		SKIP(return, "needs huge pages");
	check_private(_metadata, &self->second, vm_map(huge, huge, RW, ANON | MAP_HUGETLB, -1, 0),
		      huge);
}

/* With 64 KiB pages, this one page is eight pieces. */
TEST_F(kind, private_collapsed_page)
{
	size_t huge = thp_pmd_size();
	char *buf;

	if (!huge)
		SKIP(return, "needs transparent huge pages");
	buf = vm_map(huge, huge, RW, ANON, -1, 0);
	ASSERT_NE(NULL, buf);
	*buf = 1;
	if (madvise(buf, huge, MADV_COLLAPSE))
		SKIP(return, "cannot make a page of %zu bytes: %s", huge, strerror(errno));
	check_private(_metadata, &self->second, buf, huge);
}

FIXTURE(pins) {
	struct usage start;
	struct pins_state state;
	char *buf;
	int fd;
};

IB_VARIANTS(pins);

FIXTURE_SETUP(pins)
{
	PINS_SETUP();
	self->buf = mem_map(SIZE, 0, &self->fd);
	ASSERT_NE(NULL, self->buf);
}

FIXTURE_TEARDOWN_PARENT(pins)
{
	PINS_TEARDOWN();
}

TEST_F(pins, users_that_start_together_pin_once)
{
	const size_t size = 8 * MB, offset = PIECE_MAX - size / 2;
	const long pages = size / PAGE, count = 4;
	char *buf = mem_map(offset + size, 0, NULL);
	struct member members[count];

	for (int i = 0; i < count; i++)
		ASSERT_EQ(0, member_start(&members[i], pages));
	for (int i = 0; i < count; i++)
		ASSERT_EQ(0, member_begin_reg(&members[i], buf + offset, size, ACCESS_RW));
	for (int i = 0; i < count; i++)
		ASSERT_EQ(0, member_wait(&members[i]));
	EXPECT_TRUE(counts_are(count * pages, pages));

	for (int i = 0; i < count; i++) {
		EXPECT_EQ(0, member_call(&members[i], MEMBER_CHECK));
		EXPECT_EQ(pages, members[i].charged);
		ASSERT_EQ(0, member_kill(&members[i]));
		EXPECT_TRUE(counts_are((count - 1 - i) * pages, i < count - 1 ? pages : 0));
	}
}

/* Neighbours have a page in common, and the middle is left to the whole. */
static void check_slices_then_whole(struct __test_metadata *_metadata, char *buf)
{
	const size_t slice = 3 * PAGE + PAGE / 2;
	struct ibv_mr *whole;

	ASSERT_NE(NULL, reg_checked(buf, slice));
	ASSERT_NE(NULL, reg_checked(buf + slice, slice));
	ASSERT_NE(NULL, reg_checked(buf + SIZE - slice, slice));
	ASSERT_NE(NULL, reg_checked(buf + SIZE - 2 * slice, slice));
	EXPECT_TRUE(counts_are(16, 14));
	whole = reg_checked(buf, SIZE);
	ASSERT_NE(NULL, whole);
	EXPECT_TRUE(counts_are(16 + PAGES, PAGES));
	EXPECT_EQ(PAGES, charged_pages());
	ASSERT_EQ(0, ibv_dereg_mr(whole));
	EXPECT_TRUE(counts_are(16, 14));
	EXPECT_EQ(14, charged_pages());
}

TEST_F(pins, slices_then_whole_pin_once)
{
	check_slices_then_whole(_metadata, self->buf);
	rebase();
	check_slices_then_whole(_metadata, vm_map(SIZE, PIECE_MAX, RW, ANON, -1, 0));
}

TEST_F(pins, slice_keeps_no_page_of_the_whole)
{
	struct ibv_mr *whole = reg_checked(self->buf, SIZE), *slices[3];

	ASSERT_NE(NULL, whole);
	for (int i = 0; i < 3; i++) {
		slices[i] = reg_checked(self->buf + i * 7 * PAGE, 2 * PAGE);
		ASSERT_NE(NULL, slices[i]);
	}
	ASSERT_EQ(0, ibv_dereg_mr(whole));
	EXPECT_TRUE(counts_are(6, 6));
	EXPECT_EQ(6, charged_pages());
	for (int i = 0; i < 3; i++)
		EXPECT_TRUE(port_reaches(&port, slices[i], true));
}

TEST_F(pins, slice_shares_the_pieces_that_it_covers)
{
	char *cut = (char *)mem_map(PIECE_MAX + SIZE, 0, NULL) + PIECE_MAX;

	ASSERT_NE(NULL, reg_checked(cut - SIZE, 2 * SIZE));
	ASSERT_NE(NULL, reg_checked(cut, SIZE));
	EXPECT_TRUE(counts_are(3 * PAGES, 2 * PAGES));
}

TEST_F(pins, mapping_in_many_parts_is_shared)
{
	for (int i = 0; i < PAGES; i += 2)
		ASSERT_EQ(0, madvise(self->buf + i * PAGE, PAGE, MADV_DONTDUMP));
	ASSERT_EQ(0, set_min(SIZE));
	ASSERT_NE(NULL, reg_checked(self->buf, SIZE));
	ASSERT_NE(NULL, reg_checked(self->buf, SIZE));
	EXPECT_TRUE(counts_are(2 * PAGES, PAGES));
}

/* Each third goes on from the last in its file or in its offset, but not in both. */
TEST_F(pins, range_of_several_files_shares_with_each)
{
	char *buf = vm_map(3 * SIZE, PAGE, RW, MAP_SHARED, self->fd, 0);
	char *other;
	int fd;

	other = mem_map(2 * SIZE, 0, &fd);
	ASSERT_NE(MAP_FAILED, mmap(buf + SIZE, SIZE, RW, MAP_SHARED | MAP_FIXED, fd, SIZE));
	ASSERT_NE(MAP_FAILED, mmap(buf + 2 * SIZE, SIZE, RW, MAP_SHARED | MAP_FIXED, fd, 0));
	ASSERT_NE(NULL, reg_checked(buf, 3 * SIZE));
	ASSERT_NE(NULL, reg_checked(self->buf, SIZE));
	ASSERT_NE(NULL, reg_checked(other, 2 * SIZE));
	EXPECT_TRUE(counts_are(6 * PAGES, 3 * PAGES));
}

TEST_F(pins, many_small_files_are_pinned_plainly)
{
	for (int i = 0; i < PAGES; i++)
		ASSERT_NE(MAP_FAILED, mmap(self->buf + i * PAGE, PAGE, RW,
					   MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	ASSERT_EQ(0, set_min(SIZE));
	ASSERT_NE(NULL, reg_checked(self->buf, SIZE));
	ASSERT_NE(NULL, reg_checked(self->buf, SIZE));
	EXPECT_TRUE(counts_are(2 * PAGES, 2 * PAGES));
}

/* Whoever can read a file must not choose how many pieces another has to keep. */
TEST_F(pins, tiny_pieces_are_reused_only_so_far)
{
	const long pages = 4 * PAGES;
	char *buf = mem_map(pages * PAGE, 0, NULL);

	for (int i = 0; i < pages; i++)
		ASSERT_NE(NULL, reg(buf + i * PAGE, PAGE, ACCESS_READ));
	ASSERT_EQ(0, set_min(pages * PAGE));
	rebase();
	ASSERT_NE(NULL, reg_checked(buf, pages * PAGE));
	EXPECT_LT(pages / 2, pinned_pages());

	rebase();
	ASSERT_NE(NULL, reg_checked(buf, pages * PAGE));
	EXPECT_TRUE(counts_are(pages, 0));
}

TEST_F(pins, joiner_needs_an_allowance_of_its_own)
{
	struct member poor;

	ASSERT_EQ(0, member_start(&poor, PAGES - 1));
	ASSERT_NE(NULL, reg_checked(self->buf, SIZE / 2));
	ASSERT_NE(NULL, reg_checked(self->buf, SIZE));
	EXPECT_EQ(-ENOMEM, member_reg(&poor, self->buf, SIZE, ACCESS_RW));
	EXPECT_EQ(0, poor.charged);
	EXPECT_TRUE(counts_are(PAGES + PAGES / 2, PAGES));
}

TEST_F(pins, privilege_lifts_the_limit)
{
	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ PAGE, PAGE }));
	ASSERT_EQ(0, reg_until_trusted(self->buf, SIZE, ACCESS_RW));
	EXPECT_TRUE(counts_are(2 * PAGES, PAGES));
}

/* Each MR has tables of its own in the kernel. */
TEST_F(pins, memlock_limit_bounds_the_registrations)
{
	struct ibv_mr *last = NULL;
	struct member user;
	int count, ret = 0;

	ASSERT_EQ(0, member_start(&user, 2 * PAGES));
	for (count = 0; count <= 2 * USES_PER_CHARGE; count++) {
		ret = member_begin_reg(&user, self->buf, SIZE, ACCESS_RW) ?: member_wait(&user);
		if (ret)
			break;
		ASSERT_EQ((count / USES_PER_CHARGE + 1) * PAGES, user.charged);
		if (count == USES_PER_CHARGE) {
			ASSERT_EQ(0, member_call(&user, MEMBER_DEREG));
			ASSERT_EQ(PAGES, user.charged);
			ASSERT_EQ(0, member_reg(&user, self->buf, SIZE, ACCESS_RW));
		}
		last = user.mr;
	}
	EXPECT_EQ(-ENOMEM, ret);
	EXPECT_EQ(2 * USES_PER_CHARGE, count);
	EXPECT_TRUE(counts_are(count * PAGES, PAGES));

	user.mr = last;
	ASSERT_EQ(0, member_call(&user, MEMBER_DEREG));
	EXPECT_EQ(0, member_reg(&user, self->buf, SIZE, ACCESS_RW));
}

/* None of these changes a pinned page, though each tells the MMU notifiers. */
TEST_F(pins, harmless_events_cost_no_second_charge)
{
	char *buf = vm_map(SIZE, PIECE_MAX, RW, ANON, -1, 0), *page = buf + 3 * PAGE;
	struct proc child;
	long taken;

	ASSERT_EQ(0, reg_until_trusted(buf, SIZE, ACCESS_RW));
	for (int event = 0; event < 5; event++) {
		if (event == 0)
			ASSERT_EQ(0, proc_serve(&child) ?: proc_wait(&child));
		if (event == 1)
			ASSERT_EQ(0, mprotect(page, PAGE, PROT_READ) ?: mprotect(page, PAGE, RW));
		if (event == 2)
			ASSERT_EQ(0, mlock(page, PAGE) ?: munlock(page, PAGE));
		if (event == 3)
			vm_migrate(buf, SIZE);
		if (event == 4)
			ASSERT_EQ(0, madvise(buf, SIZE, MADV_FREE));

		ASSERT_NE(NULL, reg_checked(buf, SIZE));
		taken = usage_pins_taken();
		ASSERT_NE(NULL, reg_checked(buf, SIZE));
		EXPECT_GT(PAGES, usage_pins_taken() - taken)
			TH_LOG("event %d left the pages suspect", event);
		EXPECT_TRUE(counts_are((4 + 2 * event) * PAGES, PAGES));
		EXPECT_EQ(PAGES, charged_pages());
	}
}

TEST_F(pins, changed_memory_is_shared_again)
{
	void *bufs[] = { self->buf, vm_map(SIZE, PIECE_MAX, RW, ANON, -1, 0) };

	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, reg_until_trusted(bufs[i], SIZE, ACCESS_RW));
		ASSERT_EQ(0, madvise(bufs[i], SIZE, i ? MADV_DONTNEED : MADV_REMOVE));
		rebase();
		for (int count = 1; count <= 3; count++) {
			ASSERT_NE(NULL, reg_checked(bufs[i], SIZE));
			EXPECT_TRUE(counts_are(count * PAGES, PAGES));
		}
	}
}

/* Pinning replaces the zero page at each address, which is no reason for doubt. */
TEST_F(pins, own_faults_leave_private_memory_trusted)
{
	char *first = vm_map(SIZE, PIECE_MAX, RW, ANON, -1, 0);
	char *buf = vm_map(SIZE, PIECE_MAX, RW, ANON, -1, 0);
	long taken;

	ASSERT_EQ(0, reg_until_trusted(first, SIZE, ACCESS_RW));
	ASSERT_EQ(0, madvise(buf, SIZE, MADV_POPULATE_READ));
	ASSERT_NE(NULL, reg_checked(buf, SIZE));
	ASSERT_EQ(0, mprotect(buf, SIZE, PROT_READ) ?: mprotect(buf, SIZE, RW));
	taken = usage_pins_taken();
	ASSERT_NE(NULL, reg_checked(buf, SIZE));
	EXPECT_GT(PAGES, usage_pins_taken() - taken);
}

/* Nothing watches a small first registration. */
TEST_F(pins, unwatched_memory_is_not_trusted)
{
	char *buf = vm_map(SIZE, PIECE_MAX, RW, ANON, -1, 0);

	ASSERT_NE(NULL, reg_checked(buf, SIZE));
	ASSERT_EQ(0, madvise(buf, PAGE, MADV_DONTNEED));
	EXPECT_NE(NULL, reg_checked(buf, SIZE));
}

/* Soft-dirty bits, for one, depend on that. */
TEST_F(pins, first_writer_of_private_memory_pins_it_for_writing)
{
	char *buf = vm_map(SIZE, PIECE_MAX, RW, ANON, -1, 0);
	long taken;

	NEEDS_READ_ONLY_PINS();
	ASSERT_EQ(0, reg_until_trusted(buf, SIZE, ACCESS_READ));
	taken = usage_pins_taken();
	ASSERT_NE(NULL, reg_checked(buf, SIZE));
	EXPECT_LE(PAGES, usage_pins_taken() - taken);
	EXPECT_TRUE(counts_are(3 * PAGES, PAGES));
}

static void ignore(int signal)
{
}

/* A signal fails the insertion of an mm's first notifier, which takes long with many VMAs. */
TEST_F(pins, signals_neither_fail_nor_unshare)
{
	const int vmas = 6000;
	char *buf = vm_map(SIZE, PIECE_MAX, RW, ANON, -1, 0);
	char *many = vm_map(vmas * PAGE, PAGE, RW, ANON, -1, 0);
	struct itimerval often = { { 0, 1000 }, { 0, 1000 } };
	struct ibv_mr *mr = NULL;
	long taken;

	for (int i = 0; i < vmas; i += 2)
		ASSERT_EQ(0, mprotect(many + i * PAGE, PAGE, PROT_READ));
	ASSERT_NE(SIG_ERR, signal(SIGALRM, ignore));
	ASSERT_EQ(0, setitimer(ITIMER_REAL, &often, NULL));
	for (int i = 0; i < 8; i++) {
		mr = reg(buf, SIZE, ACCESS_RW);
		ASSERT_NE(NULL, mr);
	}
	ASSERT_EQ(0, setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
	EXPECT_TRUE(counts_are(8 * PAGES, PAGES));
	EXPECT_TRUE(port_reaches(&port, mr, true));

	ASSERT_NE(NULL, reg(buf, SIZE, ACCESS_RW));
	taken = usage_pins_taken();
	ASSERT_NE(NULL, reg(buf, SIZE, ACCESS_RW));
	EXPECT_GT(PAGES, usage_pins_taken() - taken);
	ASSERT_EQ(0, madvise(buf, PAGE, MADV_DONTNEED));
	EXPECT_NE(NULL, reg_checked(buf, SIZE));
}

TEST_F(pins, minimum_may_change_at_any_time)
{
	const size_t mins[] = { SIZE, SIZE, SIZE + 1, 0, SIZE };
	const long copies[] = { 1, 1, 2, 3, 3 }, count = ARRAY_SIZE(mins);
	struct ibv_mr *mrs[count];

	for (int i = 0; i < count; i++) {
		ASSERT_EQ(0, set_min(mins[i]));
		mrs[i] = reg_checked(self->buf, SIZE);
		ASSERT_NE(NULL, mrs[i]);
		EXPECT_TRUE(counts_are((i + 1) * PAGES, copies[i] * PAGES));
		EXPECT_EQ(copies[i] * PAGES, charged_pages());
	}
	ASSERT_EQ(0, set_min(0));
	for (int i = 0; i < count; i++)
		ASSERT_EQ(0, ibv_dereg_mr(mrs[i]));
	EXPECT_TRUE(counts_are(0, 0));
	EXPECT_EQ(0, charged_pages());
}

TEST_F(pins, minimum_is_a_size)
{
	const char *const good[] = { "2097152\n", "2M", "2m\n", "2MiB", "2048K" };
	const char *const bad[] = { "\n", "-1", "M", "2X", "2 M", "1.5G", "off" };

	for (int i = 0; i < ARRAY_SIZE(good); i++) {
		ASSERT_EQ(0, set_min(0));
		EXPECT_EQ(0, file_printf(SHARED_PIN_MIN, "%s", good[i]));
		EXPECT_EQ(2 * MB / PAGE, counter(SHARED_PIN_MIN));
	}
	for (int i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_EQ(-EINVAL, file_printf(SHARED_PIN_MIN, "%s", bad[i]));
		EXPECT_EQ(2 * MB / PAGE, counter(SHARED_PIN_MIN));
	}
}

TEST_F(pins, anybody_may_read_the_counts)
{
	ASSERT_EQ(0, reg_until_trusted(self->buf + 1, SIZE - 2, ACCESS_RW));
	ASSERT_EQ(0, drop_privileges(meter.uid, 0));
	EXPECT_EQ(2 * PAGES, registered_pages());
	EXPECT_EQ(PAGES, pinned_pages());
	EXPECT_EQ(1, counter(SHARED_PIN_MIN));
	EXPECT_EQ(-EACCES, file_printf(SHARED_PIN_MIN, "0"));
}

PINS_MAIN
