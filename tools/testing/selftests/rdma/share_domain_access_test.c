// SPDX-License-Identifier: GPL-2.0
/* Joining pins nothing, but is refused wherever pinning would be. */
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "lib/thp.h"
#include "share_domain.h"

/* Older headers lack these. */
#define GUARD_INSTALL 102
#define POISON_FEATURE 0x4000
struct poison {
	struct uffdio_range range;
	__u64 mode;
	__s64 updated;
};

#define POISON_IOCTL _IOWR(UFFDIO, 8, struct poison)

/* A page in the middle, as pinning one at either end would not show it */
#define BAD (5 * PAGE)

/* An ordinary PD refuses it too, and it leaves nothing. */
static void expect_refused(struct __test_metadata *_metadata, struct _test_data_reuse *self,
			   const struct dev *dev, void *bytes, size_t size, unsigned int access)
{
	int plain = try(ibv_alloc_pd(self->joiner->context), bytes, size, access);
	struct usage before;

	EXPECT_GT(0, plain);
	ASSERT_EQ(0, usage_read(&before, &meter, dev));
	EXPECT_EQ(plain, try(self->joiner, bytes, size, access));
	EXPECT_TRUE(usage_is(dev, &before));
}

#define EXPECT_REFUSED(...) expect_refused(_metadata, self, DEV, __VA_ARGS__)
#define MAKE(access) ASSERT_EQ(REUSE(FIRST), keep(self->maker, self->first, SIZE, access))
/* One member's bad mapping spoils nothing for the others. */
#define EXPECT_STILL_JOINED(access) \
	EXPECT_EQ(REUSE(JOINED), try(self->joiner, self->first, SIZE, access))

TEST_F(reuse, writer_needs_every_page_writable)
{
	MAKE(ACCESS_RW);
	MAKE(IBV_ACCESS_LOCAL_WRITE);
	MAKE(ACCESS_READ);
	ASSERT_EQ(0, mprotect(self->second + BAD, PAGE, PROT_READ));
	EXPECT_REFUSED(self->second, SIZE, ACCESS_RW);
	EXPECT_REFUSED(self->second, SIZE, IBV_ACCESS_LOCAL_WRITE);
	EXPECT_EQ(REUSE(JOINED), try(self->joiner, self->second, SIZE, ACCESS_READ));
	EXPECT_STILL_JOINED(ACCESS_RW);
}

TEST_F(reuse, writer_needs_the_file_open_for_writing)
{
	char path[32], *bytes;

	MAKE(ACCESS_RW);
	sprintf(path, "/proc/self/fd/%d", self->file);
	bytes = map(NULL, SIZE, PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0);
	ASSERT_NE(MAP_FAILED, bytes);
	EXPECT_REFUSED(bytes, SIZE, ACCESS_RW);
}

TEST_F(reuse, writer_is_refused_after_the_file_is_sealed_against_new_ones)
{
	int file = memfd_create("pool", MFD_ALLOW_SEALING);

	ASSERT_EQ(0, ftruncate(file, SIZE));
	self->first = map(NULL, SIZE, RW, MAP_SHARED, file, 0);
	MAKE(ACCESS_RW);
	ASSERT_EQ(0, fcntl(file, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
	self->second = map(NULL, SIZE, PROT_READ, MAP_SHARED, file, 0);
	EXPECT_REFUSED(self->second, SIZE, ACCESS_RW);
	EXPECT_STILL_JOINED(ACCESS_RW);
}

TEST_F(reuse, reader_needs_every_page_readable_and_mapped)
{
	MAKE(ACCESS_READ);
	ASSERT_EQ(0, mprotect(self->second + BAD, PAGE, PROT_NONE));
	EXPECT_REFUSED(self->second, SIZE, ACCESS_READ);
	ASSERT_EQ(0, munmap(self->second + BAD, PAGE));
	EXPECT_REFUSED(self->second, SIZE, ACCESS_READ);
	EXPECT_STILL_JOINED(ACCESS_READ);
}

TEST_F(reuse, nothing_past_the_end_of_the_file_is_joined)
{
	MAKE(ACCESS_RW);
	ASSERT_EQ(0, ftruncate(self->file, SIZE - PAGE + 1));
	EXPECT_EQ(REUSE(JOINED), try(self->joiner, self->second, SIZE, ACCESS_RW));
	ASSERT_EQ(0, ftruncate(self->file, SIZE - PAGE));
	EXPECT_REFUSED(self->second, SIZE, ACCESS_RW);
}

/* A pinned huge page cannot be split, so all of it stays in the shortened file. */
TEST_F(reuse, nor_is_the_rest_of_a_huge_page_that_the_end_is_in)
{
	size_t huge = thp_file_page_size();
	int file = thp_file(huge, 0);

	if (file == -EOPNOTSUPP)
		SKIP(return, "needs transparent huge pages");
	ASSERT_LE(0, file);
	self->first = map(NULL, huge, RW, MAP_SHARED, file, 0);
	/* A mapping with room for all of it would show all of it. */
	self->second = map(NULL, SIZE, RW, MAP_SHARED, file, 0);
	MAKE(ACCESS_RW);

	ASSERT_EQ(0, ftruncate(file, SIZE - PAGE));
	EXPECT_REFUSED(self->second, SIZE, ACCESS_RW);
}

static void carry_on(int signal)
{
}

TEST_F(reuse, poisoned_page_is_not_joined)
{
	ASSERT_NE(SIG_ERR, signal(SIGBUS, carry_on));
	MAKE(ACCESS_RW);
	/* A pinned page is marked, although that is reported as a failure. */
	if (madvise(self->first + BAD, PAGE, MADV_HWPOISON) && errno == EINVAL)
		SKIP(return, "needs CONFIG_MEMORY_FAILURE");
	EXPECT_REFUSED(self->second, SIZE, ACCESS_RW);
}

TEST_F(reuse, guard_region_is_not_joined)
{
	MAKE(ACCESS_RW);
	if (madvise(self->second + BAD, PAGE, GUARD_INSTALL))
		SKIP(return, "this kernel has no guard regions in shared mappings");
	EXPECT_REFUSED(self->second, SIZE, ACCESS_RW);
	EXPECT_STILL_JOINED(ACCESS_RW);
}

TEST_F(reuse, page_that_userfaultfd_poisoned_is_not_joined)
{
	struct uffdio_api api = { .api = UFFD_API, .features = POISON_FEATURE };
	struct uffdio_register watch = {
		.range = { (uintptr_t)self->second, SIZE },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	struct poison poison = { .range = { (uintptr_t)self->second + BAD, PAGE } };
	int uffd = syscall(SYS_userfaultfd, 0);

	if (uffd < 0)
		SKIP(return, "needs CONFIG_USERFAULTFD");
	MAKE(ACCESS_RW);
	ASSERT_EQ(0, ioctl(uffd, UFFDIO_API, &api));
	ASSERT_EQ(0, ioctl(uffd, UFFDIO_REGISTER, &watch));
	EXPECT_EQ(REUSE(MEMORY), try(self->joiner, self->second, SIZE, ACCESS_RW));

	ASSERT_EQ(0, madvise(self->second, SIZE, MADV_DONTNEED));
	ASSERT_EQ(0, ioctl(uffd, POISON_IOCTL, &poison));
	/* The mark outlasts this, and the VMA then looks like any other. */
	ASSERT_EQ(0, ioctl(uffd, UFFDIO_UNREGISTER, &watch.range));
	EXPECT_REFUSED(self->second, SIZE, ACCESS_RW);
	EXPECT_STILL_JOINED(ACCESS_RW);
}

TEST_F(reuse, protection_key_is_obeyed)
{
	int key = pkey_alloc(0, PKEY_DISABLE_WRITE);

	if (key < 0)
		SKIP(return, "needs protection keys");
	MAKE(ACCESS_RW);
	MAKE(ACCESS_READ);
	ASSERT_EQ(0, pkey_mprotect(self->second + BAD, PAGE, RW, key));
	EXPECT_REFUSED(self->second, SIZE, ACCESS_RW);
	EXPECT_EQ(REUSE(JOINED), try(self->joiner, self->second, SIZE, ACCESS_READ));
	ASSERT_EQ(0, pkey_set(key, PKEY_DISABLE_ACCESS));
	EXPECT_REFUSED(self->second, SIZE, ACCESS_READ);
	ASSERT_EQ(0, pkey_set(key, 0));
	EXPECT_EQ(REUSE(JOINED), try(self->joiner, self->second, SIZE, ACCESS_RW));
}

TEST_F(reuse, refused_maker_leaves_nothing_to_join)
{
	ASSERT_EQ(0, ftruncate(self->file, SIZE - PAGE));
	EXPECT_REFUSED(self->second, SIZE, ACCESS_RW);
	ASSERT_EQ(0, ftruncate(self->file, SIZE));
	MAKE(ACCESS_RW);
}

SHARE_MAIN_WITH_PINS(IB_UVERBS_SHARE_CAP_DOMAIN)
