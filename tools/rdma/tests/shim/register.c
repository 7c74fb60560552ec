// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Which registrations the shim shares, and which it passes on. */
#include <dlfcn.h>
#include <pthread.h>

#include "lib/raw.h"
#include "lib/usage.h"
#include "lib/util.h"
#include "program.h"

#define IOVA	0x4400000000ULL
#define THREADS	4
#define ROUNDS	10

/* The ABI of IBVERBS_1.0, as far as registering uses it. */
struct pd_1_0 {
	void *context;
	uint32_t handle;
	struct ibv_pd *real;
};

struct mr_1_0 {
	void *context;
	struct pd_1_0 *pd;
	uint32_t handle;
	uint32_t lkey;
	uint32_t rkey;
	struct ibv_mr *real;
};

static char *map_pool(void)
{
	return map(NULL, SIZE, RW, MAP_SHARED, 0);
}

static void whole_pool(void)
{
	expect_shared(new_pd(device), map_pool(), SIZE, ACCESS_RW);
}

static void registers(void)
{
	CHECK(ibv_reg_mr(new_pd(device), map_pool(), SIZE, ACCESS_RW));
}

static void odd_range_of_a_moved_mapping(void)
{
	char *to = map(NULL, 8 * PAGE, PROT_NONE, MAP_PRIVATE, 0);
	char *from = map(NULL, 8 * PAGE, RW, MAP_SHARED, 5 * PAGE);

	CHECK(mremap(from, 8 * PAGE, 8 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
	expect_shared(new_pd(device), to + PAGE + 123, 2 * PAGE + 7,
		      ACCESS_RW | IBV_ACCESS_RELAXED_ORDERING);
}

static void reading_a_read_only_mapping(void)
{
	expect_shared(new_pd(device), map(NULL, PAGE, PROT_READ, MAP_SHARED, PAGE), PAGE,
		      ACCESS_READ);
}

static void check_view(struct ibv_mr *mr, void *addr, uint64_t iova)
{
	const char *text = said();

	CHECK(mr && mr->addr == addr && !usage_vm_pin(getpid()));
	CHECK(strstr(text, A_VIEW) && strchr(text, '\n') == strrchr(text, '\n'));
	check_bytes(mr, iova, ACCESS_RW);
}

static void entry_point_1_0(void)
{
	struct mr_1_0 *(*reg)(struct pd_1_0 *pd, void *addr, size_t length, int access);
	struct pd_1_0 pd = { .real = new_pd(device) };
	char *addr = map_pool();
	struct mr_1_0 *mr;

	reg = dlvsym(RTLD_DEFAULT, "ibv_reg_mr", "IBVERBS_1.0");
	mr = reg(&pd, addr, PAGE, ACCESS_RW);
	CHECK(mr && mr->pd == &pd && mr->rkey == mr->real->rkey);
	check_view(mr->real, addr, (uintptr_t)addr);
}

static void entry_point_1_1(void)
{
	char *addr = map_pool();

	check_view((ibv_reg_mr)(new_pd(device), addr, PAGE, ACCESS_RW), addr, (uintptr_t)addr);
}

static void entry_point_1_7(void)
{
	char *addr = map_pool() + 9;

	check_view((ibv_reg_mr_iova)(new_pd(device), addr, PAGE, IOVA + 9, ACCESS_RW), addr,
		   IOVA + 9);
}

static void entry_point_1_8(void)
{
	char *addr = map_pool() + PAGE;

	check_view(ibv_reg_mr_iova2(new_pd(device), addr, PAGE, 0, ACCESS_RW), addr, 0);
}

/* As NCCL finds it */
static void entry_point_by_dlvsym(void)
{
	void *verbs = dlopen("libibverbs.so.1", RTLD_NOW);
	typeof(ibv_reg_mr_iova2) *reg = dlvsym(verbs, "ibv_reg_mr_iova2", "IBVERBS_1.8");
	char *addr = map_pool();

	check_view(reg(new_pd(device), addr, PAGE, IOVA, ACCESS_RW), addr, IOVA);
}

/* The ioctl of ibv_reg_mr_ex(), which Debian 12's libibverbs lacks */
static void registration_method(void)
{
	struct dev dev;
	struct raw ctx;
	int pd, mr;

	CHECK(!dev_find(&dev, ibv_get_device_name(device)));
	CHECK(!raw_open(&ctx, device->dev_name, dev.driver_id));
	pd = raw_alloc_pd(&ctx);
	mr = raw_reg_mr_by_ioctl(&ctx, pd, map_pool() + 5, PAGE, IOVA + 5, ACCESS_RW);
	CHECK(mr >= 0 && strstr(said(), A_VIEW) && !usage_vm_pin(getpid()));
	CHECK(!raw_dereg_mr(&ctx, mr, RAW_IOCTL));
}

static void range_spans_a_split_mapping(void)
{
	char *addr = map_pool();

	CHECK(!madvise(addr + PAGE, PAGE, MADV_DONTDUMP));
	expect_shared(new_pd(device), addr + 1, 4 * PAGE, ACCESS_RW);
	CHECK(!mprotect(addr + 3 * PAGE, PAGE, PROT_READ));
	expect_shared(new_pd(device), addr + 1, 4 * PAGE, ACCESS_READ);
}

static void relaxed_ordering_is_as_asked(void)
{
	struct ibv_pd *pd = new_pd(device);
	char name[64], info[4096];

	sprintf(name, "/proc/self/fdinfo/%d", pd->context->cmd_fd);
	CHECK(ibv_reg_mr(pd, map_pool(), PAGE, ACCESS_RW));
	CHECK(!file_read(name, info, sizeof(info)) && strstr(info, "view-access=0x7 "));
	CHECK(ibv_reg_mr(pd, map_pool(), PAGE, ACCESS_RW | IBV_ACCESS_RELAXED_ORDERING));
	CHECK(!file_read(name, info, sizeof(info)) && strstr(info, "view-access=0x100007 "));
}

static void reregistering_leaves_a_view_valid(void)
{
	struct ibv_mr *mr = ibv_reg_mr(new_pd(device), map_pool(), PAGE, ACCESS_RW);

	CHECK(mr && ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ACCESS_READ) ==
	      IBV_REREG_MR_ERR_INPUT);
	check_bytes(mr, (uintptr_t)mr->addr, ACCESS_RW);
}

/* Whether or not the driver can, this gets as far as asking it. */
static void other_memory_is_reregistered(void)
{
	char own[64];
	struct ibv_mr *mr = ibv_reg_mr(new_pd(device), own, sizeof(own), ACCESS_RW);
	int ret = ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ACCESS_READ);

	CHECK(!ret || errno == EOPNOTSUPP);
}

static void other_memory_is_untouched(void)
{
	int fd = memfd_create("other", 0);
	struct ibv_pd *pd = new_pd(device);
	char *addr;

	/* Being strict is about pool memory only. */
	strict = false;
	CHECK(!ftruncate(fd, PAGE));
	addr = mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0);
	expect_passed_on(pd, addr, PAGE, ACCESS_RW, "not pool memory");
	CHECK(!munmap(addr, PAGE));
	expect_passed_on(pd, addr, PAGE, ACCESS_RW, "not pool memory");
}

struct worker {
	pthread_t thread;
	struct ibv_pd *pd;
	off_t offset;
	struct ibv_mr *last;
};

static void *work(void *arg)
{
	struct worker *w = arg;
	char own[64];

	for (int i = 0; i < ROUNDS; i++) {
		char *addr = map(NULL, PAGE, RW, MAP_SHARED, w->offset);
		struct ibv_mr *mr = (ibv_reg_mr)(w->pd, own, sizeof(own), ACCESS_RW);
		void *old = w->last ? w->last->addr : NULL;

		CHECK(mr && !ibv_dereg_mr(mr));
		CHECK(!old || (!ibv_dereg_mr(w->last) && !munmap(old, PAGE)));
		w->last = (ibv_reg_mr)(w->pd, addr, PAGE, ACCESS_RW);
		CHECK(w->last);
	}
	return NULL;
}

static int count(const char *text, const char *word)
{
	int n = 0;

	for (; (text = strstr(text, word)); text++)
		n++;
	return n;
}

static void threads(void)
{
	struct ibv_pd *pd = new_pd(device);
	struct worker workers[THREADS];
	const char *text;

	for (int i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){ .pd = pd, .offset = i * PAGE };
		CHECK(!pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	}
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_join(workers[i].thread, NULL));

	text = said();
	CHECK(count(text, A_VIEW) == THREADS * ROUNDS);
	CHECK(count(text, "not pool memory") == THREADS * ROUNDS);
	for (int i = 0; i < THREADS; i++)
		check_bytes(workers[i].last, (uintptr_t)workers[i].last->addr, ACCESS_RW);
}

static void after_closing_every_fd_and_changing_user(void)
{
	char *addr = map_pool();

	closefrom(STDERR_FILENO + 1);
	CHECK(!drop_privileges(4101, 64 * KB));
	CHECK(ibv_reg_mr(new_pd(device), addr, SIZE, ACCESS_RW) && strstr(said(), A_VIEW));
}

static void after_closing_every_fd(void)
{
	closefrom(STDERR_FILENO + 1);
	for (int fd = 100; fd < 110; fd++)
		CHECK(dup2(STDIN_FILENO, fd) == fd);
	CHECK(!unsetenv("RDMA_SHARE_RUN"));
	whole_pool();
	for (int fd = 100; fd < 110; fd++)
		CHECK(!close(fd));
}

const struct tap_case shared_cases[] = {
	TAP_CASE(registers),
	TAP_CASE(whole_pool),
	TAP_CASE(odd_range_of_a_moved_mapping),
	TAP_CASE(reading_a_read_only_mapping),
	TAP_CASE(entry_point_1_0),
	TAP_CASE(entry_point_1_1),
	TAP_CASE(entry_point_1_7),
	TAP_CASE(entry_point_1_8),
	TAP_CASE(entry_point_by_dlvsym),
	TAP_CASE(registration_method),
	TAP_CASE(range_spans_a_split_mapping),
	TAP_CASE(relaxed_ordering_is_as_asked),
	TAP_CASE(reregistering_leaves_a_view_valid),
	TAP_CASE(other_memory_is_reregistered),
	TAP_CASE(threads),
	TAP_CASE(after_closing_every_fd),
	TAP_CASE(after_closing_every_fd_and_changing_user),
	{}
};

static void private_mapping(void)
{
	char *addr = map(NULL, PAGE, RW, MAP_PRIVATE, 0);

	addr[0]++;
	expect_passed_on(new_pd(device), addr, PAGE, ACCESS_RW, "private");
}

static void writing_a_read_only_mapping(void)
{
	expect_passed_on(new_pd(device), map(NULL, PAGE, PROT_READ, MAP_SHARED, 0), PAGE,
			 IBV_ACCESS_LOCAL_WRITE, "read-only");
}

static void unreadable_mapping(void)
{
	expect_passed_on(new_pd(device), map(NULL, PAGE, PROT_NONE, MAP_SHARED, 0), PAGE,
			 ACCESS_READ, "not readable");
}

static void range_leaves_the_pool(void)
{
	CHECK(!truncate(path, SIZE + PAGE));
	expect_passed_on(new_pd(device), map(NULL, 2 * PAGE, RW, MAP_SHARED, SIZE - PAGE),
			 PAGE + 1, ACCESS_RW, "leaves the pool");
	CHECK(!truncate(path, SIZE));
}

static void range_jumps_in_the_file(void)
{
	char *addr = map_pool();

	map(addr + PAGE, PAGE, RW, MAP_SHARED, 9 * PAGE);
	expect_passed_on(new_pd(device), addr, PAGE + 1, ACCESS_RW, "one file");
}

static void range_starts_in_other_memory(void)
{
	char *addr = map_pool();

	CHECK(mmap(addr, PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == addr);
	expect_passed_on(new_pd(device), addr + PAGE - 1, PAGE, ACCESS_RW, "one file");
}

static void on_demand_paging(void)
{
	expect_passed_on(new_pd(device), map_pool(), PAGE, ACCESS_RW | IBV_ACCESS_ON_DEMAND,
			 "on-demand");
}

static void memory_window_binding(void)
{
	expect_passed_on(new_pd(device), map_pool(), PAGE, ACCESS_RW | IBV_ACCESS_MW_BIND,
			 "access flag");
}

static void remote_write_without_local_write(void)
{
	expect_passed_on(new_pd(device), map_pool(), PAGE, IBV_ACCESS_REMOTE_WRITE,
			 "access flag");
}

static void another_device(void)
{
	expect_passed_on(new_pd(other_device), map_pool(), PAGE, ACCESS_RW,
			 "another RDMA device");
}

const struct tap_case passed_on_cases[] = {
	TAP_CASE(other_memory_is_untouched),
	TAP_CASE(private_mapping),
	TAP_CASE(writing_a_read_only_mapping),
	TAP_CASE(unreadable_mapping),
	TAP_CASE(range_leaves_the_pool),
	TAP_CASE(range_jumps_in_the_file),
	TAP_CASE(range_starts_in_other_memory),
	TAP_CASE(on_demand_paging),
	TAP_CASE(memory_window_binding),
	TAP_CASE(remote_write_without_local_write),
	TAP_CASE(another_device),
	{}
};

/* The offer is pages 8 to 23, read-only. */
static void inside_the_slice(void)
{
	expect_shared(new_pd(device), map_pool() + 9 * PAGE + 1, 15 * PAGE - 1, ACCESS_READ);
}

static void outside_the_slice(void)
{
	struct ibv_pd *pd = new_pd(device);
	char *addr = map_pool();

	expect_passed_on(pd, addr + 8 * PAGE - 1, 2, ACCESS_READ, "leaves the pool");
	expect_passed_on(pd, addr + 24 * PAGE - 1, 2, ACCESS_READ, "leaves the pool");
}

static void more_rights_than_offered(void)
{
	expect_passed_on(new_pd(device), map_pool() + 8 * PAGE, PAGE, ACCESS_RW, "grant");
}

const struct tap_case slice_cases[] = {
	TAP_CASE(inside_the_slice),
	TAP_CASE(outside_the_slice),
	TAP_CASE(more_rights_than_offered),
	{}
};
