// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What --auto pins, how often, and for how long. Nothing else may pin meanwhile. */
#include <sys/shm.h>
#include <sys/stat.h>
#include <rdma-share/verbs.h>

#include "crew.h"
#include "lib/mem.h"
#include "lib/usage.h"
#include "lib/util.h"

#define CREW	3
#define PAGES	((long)(SIZE / PAGE))

static void pinned_once(char *addr, size_t length, unsigned int access)
{
	struct task tasks[CREW];

	CHECK(addr && addr != MAP_FAILED);
	wait_for_no_pins();
	for (int i = 0; i < CREW; i++)
		tasks[i] = (struct task){ .addr = addr, .length = length, .access = access };
	crew_register(tasks, CREW);
	CHECK(usage_pins() == (long)(length / PAGE) && !strstr(said(), "passed on"));

	/* Whichever was first, the last needs none of the others. */
	crew_kill(tasks, CREW - 1);
	crew_check(tasks + CREW - 1, 1);
	crew_kill(tasks + CREW - 1, 1);
	CHECK(wait_for_no_pins() < 1000);
}

static void memfd(void)
{
	pinned_once(new_memory(SIZE), SIZE, ACCESS_RW);
}

static void unlinked_tmpfs_file(void)
{
	int fd = open("/dev/shm", O_RDWR | O_TMPFILE, 0600);

	CHECK(!ftruncate(fd, SIZE));
	pinned_once(mmap(NULL, SIZE, RW, MAP_SHARED, fd, 0), SIZE, ACCESS_RW);
}

static void huge_pages(void)
{
	size_t size = mem_huge_page_size();
	char *addr;

	CHECK(!mem_add_huge_pages(1));
	addr = mem_map(size, MFD_HUGETLB, NULL);
	CHECK(!mem_add_huge_pages(-1));
	pinned_once(addr, size, ACCESS_RW);
}

static void system_v(void)
{
	int id = shmget(IPC_PRIVATE, SIZE, 0600);
	char *addr = shmat(id, NULL, 0);

	CHECK(!shmctl(id, IPC_RMID, NULL));
	pinned_once(addr, SIZE, ACCESS_RW);
}

static void shared_anonymous(void)
{
	pinned_once(mmap(NULL, SIZE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0), SIZE, ACCESS_RW);
}

static void read_only_file(void)
{
	pinned_once(mmap(NULL, SIZE, PROT_READ, MAP_SHARED, open("/bin/bash", O_RDONLY), 0), SIZE,
		    ACCESS_READ);
}

/* The memory is untouched and its mapping split, and only the first has memlock. */
static void chunks_are_each_pinned_once(void)
{
	char *addr = mem_map(SIZE, 0, NULL);
	struct task first = { .addr = addr, .length = SIZE, .chunk = SIZE / 4,
			      .access = ACCESS_RW };
	struct task tasks[] = { first, first, first };

	tasks[2].no_memlock = true;
	CHECK(!madvise(addr + SIZE / 8, SIZE / 2, MADV_DONTDUMP));
	wait_for_no_pins();
	crew_register(tasks, 1);
	crew_register(tasks + 1, 2);
	CHECK(usage_pins() == PAGES);
	crew_check(tasks, 2);
}

static void part_does_not_keep_the_whole(void)
{
	char *addr = new_memory(SIZE);
	struct task part = { .addr = addr + PAGE + 1, .length = PAGE - 2, .access = ACCESS_RW };
	struct ibv_mr *whole;

	wait_for_no_pins();
	whole = ibv_reg_mr(new_pd(device), addr, SIZE, ACCESS_RW);
	crew_register(&part, 1);
	CHECK(whole && !ibv_dereg_mr(whole) && usage_pins() == 1);
	crew_check(&part, 1);
}

/* fdinfo shows a view's parent. */
static void parent_has_no_other_byte_or_right(void)
{
	struct ibv_pd *writer = new_pd(device), *reader = new_pd(device);
	char *addr = new_memory(SIZE), name[64], info[4096];

	CHECK(ibv_reg_mr(writer, addr + 1, 100, ACCESS_RW));
	CHECK(ibv_reg_mr(reader, addr + 1, 100, ACCESS_READ));
	sprintf(name, "/proc/self/fdinfo/%d", writer->context->cmd_fd);
	CHECK(!file_read(name, info, sizeof(info)) && strstr(info, " length=100 access=0x7 "));
	sprintf(name, "/proc/self/fdinfo/%d", reader->context->cmd_fd);
	CHECK(!file_read(name, info, sizeof(info)) && strstr(info, " length=100 access=0x4 "));
}

static void pinned_once_per_device(void)
{
	char *addr = new_memory(SIZE);
	struct task tasks[4];

	wait_for_no_pins();
	for (int i = 0; i < 4; i++)
		tasks[i] = (struct task){ .addr = addr, .length = SIZE, .access = ACCESS_RW,
					  .on = i % 2 ? other_device : device };
	crew_register(tasks, 4);
	CHECK(usage_pins() == 2 * PAGES);
	crew_check(tasks, 4);
}

static void sparse_mapping_stays_sparse(void)
{
	struct stat st;
	int fd;
	char *addr = mem_map(512 * PAGE, 0, &fd);

	wait_for_no_pins();
	CHECK(ibv_reg_mr(new_pd(device), addr + 9 * PAGE, PAGE, ACCESS_RW));
	CHECK(strstr(said(), ": shared ") && usage_pins() == 1);
	CHECK(!fstat(fd, &st) && st.st_blocks * 512 == PAGE);
}

static void mapping_that_is_longer_than_its_file(void)
{
	int fd;
	char *addr = mem_map(SIZE, 0, &fd);

	CHECK(!ftruncate(fd, SIZE / 2));
	pinned_once(addr, SIZE / 2, ACCESS_RW);
}

static void allowance_for_the_request_is_enough(void)
{
	struct ibv_pd *pd = new_pd(device);
	char *addr = new_memory(SIZE);

	wait_for_no_pins();
	CHECK(!drop_privileges(4101, 4 * PAGE));
	CHECK(ibv_reg_mr(pd, addr, 4 * PAGE, ACCESS_RW) && strstr(said(), ": shared "));
	CHECK_ERRNO(ibv_reg_mr(pd, addr, 5 * PAGE, ACCESS_RW), ENOMEM);
	CHECK(strstr(said(), "ulimit -l"));
}

static void deregistering_returns_the_allowance(void)
{
	struct ibv_pd *pd = new_pd(device);
	char *own = aligned_alloc(PAGE, SIZE);

	wait_for_no_pins();
	CHECK(!drop_privileges(4101, SIZE));
	CHECK(!ibv_dereg_mr(ibv_reg_mr(pd, new_memory(SIZE), SIZE, ACCESS_RW)));
	CHECK(!usage_vm_pin(getpid()));
	CHECK(ibv_reg_mr(pd, own, SIZE, ACCESS_RW));
}

static void replaced_page_is_registered_again(void)
{
	struct task first = { .addr = new_memory(SIZE), .length = SIZE, .access = ACCESS_RW };
	struct task later[2] = { first, first };

	wait_for_no_pins();
	crew_register(&first, 1);
	CHECK(!madvise(first.addr + PAGE, PAGE, MADV_REMOVE));
	memset(first.addr, 0x5a, SIZE);
	crew_register(later, 2);
	CHECK(usage_pins() == 2 * PAGES);
	crew_check(later, 2);
}

static void last_deregistration_unpins_at_once(void)
{
	struct ibv_pd *pd = new_pd(device);
	char *addr = new_memory(SIZE);

	wait_for_no_pins();
	for (size_t length = PAGE; length <= SIZE; length *= 2) {
		struct ibv_mr *first = ibv_reg_mr(pd, addr, length, ACCESS_RW);
		struct ibv_mr *second = ibv_reg_mr(pd, addr, length, ACCESS_RW);

		CHECK(first && second && !ibv_dereg_mr(first));
		CHECK(usage_pins() == (long)(length / PAGE));
		CHECK(!ibv_dereg_mr(second) && !usage_pins());
	}
}

static void private_memory_is_untouched(void)
{
	struct ibv_pd *pd = new_pd(device);
	int fd;

	wait_for_no_pins();
	CHECK(mem_map(SIZE, 0, &fd));
	expect_passed_on(pd, mmap(NULL, SIZE, RW, MAP_PRIVATE, fd, 0), SIZE, ACCESS_RW, "private");
	expect_passed_on(pd, malloc(SIZE), SIZE, ACCESS_RW, "private");
}

static void program_can_export_its_own_mr(void)
{
	struct ibv_pd *pd = rdma_share_alloc_pd(ibv_open_device(device));
	struct ibv_mr *mr = ibv_reg_mr(pd, new_memory(SIZE), SIZE, ACCESS_RW);

	CHECK(mr && rdma_share_export_mr(mr) >= 0 && strstr(said(), "shares that PD itself"));
	CHECK(ibv_reg_mr(ibv_alloc_pd(pd->context), new_memory(SIZE), SIZE, ACCESS_RW));
	CHECK(strstr(said(), ": shared "));
}

const struct tap_case auto_cases[] = {
	TAP_CASE(memfd),
	TAP_CASE(unlinked_tmpfs_file),
	TAP_CASE(huge_pages),
	TAP_CASE(system_v),
	TAP_CASE(shared_anonymous),
	TAP_CASE(read_only_file),
	TAP_CASE(chunks_are_each_pinned_once),
	TAP_CASE(part_does_not_keep_the_whole),
	TAP_CASE(parent_has_no_other_byte_or_right),
	TAP_CASE(pinned_once_per_device),
	TAP_CASE(sparse_mapping_stays_sparse),
	TAP_CASE(mapping_that_is_longer_than_its_file),
	TAP_CASE(allowance_for_the_request_is_enough),
	TAP_CASE(deregistering_returns_the_allowance),
	TAP_CASE(replaced_page_is_registered_again),
	TAP_CASE(last_deregistration_unpins_at_once),
	TAP_CASE(private_memory_is_untouched),
	TAP_CASE(program_can_export_its_own_mr),
	{}
};
