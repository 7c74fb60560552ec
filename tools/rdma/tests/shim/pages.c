// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Memory that looks like the pool's and is not, and the other way round. */
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "lib/util.h"
#include "program.h"

static void system_v_segment(void)
{
	struct stat st;
	int id;

	CHECK(!stat(path, &st) && !file_printf("/proc/sys/kernel/shmmni", "32768"));
	CHECK(!file_printf("/proc/sys/kernel/shm_rmid_forced", "1"));
	/* While none is removed, the ids count up. They go when this process does. */
	do {
		id = shmget(IPC_PRIVATE, SIZE, 0600);
	} while (id >= 0 && (ino_t)id < st.st_ino);
	CHECK((ino_t)id == st.st_ino);
	expect_passed_on(new_pd(device), shmat(id, NULL, 0), SIZE, ACCESS_RW, "not pool memory");
	expect_passed_on(new_pd(device), shmat(id, NULL, 0), SIZE, ACCESS_RW | IBV_ACCESS_MW_BIND,
			 "not pool memory");
}

/* FILE is the segment's id, and the run is strict. */
static void served_segment(void)
{
	char *addr = shmat(atoi(path), NULL, 0);
	struct ibv_pd *pd = new_pd(device);

	strict = true;
	expect_shared(pd, addr, SIZE, ACCESS_RW);
	expect_passed_on(pd, addr, SIZE, ACCESS_RW | IBV_ACCESS_MW_BIND, "access flag");
	CHECK(!madvise(addr, PAGE, MADV_REMOVE));
	expect_passed_on(pd, addr, SIZE, ACCESS_RW, "discarded");
}

/* With the hole filled, nothing about the file shows what happened. */
static void sees_the_new_page(void)
{
	char *addr = map(NULL, SIZE, RW, MAP_SHARED, 0);

	memset(addr, 0x5a, SIZE);
	expect_passed_on(new_pd(device), addr, SIZE, ACCESS_RW, "discarded");
}

static void calls_that_keep_the_pools_pages(void)
{
	char *addr = map(NULL, SIZE + PAGE, RW, MAP_SHARED, 0);
	int fd = open(path, O_RDWR);

	CHECK(!fallocate(fd, 0, 0, SIZE + PAGE) && !madvise(addr, SIZE, MADV_DONTNEED));
	CHECK(!madvise(addr + SIZE, PAGE, MADV_REMOVE) && !ftruncate(fd, SIZE));
	expect_shared(new_pd(device), addr, SIZE, ACCESS_RW);
}

static void only_the_lost_page_is_passed_on(void)
{
	char *addr = map(NULL, SIZE, RW, MAP_SHARED, 0);
	struct ibv_pd *pd = new_pd(device);

	CHECK(!syscall(SYS_madvise, addr + PAGE, PAGE, MADV_REMOVE));
	expect_passed_on(pd, addr + PAGE - 1, 2, ACCESS_RW, "discarded");
	expect_shared(pd, addr, PAGE, ACCESS_RW);
	expect_shared(pd, addr + 2 * PAGE, SIZE - 2 * PAGE, ACCESS_RW);
}

/* In this order: the first needs a pool that has lost no pages. */
const struct tap_case pages_cases[] = {
	TAP_CASE(calls_that_keep_the_pools_pages),
	TAP_CASE(only_the_lost_page_is_passed_on),
	TAP_CASE(sees_the_new_page),
	{}
};

const struct tap_case memfd_cases[] = {
	TAP_CASE(system_v_segment),
	TAP_CASE(served_segment),
	{}
};
