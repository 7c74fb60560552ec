// SPDX-License-Identifier: GPL-2.0
/*
 * Finding pages pinned already is no right to them. Each test pins some memory,
 * changes what a second registration is due, and sees that it gets just that.
 */
#include <sys/stat.h>

#include "pins_member.h"

#define PAGES 16L
#define SIZE (PAGES * PAGE)
/* Not the last page, which the kernel always pins again */
#define INSIDE (5 * PAGE)

/* @pinned and @joiner map @fd, and @private is anonymous. @joiner has yet to be touched. */
FIXTURE(due) {
	struct usage start;
	struct pins_state state;
	int fd;
	char *pinned, *joiner, *private;
};

ONE_VARIANT(due, rxe);

FIXTURE_SETUP(due)
{
	PINS_SETUP();
	self->pinned = mem_map(SIZE, 0, &self->fd);
	self->joiner = vm_map(SIZE, PIECE_MAX, RW, MAP_SHARED, self->fd, 0);
	self->private = vm_map(SIZE, PIECE_MAX, RW, ANON, -1, 0);
	ASSERT_NE(NULL, reg_checked(self->pinned, SIZE));
	ASSERT_EQ(0, reg_until_trusted(self->private, SIZE, ACCESS_RW));
	mem_fill(self->private, SIZE, 1);
	rebase();
}

FIXTURE_TEARDOWN_PARENT(due)
{
	PINS_TEARDOWN();
}

/* 0 if the key has the caller's pages, or the error */
static int try_reg(void *addr, size_t size, int access)
{
	struct ibv_mr *mr = reg(addr, size, access);
	bool right;

	if (!mr)
		return -errno;
	right = port_reaches(&port, mr, access == ACCESS_RW);
	return -ibv_dereg_mr(mr) ?: right ? 0 : -EBADMSG;
}

/* The same, if it is what a kernel that shares nothing gives, and leaves nothing behind */
static int outcome(void *addr, size_t size, int access)
{
	int shared, plain;

	rebase();
	shared = try_reg(addr, size, access);
	plain = set_min(0) ?: try_reg(addr, size, access);
	if (!set_min(PAGE) && counts_are(0, 0) && !charged_pages() && shared == plain)
		return plain;
	fprintf(stderr, "# %d with shared pins, and %d without\n", shared, plain);
	return -EPROTO;
}

/* Whether a joiner's failure has left the piece to others */
static bool still_shared(void *pinned)
{
	rebase();
	return reg_checked(pinned, SIZE) && counts_are(PAGES, 0);
}

TEST_F(due, protection_applies)
{
	void *bufs[] = { self->joiner, self->private };
	const size_t sizes[] = { PAGE, SIZE };

	for (int i = 0; i < 4; i++) {
		char *buf = bufs[i / 2];

		ASSERT_EQ(0, mprotect(buf, sizes[i % 2], PROT_READ));
		EXPECT_EQ(-EFAULT, outcome(buf, SIZE, ACCESS_RW));
		EXPECT_EQ(buf == self->joiner && readers_pin_for_writing() ? -EFAULT : 0,
			  outcome(buf, SIZE, ACCESS_READ));
		ASSERT_EQ(0, mprotect(buf, sizes[i % 2], PROT_NONE));
		EXPECT_EQ(-EFAULT, outcome(buf, SIZE, ACCESS_RW));
		ASSERT_EQ(0, mprotect(buf, SIZE, RW));

		ASSERT_EQ(0, mprotect(buf + INSIDE, PAGE, PROT_READ));
		EXPECT_EQ(-EFAULT, outcome(buf, SIZE, ACCESS_RW));
		ASSERT_EQ(0, mprotect(buf, SIZE, RW));
		EXPECT_TRUE(still_shared(buf));
	}
}

TEST_F(due, protection_applies_to_each_mapping_of_a_range)
{
	char *buf = vm_map(2 * SIZE, PAGE, PROT_READ, MAP_SHARED, self->fd, 0);

	ASSERT_NE(MAP_FAILED, mmap(buf + SIZE, SIZE, RW, MAP_SHARED | MAP_FIXED, self->fd, 0));
	EXPECT_EQ(-EFAULT, outcome(buf, 2 * SIZE, ACCESS_RW));
	EXPECT_EQ(readers_pin_for_writing() ? -EFAULT : 0, outcome(buf, 2 * SIZE, ACCESS_READ));
}

/* The kernel pins write-only memory for reading only where a page table has it already. */
TEST_F(due, write_only_mapping_can_be_read_once_registered)
{
	ASSERT_EQ(0, mprotect(self->joiner, SIZE, PROT_WRITE));
	ASSERT_NE(NULL, reg(self->joiner, SIZE, ACCESS_RW));
	EXPECT_TRUE(counts_are(PAGES, 0));
	EXPECT_EQ(0, outcome(self->joiner, SIZE, ACCESS_READ));
}

TEST_F(due, reader_of_a_file_cannot_write)
{
	char *buf = vm_map(SIZE, PAGE, PROT_READ, MAP_SHARED, vm_reopen(self->fd, O_RDONLY), 0);

	EXPECT_EQ(-EFAULT, outcome(buf, SIZE, ACCESS_RW));
	if (readers_pin_for_writing()) {
		EXPECT_EQ(-EFAULT, outcome(buf, SIZE, ACCESS_READ));
		return;
	}
	EXPECT_EQ(0, outcome(buf, SIZE, ACCESS_READ));
	ASSERT_NE(NULL, reg(buf, SIZE, ACCESS_READ));
	EXPECT_TRUE(counts_are(PAGES, 0));
}

TEST_F(due, hole_in_the_mapping_fails)
{
	ASSERT_EQ(0, munmap(self->joiner + INSIDE, PAGE));
	EXPECT_EQ(-EFAULT, outcome(self->joiner, SIZE, ACCESS_RW));
	ASSERT_EQ(0, munmap(self->private + INSIDE, PAGE));
	EXPECT_EQ(-EFAULT, outcome(self->private, SIZE, ACCESS_RW));
}

TEST_F(due, new_page_of_a_file_is_used)
{
	ASSERT_EQ(0, vm_punch(self->fd, INSIDE, PAGE));
	EXPECT_EQ(0, outcome(self->joiner, SIZE, ACCESS_RW));
}

/* No page table has the old page, so no notifier hears of its going. */
TEST_F(due, page_that_was_replaced_unmapped_is_not_used)
{
	ASSERT_EQ(0, reg_until_trusted(self->pinned, SIZE, ACCESS_RW));
	ASSERT_EQ(0, madvise(self->pinned, SIZE, MADV_PAGEOUT));
	ASSERT_EQ(0, reg_until_trusted(self->pinned, SIZE, ACCESS_RW));
	ASSERT_EQ(0, madvise(self->pinned, SIZE, MADV_PAGEOUT));
	ASSERT_EQ(0, vm_punch(self->fd, INSIDE, PAGE));
	EXPECT_EQ(0, outcome(self->pinned, SIZE, ACCESS_RW));
}

TEST_F(due, new_private_page_is_used)
{
	char *page = self->private + INSIDE, *other = vm_map(PAGE, PAGE, RW, ANON, -1, 0);

	ASSERT_EQ(0, madvise(page, PAGE, MADV_DONTNEED));
	EXPECT_EQ(0, outcome(self->private, SIZE, ACCESS_RW));

	ASSERT_EQ(0, reg_until_trusted(self->private, SIZE, ACCESS_RW));
	ASSERT_EQ(0, reg_until_trusted(self->private, SIZE, ACCESS_RW));
	ASSERT_EQ(page, mmap(page, PAGE, RW, ANON | MAP_FIXED, -1, 0));
	EXPECT_EQ(0, outcome(self->private, SIZE, ACCESS_RW));

	ASSERT_EQ(0, reg_until_trusted(self->private, SIZE, ACCESS_RW));
	ASSERT_EQ(page, mremap(other, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page));
	EXPECT_EQ(0, outcome(self->private, SIZE, ACCESS_RW));
}

TEST_F(due, private_mapping_of_a_file_gets_copies)
{
	char *buf = vm_map(SIZE, PAGE, RW, MAP_PRIVATE, self->fd, 0);

	ASSERT_EQ(0, reg_until_trusted(buf, SIZE, ACCESS_READ));
	EXPECT_EQ(0, outcome(buf, SIZE, ACCESS_RW));
	EXPECT_NE(0, memcmp(buf, self->pinned, PAGE));
}

TEST_F(due, child_gets_its_own_private_pages)
{
	struct member child;

	ASSERT_EQ(0, member_start(&child, PAGES));
	EXPECT_EQ(0, member_reg(&child, self->private, SIZE, ACCESS_RW));
	EXPECT_TRUE(counts_are(PAGES, PAGES));
	EXPECT_EQ(0, outcome(self->private, SIZE, ACCESS_RW));
}

TEST_F(due, offsets_of_a_file_are_told_apart)
{
	ASSERT_NE(MAP_FAILED, mmap(self->joiner + INSIDE, PAGE, RW, MAP_SHARED | MAP_FIXED,
				   self->fd, INSIDE + PAGE));
	EXPECT_EQ(0, outcome(self->joiner, SIZE, ACCESS_READ));
}

/* A pinned huge page cannot be split, so it stays in the file beyond the end. */
TEST_F(due, end_of_file_applies)
{
	/* A mapping with room for all of the page would show all of it. */
	size_t huge = thp_file_page_size(), most = huge - PAGE;
	int fd = thp_file(huge, 0);
	char *joiner;

	if (fd == -EOPNOTSUPP)
		SKIP(return, "needs transparent huge pages");
	ASSERT_LE(0, fd);
	ASSERT_NE(NULL, reg_checked(vm_map(most, PAGE, RW, MAP_SHARED, fd, 0), most));

	/* The second half is intact, and must not vouch for the first. */
	joiner = vm_map(most + SIZE, PAGE, RW, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, mmap(joiner + most, SIZE, RW, MAP_SHARED | MAP_FIXED, self->fd, 0));
	ASSERT_EQ(0, ftruncate(fd, huge / 2));
	EXPECT_EQ(-EFAULT, outcome(joiner, most + SIZE, ACCESS_RW));
	EXPECT_EQ(-EFAULT, outcome(joiner, most, ACCESS_RW));

	ASSERT_EQ(0, ftruncate(self->fd, SIZE - PAGE));
	EXPECT_EQ(-EFAULT, outcome(self->joiner, SIZE, ACCESS_RW));
}

TEST_F(due, userfaultfd_sees_its_faults)
{
	int uffd = vm_uffd_open();

	if (uffd < 0)
		SKIP(return, "needs userfaultfd");
	/* Only pages before the last would fault. */
	self->joiner[SIZE - 1] = 1;
	ASSERT_EQ(0, madvise(self->joiner + INSIDE, PAGE, MADV_DONTNEED));
	ASSERT_EQ(0, vm_uffd_register(uffd, self->joiner, SIZE, UFFDIO_REGISTER_MODE_MINOR));
	EXPECT_EQ(-EFAULT, outcome(self->joiner, SIZE, ACCESS_RW));
	EXPECT_TRUE(still_shared(self->pinned));
}

TEST_F(due, poison_marker_of_the_joiner_applies)
{
	int uffd = vm_uffd_open();

	if (vm_uffd_poison(uffd, self->joiner + INSIDE, PAGE))
		SKIP(return, "needs UFFDIO_POISON");
	EXPECT_EQ(-EFAULT, outcome(self->joiner, SIZE, ACCESS_RW));
	EXPECT_TRUE(still_shared(self->pinned));

	ASSERT_EQ(0, vm_uffd_poison(uffd, self->private + INSIDE, PAGE));
	EXPECT_EQ(-EFAULT, outcome(self->private, SIZE, ACCESS_RW));
}

/* No page table of any level has both sides of this address, and the lower side has none. */
TEST_F(due, poison_marker_beyond_an_empty_table_applies)
{
	char *joiner = (char *)(1UL << (sizeof(long) == 8 ? 46 : 30)) - PAGE;

	if (mmap(joiner, SIZE, RW, MAP_SHARED | MAP_FIXED_NOREPLACE, self->fd, 0) != joiner)
		SKIP(return, "needs a larger address space");
	if (vm_uffd_poison(vm_uffd_open(), joiner + INSIDE, PAGE))
		SKIP(return, "needs UFFDIO_POISON");
	EXPECT_EQ(-EFAULT, outcome(joiner, SIZE, ACCESS_RW));
}

TEST_F(due, poison_marker_of_a_huge_page_applies)
{
	size_t huge = add_huge_pages(&self->state, 2);
	char *buf, *joiner;
	int fd;

	if (!huge)
		SKIP(return, "needs huge pages");
	buf = mem_map(2 * huge, MFD_HUGETLB, &fd);
	ASSERT_NE(NULL, reg_checked(buf, 2 * huge));
	joiner = vm_map(2 * huge, huge, RW, MAP_SHARED, fd, 0);
	/* Poisoning only a part would split the VMA for good. */
	if (vm_uffd_poison(vm_uffd_open(), joiner, 2 * huge))
		SKIP(return, "needs UFFDIO_POISON");
	ASSERT_EQ(0, madvise(joiner + huge, huge, MADV_DONTNEED));
	EXPECT_EQ(-EFAULT, outcome(joiner, 2 * huge, ACCESS_RW));
}

TEST_F(due, guard_marker_of_the_joiner_applies)
{
	if (madvise(self->joiner + INSIDE, PAGE, MADV_GUARD_INSTALL))
		SKIP(return, "needs guard regions");
	EXPECT_EQ(-EFAULT, outcome(self->joiner, SIZE, ACCESS_RW));
	EXPECT_TRUE(still_shared(self->pinned));
	ASSERT_EQ(0, madvise(self->joiner, SIZE, MADV_GUARD_REMOVE));
	EXPECT_TRUE(still_shared(self->joiner));

	ASSERT_EQ(0, madvise(self->private + INSIDE, PAGE, MADV_GUARD_INSTALL));
	EXPECT_EQ(-EFAULT, outcome(self->private, SIZE, ACCESS_RW));
}

static void ignore(int signal)
{
}

/* The page is lost until the machine boots again. As it is pinned, this may report failure. */
static int poison(void *page)
{
	struct sigaction once = { .sa_handler = ignore, .sa_flags = SA_RESETHAND };

	return sigaction(SIGBUS, &once, NULL) || madvise(page, PAGE, MADV_HWPOISON) ? -errno : 0;
}

TEST_F(due, poisoned_page_is_refused)
{
	if (poison(self->pinned + INSIDE) == -EINVAL)
		SKIP(return, "needs CONFIG_MEMORY_FAILURE");
	EXPECT_EQ(-EFAULT, outcome(self->joiner, SIZE, ACCESS_RW));

	poison(self->private + INSIDE);
	EXPECT_EQ(-EFAULT, outcome(self->private, SIZE, ACCESS_RW));
}

/* Reclaim drops a clean page, and with it what an adapter wrote. */
static void check_dirtied(struct __test_metadata *_metadata, char *buf)
{
	struct ibv_mr *reader = reg(buf, SIZE, ACCESS_READ), *writer = reg(buf, SIZE, ACCESS_RW);
	uint64_t *at[PAGES];

	ASSERT_NE(NULL, reader);
	ASSERT_NE(NULL, writer);
	for (int i = 0; i < PAGES; i++) {
		at[i] = (uint64_t *)(buf + i * PAGE);
		port.words[i] = i + 1;
	}
	ASSERT_EQ(0, port_move(&port, IBV_WR_RDMA_WRITE, writer->rkey, at, PAGES));
	ASSERT_EQ(0, ibv_dereg_mr(writer));
	ASSERT_EQ(0, ibv_dereg_mr(reader));

	ASSERT_EQ(0, madvise(buf, SIZE, MADV_PAGEOUT));
	for (int i = 0; i < PAGES; i++)
		ASSERT_EQ(i + 1, *at[i]);
}

TEST_F(due, what_a_joiner_wrote_survives_reclaim)
{
	char *buf = vm_map(SIZE, PIECE_MAX, RW, ANON, -1, 0);

	check_dirtied(_metadata, mem_map(SIZE, 0, NULL));

	memset(buf, 0xff, SIZE);
	ASSERT_EQ(0, madvise(buf, SIZE, MADV_FREE));
	check_dirtied(_metadata, buf);
}

TEST_F(due, readers_dirty_nothing)
{
	struct ibv_mr *first, *second;
	struct stat st;
	char *buf;
	int fd;

	NEEDS_READ_ONLY_PINS();
	buf = mem_map(SIZE, 0, &fd);
	first = reg(buf, SIZE, ACCESS_READ);
	second = reg(buf, SIZE, ACCESS_READ);
	ASSERT_TRUE(first && second);
	ASSERT_EQ(0, ibv_dereg_mr(first) ?: ibv_dereg_mr(second));
	ASSERT_EQ(0, madvise(buf, SIZE, MADV_PAGEOUT));
	ASSERT_EQ(0, fstat(fd, &st));
	EXPECT_GT(SIZE, st.st_blocks * 512);
}

PINS_MAIN
