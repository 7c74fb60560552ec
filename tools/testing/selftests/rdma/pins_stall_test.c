// SPDX-License-Identifier: GPL-2.0
/*
 * Nobody depends on another's pinning. A memory cgroup far over its memory.high
 * holds a pinner up in the middle of a piece, for many seconds or until it is let go.
 */
#include <poll.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "pins_member.h"

/* The cgroup counts pages, and holds its process up once in every 128. */
#define SIZE MIN(4096 * PAGE, PIECE_MAX)
#define PAGES ((long)(SIZE / PAGE))
#define HIGH (256 * PAGE)
#define STALLED 3
/* Somewhat less than one wait to its end, and than two */
#define FULL_WAIT_MS 1000
#define TWO_WAITS_MS 2500
#define SAMPLE_MS 50

FIXTURE(stall) {
	struct usage start;
	struct pins_state state;
	char cgroups[STALLED][64];
	char *buf;
	int fd;
};

ONE_VARIANT(stall, rxe);

static const char *in(const char *dir, const char *file)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", dir, file);
	return path;
}

FIXTURE_SETUP(stall)
{
	if (file_printf("/sys/fs/cgroup/cgroup.subtree_control", "+memory"))
		SKIP(return, "needs the memory controller of cgroup2");
	PINS_SETUP();
	self->buf = mem_map(STALLED * SIZE, 0, &self->fd);
	ASSERT_NE(NULL, self->buf);
	for (int i = 0; i < STALLED; i++) {
		sprintf(self->cgroups[i], "/sys/fs/cgroup/rdma-stall-%d-%d", getpid(), i);
		ASSERT_EQ(0, mkdir(self->cgroups[i], 0755));
	}
}

static bool is_removed(void *cgroup)
{
	return !rmdir(cgroup) || errno != EBUSY;
}

FIXTURE_TEARDOWN_PARENT(stall)
{
	for (int i = 0; i < STALLED; i++)
		EXPECT_EQ(0, wait_until(is_removed, self->cgroups[i]));
	PINS_TEARDOWN();
}

static int confine(const char *cgroup, pid_t pid)
{
	return TRY(file_printf(in(cgroup, "memory.high"), "%zu", HIGH)) ?:
	       TRY(file_printf(in(cgroup, "cgroup.procs"), "%d", pid));
}

static int let_go(const char *cgroup)
{
	return TRY(file_printf(in(cgroup, "memory.high"), "max"));
}

static bool is_over(void *cgroup)
{
	return counter(in(cgroup, "memory.current")) > (long)(HIGH / PAGE);
}

static int stall(struct member *m, char *cgroup, void *addr, int access)
{
	return confine(cgroup, m->proc.pid) ?: member_begin_reg(m, addr, SIZE, access) ?:
	       TRY(wait_until(is_over, cgroup));
}

static bool proc_says(const struct member *m, const char *file, const char *word)
{
	char path[32], text[KB];

	snprintf(path, sizeof(path), "/proc/%d/%s", m->proc.pid, file);
	return !file_read(path, text, sizeof(text)) && strstr(text, word);
}

static bool is_asleep(const struct member *m)
{
	return proc_says(m, "stat", ") D ");
}

/* A registration is charged before it waits. */
static bool is_waiting(void *arg)
{
	const struct member *m = arg;

	return usage_vm_pin(m->proc.pid) >= PAGES && is_asleep(m);
}

/*
 * For how long it is seen asleep until it answers, which a busy machine makes less, not more.
 * This stops at a locked page: a kernel may throttle a task whose fault has one, and any
 * access to that page waits.
 */
static long watch_ms(const struct member *m)
{
	struct pollfd answer = { m->proc.sock, POLLIN };
	long ms = 0;

	while (!poll(&answer, 1, SAMPLE_MS) && !proc_says(m, "wchan", "folio_wait"))
		ms += is_asleep(m) ? SAMPLE_MS : 0;
	return ms;
}

static int join(struct member *m, void *addr)
{
	return member_begin_reg(m, addr, SIZE, ACCESS_RW) ?: TRY(wait_until(is_waiting, m));
}

TEST_F(stall, stalled_pinners_cost_one_wait_in_all)
{
	struct member pinners[STALLED], joiner;
	long seen_ms;

	for (int i = 0; i < STALLED; i++)
		ASSERT_EQ(0, member_start(&pinners[i], PAGES));
	ASSERT_EQ(0, member_start(&joiner, STALLED * PAGES));
	for (int i = 0; i < STALLED; i++)
		ASSERT_EQ(0, stall(&pinners[i], self->cgroups[i], self->buf + i * SIZE, ACCESS_RW));

	ASSERT_EQ(0, member_begin_reg(&joiner, self->buf, STALLED * SIZE, ACCESS_RW));
	seen_ms = watch_ms(&joiner);
	ASSERT_EQ(0, member_wait(&joiner));
	TH_LOG("the joiner waited for between %ld and %ld ms", seen_ms, joiner.asleep_ms);
	EXPECT_GT(TWO_WAITS_MS, seen_ms);
	EXPECT_LT(FULL_WAIT_MS, joiner.asleep_ms);
	EXPECT_EQ(0, member_call(&joiner, MEMBER_CHECK));

	/* Whoever finishes second unpins its copy. */
	for (int i = 0; i < STALLED; i++) {
		ASSERT_EQ(0, let_go(self->cgroups[i]));
		ASSERT_EQ(0, member_wait(&pinners[i]));
		EXPECT_EQ(0, member_call(&pinners[i], MEMBER_CHECK));
	}
	EXPECT_TRUE(counts_are(2 * STALLED * PAGES, STALLED * PAGES));
}

TEST_F(stall, pinner_without_cpu_time_holds_nobody_up)
{
	struct member pinner, joiner;

	if (file_printf("/sys/fs/cgroup/cgroup.subtree_control", "+cpu") ||
	    file_printf(in(self->cgroups[0], "cpu.max"), "max"))
		SKIP(return, "needs CONFIG_CFS_BANDWIDTH");
	ASSERT_EQ(0, member_start(&pinner, PAGES));
	ASSERT_EQ(0, member_start(&joiner, PAGES));
	ASSERT_EQ(0, stall(&pinner, self->cgroups[0], self->buf, ACCESS_RW));
	ASSERT_EQ(0, file_printf(in(self->cgroups[0], "cpu.max"), "1000 1000000"));
	ASSERT_EQ(0, let_go(self->cgroups[0]));

	ASSERT_EQ(0, member_begin_reg(&joiner, self->buf, SIZE, ACCESS_RW));
	EXPECT_GT(TWO_WAITS_MS, watch_ms(&joiner));
	ASSERT_EQ(0, file_printf(in(self->cgroups[0], "cpu.max"), "max"));
	ASSERT_EQ(0, member_wait(&joiner));
	ASSERT_EQ(0, member_wait(&pinner));
	EXPECT_TRUE(counts_are(2 * PAGES, PAGES));
}

TEST_F(stall, killed_pinner_passes_on_no_error)
{
	struct member pinner, joiner;

	ASSERT_EQ(0, member_start(&pinner, PAGES));
	ASSERT_EQ(0, member_start(&joiner, PAGES));
	ASSERT_EQ(0, stall(&pinner, self->cgroups[0], self->buf, ACCESS_RW));
	ASSERT_EQ(0, join(&joiner, self->buf));
	ASSERT_EQ(0, member_kill(&pinner));

	EXPECT_GT(FULL_WAIT_MS / 2, watch_ms(&joiner));
	ASSERT_EQ(0, member_wait(&joiner));
	EXPECT_EQ(0, member_call(&joiner, MEMBER_CHECK));
	ASSERT_NE(NULL, reg_checked(self->buf, SIZE));
	EXPECT_TRUE(counts_are(2 * PAGES, PAGES));
}

TEST_F(stall, killed_joiner_leaves_the_piece_alone)
{
	struct member pinner, joiner;

	ASSERT_EQ(0, member_start(&pinner, PAGES));
	ASSERT_EQ(0, member_start(&joiner, PAGES));
	ASSERT_EQ(0, stall(&pinner, self->cgroups[0], self->buf, ACCESS_RW));
	ASSERT_EQ(0, join(&joiner, self->buf));
	ASSERT_EQ(0, member_kill(&joiner));

	ASSERT_EQ(0, let_go(self->cgroups[0]));
	ASSERT_EQ(0, member_wait(&pinner));
	EXPECT_EQ(0, member_call(&pinner, MEMBER_CHECK));
	EXPECT_TRUE(counts_are(PAGES, PAGES));
}

TEST_F(stall, writer_does_not_wait_for_a_reader)
{
	char *buf = vm_map(SIZE, PAGE, PROT_READ, MAP_SHARED, vm_reopen(self->fd, O_RDONLY), 0);
	struct member reader, writer;

	NEEDS_READ_ONLY_PINS();
	ASSERT_EQ(0, member_start(&reader, PAGES));
	ASSERT_EQ(0, member_start(&writer, PAGES));
	ASSERT_EQ(0, stall(&reader, self->cgroups[0], buf, ACCESS_READ));

	ASSERT_EQ(0, member_begin_reg(&writer, self->buf, SIZE, ACCESS_RW));
	EXPECT_GT(FULL_WAIT_MS, watch_ms(&writer));
	ASSERT_EQ(0, member_wait(&writer));
	EXPECT_EQ(0, member_call(&writer, MEMBER_CHECK));
	ASSERT_EQ(0, let_go(self->cgroups[0]));
	ASSERT_EQ(0, member_wait(&reader));
	EXPECT_EQ(0, member_call(&reader, MEMBER_CHECK));
	EXPECT_TRUE(counts_are(2 * PAGES, PAGES));
}

/* The pinner has the old first page by then, and ends up with a piece that is stale. */
TEST_F(stall, joiner_gets_the_page_that_replaced_the_pinners)
{
	struct member pinner, joiner;

	ASSERT_EQ(0, member_start(&pinner, PAGES));
	ASSERT_EQ(0, member_start(&joiner, PAGES));
	ASSERT_EQ(0, stall(&pinner, self->cgroups[0], self->buf, ACCESS_RW));
	ASSERT_EQ(0, vm_punch(self->fd, 0, PAGE));
	ASSERT_EQ(0, let_go(self->cgroups[0]));
	ASSERT_EQ(0, member_reg(&joiner, self->buf, SIZE, ACCESS_RW));
	ASSERT_EQ(0, member_wait(&pinner));
}

static void *reg_in_thread(void *buf)
{
	return reg(buf, SIZE, ACCESS_RW);
}

/* They have one charge between them, which covers one set of pins. */
TEST_F(stall, threads_that_tire_of_waiting_pin_once)
{
	struct member pinner;
	pthread_t threads[4];
	long taken;
	void *mr;

	ASSERT_EQ(0, member_start(&pinner, PAGES));
	ASSERT_EQ(0, stall(&pinner, self->cgroups[0], self->buf, ACCESS_RW));
	taken = usage_pins_taken();
	for (int i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, reg_in_thread, self->buf));
	for (int i = 0; i < ARRAY_SIZE(threads); i++) {
		ASSERT_EQ(0, pthread_join(threads[i], &mr));
		ASSERT_NE(NULL, mr);
	}
	EXPECT_GT(2 * PAGES, usage_pins_taken() - taken);
	EXPECT_TRUE(port_reaches(&port, mr, true));
}

static bool is_charged(void *unused)
{
	return charged_pages() >= PAGES;
}

/* It chose the piece for one file, and by the time it can look, has another there. */
TEST_F(stall, joiner_whose_mapping_changes_gets_no_other_files_page)
{
	char *intact = vm_map(SIZE, PAGE, RW, MAP_SHARED, self->fd, 0);
	struct member pinner;
	struct ibv_mr *mr;
	pthread_t thread;

	ASSERT_EQ(0, member_start(&pinner, PAGES));
	ASSERT_EQ(0, stall(&pinner, self->cgroups[0], self->buf, ACCESS_RW));
	ASSERT_EQ(0, pthread_create(&thread, NULL, reg_in_thread, self->buf));
	ASSERT_EQ(0, wait_until(is_charged, NULL));
	ASSERT_NE(MAP_FAILED, mmap(self->buf, SIZE, RW, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED,
				   -1, 0));
	ASSERT_EQ(0, let_go(self->cgroups[0]));
	ASSERT_EQ(0, pthread_join(thread, (void **)&mr));
	ASSERT_NE(NULL, mr);

	/* Whichever of them filled the piece, the other must not be left with its pages. */
	ASSERT_EQ(0, member_wait(&pinner));
	EXPECT_EQ(0, member_call(&pinner, MEMBER_CHECK));
	EXPECT_NE(NULL, reg_checked(self->buf, SIZE));
	rebase();
	EXPECT_NE(NULL, reg_checked(intact, SIZE));
	EXPECT_TRUE(counts_are(PAGES, 0));
}

/* A joiner fills the piece, but its first page is by then from further on in the file. */
static void check_misplaced_page(struct __test_metadata *_metadata, FIXTURE_DATA(stall) * self)
{
	char *intact = vm_map(SIZE, PAGE, RW, MAP_SHARED, self->fd, 0);
	struct member pinner;
	pthread_t thread;
	void *mr;

	ASSERT_EQ(0, member_start(&pinner, PAGES));
	ASSERT_EQ(0, stall(&pinner, self->cgroups[0], self->buf, ACCESS_RW));
	ASSERT_EQ(0, pthread_create(&thread, NULL, reg_in_thread, self->buf));
	ASSERT_EQ(0, wait_until(is_charged, NULL));
	ASSERT_NE(MAP_FAILED, mmap(self->buf, PAGE, RW, MAP_SHARED | MAP_FIXED, self->fd, SIZE));
	ASSERT_EQ(0, pthread_join(thread, &mr));
	ASSERT_NE(NULL, mr);
	EXPECT_NE(NULL, reg_checked(intact, SIZE));
}

TEST_F(stall, page_from_another_offset_is_not_passed_on)
{
	check_misplaced_page(_metadata, self);
}

TEST_F(stall, huge_page_from_another_offset_is_not_passed_on)
{
	self->fd = thp_file(2 * SIZE, SIZE);
	if (self->fd == -EOPNOTSUPP)
		SKIP(return, "needs transparent huge pages");
	ASSERT_LE(0, self->fd);
	self->buf = vm_map(SIZE, PAGE, RW, MAP_SHARED, self->fd, 0);
	check_misplaced_page(_metadata, self);
}

/* Only the pinner's own events may be ignored while it pins. */
TEST_F(stall, page_dropped_behind_the_pinner_is_not_reused)
{
	char *first = vm_map(PAGE, PAGE, RW, ANON, -1, 0);
	char *buf = vm_map(SIZE, PIECE_MAX, RW, ANON, -1, 0);
	pthread_t thread;
	void *mr;

	/* So that the next piece is watched from the start */
	ASSERT_EQ(0, reg_until_trusted(first, PAGE, ACCESS_RW));
	madvise(buf, SIZE, MADV_NOHUGEPAGE);
	ASSERT_EQ(0, confine(self->cgroups[0], getpid()));
	ASSERT_EQ(0, pthread_create(&thread, NULL, reg_in_thread, buf));
	ASSERT_EQ(0, wait_until(is_over, self->cgroups[0]));
	ASSERT_EQ(0, madvise(buf, PAGE, MADV_DONTNEED));
	ASSERT_EQ(0, let_go(self->cgroups[0]));
	ASSERT_EQ(0, pthread_join(thread, &mr));
	ASSERT_NE(NULL, mr);
	EXPECT_NE(NULL, reg_checked(buf, SIZE));
}

PINS_MAIN
