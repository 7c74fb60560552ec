// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What makes the shim stop sharing, and what must not. */
#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../../shim/shim.h"
#include "program.h"

#define PUNCH	(FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)
#define TRUNC	(O_RDWR | O_TRUNC)

static int open_pool(void)
{
	return open(path, O_RDWR);
}

/* Make the shim forget a discard, which is much quicker than starting a new run. */
static void rearm(void)
{
	struct handover h;

	CHECK(handover_get(&h) && pwrite(h.flag_fd, "", 1, 0) == 1);
}

static void warned(void)
{
	CHECK(strstr(said(), "rdma-share: warning: "));
}

static void still_shared(void)
{
	CHECK(!*said());
	expect_shared(new_pd(device), map(NULL, PAGE, RW, MAP_SHARED, 0), PAGE, ACCESS_RW);
}

static void calls_that_keep_the_pools_pages(void)
{
	char *addr = map(NULL, SIZE + PAGE, RW, MAP_SHARED, 0);
	int fd = open_pool();

	CHECK(!ftruncate(fd, SIZE) && !fallocate(fd, 0, 0, SIZE + PAGE));
	CHECK(!madvise(addr, SIZE, MADV_DONTNEED) && !madvise(addr + SIZE, PAGE, MADV_REMOVE));
	CHECK(!fallocate(fd, PUNCH, SIZE, PAGE) && !ftruncate(fd, SIZE));
	CHECK(fopen(path, "r+") && fopen(path, "a"));
	still_shared();
}

static void discards_that_fail(void)
{
	int fd = open(path, O_RDONLY);

	CHECK(fallocate(fd, PUNCH, 0, PAGE) && errno == EBADF);
	CHECK(ftruncate(fd, 0) && errno == EINVAL);
	CHECK(open(path, TRUNC | O_CREAT | O_EXCL, 0600) < 0 && errno == EEXIST);
	CHECK(madvise(map(NULL, PAGE, RW, MAP_PRIVATE, 0), PAGE, MADV_REMOVE));
	still_shared();
}

static void discards_from_another_file(void)
{
	int fd = open("/dev/shm", O_RDWR | O_TMPFILE, 0640);
	struct stat st;

	CHECK(!fstat(fd, &st) && (st.st_mode & 0700) == 0600);
	CHECK(!ftruncate(fd, PAGE) && !fallocate(fd, PUNCH, 0, PAGE));
	CHECK(!madvise(mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0), PAGE, MADV_REMOVE));
	CHECK(!ftruncate(fd, 0));
	still_shared();
}

static void dlerror_is_kept(void)
{
	CHECK(!dlopen("/nonexistent", RTLD_LAZY));
	CHECK(creat64("/nonexistent/file", 0600) < 0 && errno == ENOENT);
	CHECK(dlerror());
}

/* With the hole filled, nothing about the file shows what happened. */
static void sees_the_new_page(void)
{
	char *addr = map(NULL, SIZE, RW, MAP_SHARED, 0);

	memset(addr, 0x5a, SIZE);
	expect_passed_on(new_pd(device), addr, SIZE, ACCESS_RW, "discarded");
}

static void punch(void)
{
	CHECK(!fallocate(open_pool(), PUNCH, PAGE, PAGE));
}

static void hole_punched_twice_warns_once(void)
{
	still_shared();
	punch();
	warned();
	punch();
	CHECK(!*said());
	sees_the_new_page();
}

static void hole_punched_by_a_child(void)
{
	rearm();
	CHECK(tap_passes(punch));
	warned();
	sees_the_new_page();
}

static void hole_punched_by_a_system_call(void)
{
	char *addr = map(NULL, SIZE, RW, MAP_SHARED, 0);

	rearm();
	CHECK(!syscall(SYS_madvise, addr + PAGE, PAGE, MADV_REMOVE) && !*said());
	CHECK(ibv_reg_mr(new_pd(device), addr, PAGE, ACCESS_RW));
	warned();
	sees_the_new_page();
}

/* Each call leaves the file as long as it was, for the next. */
#define CALL(name, success)			\
	static void name##_warns(void)		\
	{					\
		rearm();			\
		CHECK(success);			\
		warned();			\
		CHECK(!truncate(path, SIZE));	\
	}

/* shm_open() reaches only the top of /dev/shm. */
static int shm_open_pool(int flags)
{
	int fd;

	CHECK(!link(path, "/dev/shm/shim-test"));
	fd = shm_open("/shim-test", flags, 0);
	CHECK(!shm_unlink("/shim-test"));
	return fd;
}

CALL(madvise, !madvise(map(NULL, PAGE, RW, MAP_SHARED, SIZE - PAGE), PAGE, MADV_REMOVE))
CALL(fallocate, !fallocate(open_pool(), PUNCH, 0, PAGE))
CALL(fallocate64, !fallocate64(open_pool(), PUNCH, SIZE - PAGE, SIZE))
CALL(truncate, !truncate(path, SIZE - PAGE))
CALL(truncate64, !truncate64(path, 0))
CALL(ftruncate, !ftruncate(open_pool(), 0))
CALL(ftruncate64, !ftruncate64(open_pool(), PAGE))
CALL(open, open(path, TRUNC) >= 0)
CALL(open64, open64(path, TRUNC | O_CREAT, 0600) >= 0)
CALL(openat, openat(AT_FDCWD, path, TRUNC) >= 0)
CALL(openat64, openat64(AT_FDCWD, path, TRUNC) >= 0)
CALL(open_2, __open_2(path, TRUNC) >= 0)
CALL(open64_2, __open64_2(path, TRUNC) >= 0)
CALL(openat_2, __openat_2(AT_FDCWD, path, TRUNC) >= 0)
CALL(openat64_2, __openat64_2(AT_FDCWD, path, TRUNC) >= 0)
CALL(creat, creat(path, 0600) >= 0)
CALL(creat64, creat64(path, 0600) >= 0)
CALL(shm_open, shm_open_pool(TRUNC) >= 0)
CALL(fopen, fopen(path, "w"))
CALL(fopen64, fopen64(path, "w+"))
CALL(freopen, freopen(path, "w", stdin))
CALL(freopen64, freopen64(path, "w", stdin))

/* In this order: the first ones need a pool that has lost no pages. */
const struct tap_case discard_cases[] = {
	TAP_CASE(calls_that_keep_the_pools_pages),
	TAP_CASE(discards_that_fail),
	TAP_CASE(discards_from_another_file),
	TAP_CASE(dlerror_is_kept),
	TAP_CASE(hole_punched_twice_warns_once),
	TAP_CASE(sees_the_new_page),
	TAP_CASE(hole_punched_by_a_child),
	TAP_CASE(hole_punched_by_a_system_call),
	TAP_CASE(madvise_warns),
	TAP_CASE(fallocate_warns),	TAP_CASE(fallocate64_warns),
	TAP_CASE(truncate_warns),	TAP_CASE(truncate64_warns),
	TAP_CASE(ftruncate_warns),	TAP_CASE(ftruncate64_warns),
	TAP_CASE(open_warns),		TAP_CASE(open64_warns),
	TAP_CASE(openat_warns),		TAP_CASE(openat64_warns),
	TAP_CASE(open_2_warns),		TAP_CASE(open64_2_warns),
	TAP_CASE(openat_2_warns),	TAP_CASE(openat64_2_warns),
	TAP_CASE(creat_warns),		TAP_CASE(creat64_warns),
	TAP_CASE(shm_open_warns),
	TAP_CASE(fopen_warns),		TAP_CASE(fopen64_warns),
	TAP_CASE(freopen_warns),	TAP_CASE(freopen64_warns),
	{}
};
