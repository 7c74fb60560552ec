// SPDX-License-Identifier: GPL-2.0
/* A view with an address is made if and only if the caller has its pages there. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "lib/view.h"
#include "share_fixture.h"

#define PAGES 8
#define SIZE (PAGES * PAGE)
#define RW (PROT_READ | PROT_WRITE)

FIXTURE(mapped) {
	struct usage start;
	long huge_pages;
	struct holder owner;
	/* The memfd, and a second mapping of it, which has no page table yet */
	int file;
	char *bytes;
	int fd;
};

ALL_VARIANTS(mapped);

static char *map(void *at, size_t size, int prot, int flags, int file, off_t offset)
{
	return mmap(at, size, prot, flags | (at ? MAP_FIXED : 0), file, offset);
}

FIXTURE_SETUP(mapped)
{
	void *pool;

	TARGET_SETUP();
	pool = mem_map(SIZE, 0, &self->file);
	ASSERT_NE(NULL, pool);
	holder_init(&self->owner, DEV);
	self->fd = holder_share(&self->owner, pool, SIZE, ACCESS_ALL);
	ASSERT_LE(0, self->fd);
	self->bytes = map(NULL, SIZE, RW, MAP_SHARED, self->file, 0);
	ASSERT_NE(MAP_FAILED, self->bytes);
}

FIXTURE_TEARDOWN_PARENT(mapped)
{
	TARGET_TEARDOWN();
	if (self->huge_pages)
		EXPECT_EQ(0, mem_add_huge_pages(-self->huge_pages));
}

/* Makes a view at @address and destroys it. Returns 0 or the errno. */
static int try_at(struct _test_data_mapped *self, uint64_t address, uint64_t offset,
		  uint64_t length, uint32_t access)
{
	struct raw ctx = share_raw(self->owner.context);
	int mr = raw_mapped_view_mr(&ctx, self->fd, self->owner.pd->handle,
				    RANGE(offset, length, access), NULL, &address, NULL);

	return mr < 0 ? -mr : raw_dereg_mr(&ctx, mr, RAW_IOCTL);
}

/* The same with all rights, where @base should be the MR's first byte */
static int try(struct _test_data_mapped *self, const char *base, uint64_t offset, uint64_t length)
{
	return try_at(self, (uintptr_t)base + offset, offset, length, ACCESS_ALL);
}

/* Replaces the parent. */
static int share(struct _test_data_mapped *self, void *bytes, size_t size, unsigned int access)
{
	self->fd = holder_share(&self->owner, bytes, size, access);
	return self->fd < 0 ? self->fd : 0;
}

TEST_F(mapped, peer_reaches_what_the_caller_sees)
{
	uint64_t offset = PAGE + 5, length = 2 * PAGE, address = (uintptr_t)self->bytes + offset;
	struct ib_uverbs_share_mr_info info;
	struct holder *h = &self->owner;
	struct peer peer;

	ASSERT_EQ(0, peer_start(&peer, DEV, length));
	ASSERT_LE(0, raw_mapped_view_mr(RAW(h->context), self->fd, h->pd->handle,
					RANGE(offset, length, ACCESS_RW), NULL, &address, &info));
	EXPECT_EQ(5, info.iova);
	mem_fill(self->bytes, SIZE, 1);
	ASSERT_EQ(0, holder_connect(h, &peer));
	EXPECT_EQ(0, peer_check_read(&peer, info.iova, info.rkey, self->bytes + offset, length));
	EXPECT_EQ(0, peer_check_write(&peer, info.iova, info.rkey, self->bytes + offset, length));
}

TEST_F(mapped, check_pins_nothing_and_fills_no_page_table)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	long pins = usage_pins_taken();
	uint64_t entries[PAGES];

	ASSERT_EQ(0, try(self, self->bytes, 0, SIZE));
	EXPECT_EQ(pins, usage_pins_taken());
	ASSERT_EQ(sizeof(entries), pread(pagemap, entries, sizeof(entries),
					 (uintptr_t)self->bytes / PAGE * sizeof(*entries)));
	for (int i = 0; i < PAGES; i++)
		EXPECT_EQ(0, entries[i] >> 63);
}

TEST_F(mapped, offsets_count_from_an_unaligned_parent_and_grant)
{
	char *first = self->bytes + 2 * PAGE - 3;

	ASSERT_EQ(0, share(self, first, 4 * PAGE, ACCESS_ALL));
	EXPECT_EQ(0, try(self, first, 0, 4 * PAGE));
	EXPECT_EQ(0, try(self, first, 3, 1));
	EXPECT_EQ(ESTALE, try(self, first - PAGE, 3, 1));

	self->fd = share_grant_mr(self->owner.mr, RANGE(PAGE + 4, PAGE, ACCESS_ALL));
	EXPECT_EQ(0, try(self, first + PAGE + 4, 0, PAGE));
	EXPECT_EQ(ESTALE, try(self, first + 4, 0, PAGE));
}

TEST_F(mapped, range_may_span_mappings)
{
	ASSERT_EQ(0, madvise(self->bytes + PAGE, PAGE, MADV_DONTDUMP));
	ASSERT_NE(MAP_FAILED, map(self->bytes + 4 * PAGE, PAGE, RW, MAP_SHARED, self->file,
				  4 * PAGE));
	EXPECT_EQ(0, try(self, self->bytes, 1, SIZE - 2));
}

/* Only the views that touch @page must fail. */
static void check_bad_page(struct __test_metadata *_metadata, struct _test_data_mapped *self,
			   size_t page, int err)
{
	size_t start = page * PAGE, end = start + PAGE;

	EXPECT_EQ(err, try(self, self->bytes, 0, SIZE));
	EXPECT_EQ(err, try(self, self->bytes, 0, start + 1));
	EXPECT_EQ(err, try(self, self->bytes, end - 1, SIZE - end + 1));
	EXPECT_EQ(0, try(self, self->bytes, 0, start));
	EXPECT_EQ(0, try(self, self->bytes, end, SIZE - end));
}

TEST_F(mapped, efault_for_a_gap_or_a_private_page)
{
	char *page = self->bytes + 3 * PAGE;

	ASSERT_EQ(0, munmap(page, PAGE));
	check_bad_page(_metadata, self, 3, EFAULT);
	ASSERT_EQ(page, map(page, PAGE, RW, MAP_PRIVATE, self->file, 3 * PAGE));
	check_bad_page(_metadata, self, 3, EFAULT);
	ASSERT_EQ(page, map(page, PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	check_bad_page(_metadata, self, 3, EFAULT);
}

TEST_F(mapped, efault_for_an_address_that_no_process_has)
{
	EXPECT_EQ(EFAULT, try_at(self, 0, 0, SIZE, 0));
	EXPECT_EQ(EFAULT, try_at(self, -(uint64_t)PAGE, 0, SIZE, 0));
	EXPECT_EQ(EFAULT, try_at(self, (uintptr_t)self->bytes | 1ULL << 54, 0, SIZE, 0));
}

TEST_F(mapped, mapping_needs_the_views_rights)
{
	uintptr_t address = (uintptr_t)self->bytes;

	ASSERT_EQ(0, mprotect(self->bytes + PAGE, PAGE, PROT_READ));
	check_bad_page(_metadata, self, 1, EFAULT);
	EXPECT_EQ(EFAULT, try_at(self, address, 0, SIZE, IBV_ACCESS_LOCAL_WRITE));
	EXPECT_EQ(0, try_at(self, address, 0, SIZE, ACCESS_READ));
	ASSERT_EQ(0, mprotect(self->bytes + PAGE, PAGE, PROT_NONE));
	EXPECT_EQ(EFAULT, try_at(self, address, 0, SIZE, 0));
}

TEST_F(mapped, file_may_be_open_read_only)
{
	char path[32], *bytes;

	sprintf(path, "/proc/self/fd/%d", self->file);
	bytes = map(NULL, SIZE, PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0);
	ASSERT_NE(MAP_FAILED, bytes);
	EXPECT_EQ(0, try_at(self, (uintptr_t)bytes, 0, SIZE, ACCESS_READ));
	EXPECT_EQ(EFAULT, try(self, bytes, 0, SIZE));
}

TEST_F(mapped, einval_for_another_offset_in_the_page)
{
	EXPECT_EQ(EINVAL, try(self, self->bytes + 1, 0, 1));
	EXPECT_EQ(EINVAL, try(self, self->bytes - 1, 1, 1));
}

TEST_F(mapped, estale_for_another_offset_or_file)
{
	char *page = self->bytes + 2 * PAGE;
	int other;

	EXPECT_EQ(ESTALE, try(self, self->bytes + PAGE, 0, PAGE));
	ASSERT_EQ(page, map(page, PAGE, RW, MAP_SHARED, self->file, 0));
	check_bad_page(_metadata, self, 2, ESTALE);
	ASSERT_NE(NULL, mem_map(SIZE, 0, &other));
	ASSERT_EQ(page, map(page, PAGE, RW, MAP_SHARED, other, 2 * PAGE));
	check_bad_page(_metadata, self, 2, ESTALE);
}

TEST_F(mapped, estale_for_a_hole_even_once_it_is_filled)
{
	ASSERT_EQ(0, fallocate(self->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 5 * PAGE,
			       PAGE));
	check_bad_page(_metadata, self, 5, ESTALE);
	self->bytes[5 * PAGE] = 1;
	check_bad_page(_metadata, self, 5, ESTALE);
}

TEST_F(mapped, estale_after_the_file_is_written_anew)
{
	ASSERT_EQ(0, ftruncate(self->file, 0));
	ASSERT_EQ(0, ftruncate(self->file, SIZE));
	mem_fill(self->bytes, SIZE, 1);
	EXPECT_EQ(ESTALE, try(self, self->bytes, 0, 1));
}

TEST_F(mapped, estale_if_the_parent_is_a_private_copy)
{
	char *copy = map(NULL, SIZE, RW, MAP_PRIVATE, self->file, 0);

	ASSERT_EQ(0, share(self, copy, SIZE, ACCESS_ALL));
	EXPECT_EQ(ESTALE, try(self, self->bytes, 0, SIZE));
	EXPECT_EQ(EFAULT, try(self, copy, 0, SIZE));
}

TEST_F(mapped, shared_anonymous_memory_is_told_apart)
{
	char *one = map(NULL, SIZE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	char *other = map(NULL, SIZE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	ASSERT_EQ(0, share(self, one, SIZE, ACCESS_ALL));
	EXPECT_EQ(0, try(self, mremap(one, 0, SIZE, MREMAP_MAYMOVE), 0, SIZE));
	EXPECT_EQ(ESTALE, try(self, other, 0, SIZE));
}

TEST_F(mapped, system_v_segments_are_told_apart)
{
	char *segments[2][2];

	for (int i = 0; i < 2; i++) {
		int id = shmget(IPC_PRIVATE, SIZE, 0600);

		segments[i][0] = shmat(id, NULL, 0);
		segments[i][1] = shmat(id, NULL, 0);
		ASSERT_EQ(0, shmctl(id, IPC_RMID, NULL));
	}
	EXPECT_EQ(ESTALE, try(self, segments[0][0], 0, SIZE));
	ASSERT_EQ(0, share(self, segments[0][0], SIZE, ACCESS_ALL));
	EXPECT_EQ(0, try(self, segments[0][1], 0, SIZE));
	EXPECT_EQ(ESTALE, try(self, segments[1][1], 0, SIZE));
}

TEST_F(mapped, huge_pages_are_checked_in_part_and_whole)
{
	size_t huge = mem_huge_page_size();
	char *pool, *bytes;
	int file;

	ASSERT_EQ(0, mem_add_huge_pages(4));
	self->huge_pages = 4;
	pool = mem_map(3 * huge, MFD_HUGETLB, &file);
	ASSERT_NE(NULL, pool);
	ASSERT_EQ(0, share(self, pool + PAGE, 3 * huge - 2 * PAGE, ACCESS_ALL));
	bytes = map(NULL, 3 * huge, RW, MAP_SHARED, file, 0) + PAGE;

	EXPECT_EQ(0, try(self, bytes, 0, 3 * huge - 2 * PAGE));
	EXPECT_EQ(0, try(self, bytes, huge + 3, 7));
	EXPECT_EQ(ESTALE, try(self, bytes + PAGE, huge + 3, 7));
	EXPECT_EQ(ESTALE, try(self, bytes + huge, 0, PAGE));

	ASSERT_EQ(0, fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, huge, huge));
	EXPECT_EQ(0, try(self, bytes, 0, huge - PAGE));
	EXPECT_EQ(ESTALE, try(self, bytes, 0, huge - PAGE + 1));
	EXPECT_EQ(0, try(self, bytes, 2 * huge - PAGE, huge - PAGE));
}

/* This is long enough for the walk to yield, and for its list to be chained. */
TEST_F(mapped, last_page_of_a_large_mr_is_checked)
{
	size_t size = 5000 * PAGE;
	char *pool;
	int file;

	pool = mem_map(size, 0, &file);
	ASSERT_NE(NULL, pool);
	for (size_t i = 0; i < size; i += 2 * PAGE)
		pool[i] = 1;
	ASSERT_EQ(0, share(self, pool, size, ACCESS_ALL));
	EXPECT_EQ(0, try(self, pool, 0, size));
	EXPECT_EQ(0, try(self, pool, size - 1, 1));
	ASSERT_EQ(0, ftruncate(file, size - PAGE));
	EXPECT_EQ(ESTALE, try(self, pool, 0, size));
}

SHARE_MAIN_FOR(IB_UVERBS_SHARE_CAP_VIEW)
