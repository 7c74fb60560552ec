// SPDX-License-Identifier: GPL-2.0
/* Neither fork(), exec() nor copy-on-write changes which pages an MR has. */
#include <sys/shm.h>

#include "share_fixture.h"

/* The MR straddles the boundary of two pages, or huge pages. */
#define HALF (PAGE / 2 + 3)
#define LENGTH (2 * HALF)
/* Two for each huge MR, and two for the child's copy of the private one. */
#define HUGE_PAGES 6

static const struct kind {
	const char *name;
	enum { MEMFD, SYSV, ANONYMOUS } source;
	bool huge;
} kinds[] = {
	{ "memfd", MEMFD, false },
	{ "System V", SYSV, false },
	{ "shared hugetlb", MEMFD, true },
	{ "private hugetlb", ANONYMOUS, true },
	{ "private anonymous", ANONYMOUS, false },
};

#define KINDS ARRAY_SIZE(kinds)

FIXTURE(fork) {
	struct usage start;
	struct peer peer;
	struct holder importer;
	/* The importer's, one of each kind. */
	struct ibv_mr *mrs[KINDS];
};

ALL_VARIANTS(fork);

FIXTURE_SETUP(fork)
{
	TARGET_SETUP();
	if (!mem_huge_page_size() || mem_add_huge_pages(HUGE_PAGES))
		SKIP(return, "cannot reserve %d huge pages", HUGE_PAGES);
}

FIXTURE_TEARDOWN_PARENT(fork)
{
	TARGET_TEARDOWN();
	EXPECT_EQ(0, mem_add_huge_pages(-HUGE_PAGES));
}

/* Returns where the MR starts, in two new pages. */
static uint8_t *allocate(const struct kind *kind)
{
	size_t page = kind->huge ? mem_huge_page_size() : PAGE;
	void *buf;
	int id;

	if (kind->source == MEMFD) {
		buf = mem_map(2 * page, kind->huge ? MFD_HUGETLB : 0, NULL) ?: MAP_FAILED;
	} else if (kind->source == SYSV) {
		id = shmget(IPC_PRIVATE, 2 * page, 0600);
		buf = shmat(id, NULL, 0);
		shmctl(id, IPC_RMID, NULL);
	} else {
		buf = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | (kind->huge ? MAP_HUGETLB : 0), -1, 0);
	}
	return buf == MAP_FAILED ? NULL : buf + page - HALF;
}

/* The on_*() functions run in the creator, on this. */
struct creator {
	bool fork_init;
	uint8_t *mem[KINDS];
	struct proc child;
	uint64_t seed;
};

static PROC_FN(on_allocate, arg, fd)
{
	struct creator *c = arg;

	/* Without this, libibverbs cannot mark unaligned ranges of huge pages. */
	if (c->fork_init && (setenv("RDMAV_HUGEPAGES_SAFE", "1", 1) || ibv_fork_init()))
		return -EINVAL;
	for (size_t i = 0; i < KINDS; i++) {
		c->mem[i] = allocate(&kinds[i]);
		if (!c->mem[i])
			return -errno;
	}
	return 0;
}

static PROC_FN(on_write, arg, fd)
{
	struct creator *c = arg;

	for (size_t i = 0; i < KINDS; i++)
		mem_fill(c->mem[i], LENGTH, c->seed);
	return 0;
}

static bool has_pattern(const struct kind *kind, const void *mem, uint64_t seed)
{
	uint8_t expected[LENGTH];

	mem_fill(expected, LENGTH, seed);
	if (!memcmp(mem, expected, LENGTH))
		return true;
	fprintf(stderr, "# the %s memory has other bytes\n", kind->name);
	return false;
}

static PROC_FN(on_compare, arg, fd)
{
	struct creator *c = arg;

	for (size_t i = 0; i < KINDS; i++)
		if (!has_pattern(&kinds[i], c->mem[i], c->seed))
			return -EILSEQ;
	return 0;
}

static PROC_FN(on_exec, arg, fd)
{
	execlp("true", "true", NULL);
	return -errno;
}

static int child_writes_and_execs(struct creator *c, int sock)
{
	if (msg_recv(sock, &c->seed, sizeof(c->seed), NULL))
		return 1;
	for (size_t i = 0; i < KINDS; i++) {
		/* ibv_fork_init() may have kept the pages out of this process. */
		if (!msync(c->mem[i] + HALF - PAGE, PAGE, MS_ASYNC))
			mem_fill(c->mem[i], LENGTH, c->seed);
		else if (!c->fork_init)
			return 1;
	}
	return on_exec(NULL, NULL);
}

/* The child keeps the context's fd, as one that knows nothing of RDMA would. */
static PROC_FN(on_fork, arg, fd)
{
	struct creator *c = arg;
	int socks[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, socks))
		return -errno;
	c->child = (struct proc){ fork(), socks[0] };
	if (!c->child.pid) {
		close(socks[0]);
		_exit(child_writes_and_execs(c, socks[1]));
	}
	close(socks[1]);
	return c->child.pid < 0 ? -errno : 0;
}

static PROC_FN(on_run_child, arg, fd)
{
	struct creator *c = arg;

	return TRY(msg_send(c->child.sock, &c->seed, sizeof(c->seed), -1)) ?:
	       TRY(proc_wait(&c->child));
}

static int ask(struct holder *h, struct creator *c, proc_fn fn, uint64_t seed)
{
	c->seed = seed;
	return proc_call(&h->proc, fn, c, sizeof(*c), NULL);
}

static int peer_moves(struct _test_data_fork *self, size_t kind, enum ibv_wr_opcode opcode)
{
	struct ibv_mr *mr = self->mrs[kind];

	return peer_rdma(&self->peer, opcode, (uintptr_t)mr->addr, LENGTH, mr->rkey);
}

static bool mr_has(struct _test_data_fork *self, size_t kind, uint64_t seed)
{
	memset(self->peer.buf, 0, LENGTH);
	return !peer_moves(self, kind, IBV_WR_RDMA_READ) &&
	       has_pattern(&kinds[kind], self->peer.buf, seed);
}

static void check_fork_and_exec(struct __test_metadata *_metadata, struct _test_data_fork *self,
				const struct dev *dev, bool fork_init)
{
	struct creator c = { .fork_init = fork_init };
	struct holder h;

	ASSERT_EQ(0, peer_start(&self->peer, dev, LENGTH));
	ASSERT_EQ(0, holder_spawn(&h, dev));
	ASSERT_EQ(0, ask(&h, &c, on_allocate, 0));
	holder_init(&self->importer, dev);
	for (size_t i = 0; i < KINDS; i++) {
		int fd = holder_share(&h, c.mem[i], LENGTH, ACCESS_RW);

		ASSERT_EQ(0, holder_import(&self->importer, fd));
		self->mrs[i] = self->importer.mr;
		close(fd);
	}
	ASSERT_EQ(0, holder_connect(&self->importer, &self->peer));

	/* The creator's first write after fork() would be the one to copy. */
	ASSERT_EQ(0, ask(&h, &c, on_fork, 0));
	ASSERT_EQ(0, ask(&h, &c, on_write, 1));
	for (size_t i = 0; i < KINDS; i++)
		EXPECT_TRUE(mr_has(self, i, 1));

	/* The child writes to its own copy of private memory, and leaves. */
	ASSERT_EQ(0, ask(&h, &c, on_run_child, 2));
	for (size_t i = 0; i < KINDS; i++) {
		bool private = kinds[i].source == ANONYMOUS;

		if (private || !fork_init)
			EXPECT_TRUE(mr_has(self, i, private ? 1 : 2));
		mem_fill(self->peer.buf, LENGTH, 3);
		ASSERT_EQ(0, peer_moves(self, i, IBV_WR_RDMA_WRITE));
	}
	EXPECT_EQ(0, ask(&h, &c, on_compare, 3));

	/* The creator's own exec() takes the last mapping away. */
	ASSERT_EQ(0, ask(&h, &c, on_write, 4));
	ASSERT_EQ(-EPIPE, ask(&h, &c, on_exec, 0));
	ASSERT_EQ(0, proc_wait(&h.proc));
	for (size_t i = 0; i < KINDS; i++)
		EXPECT_TRUE(mr_has(self, i, 4));
}

TEST_F(fork, mr_keeps_its_pages)
{
	check_fork_and_exec(_metadata, self, DEV, false);
}

TEST_F(fork, mr_keeps_its_pages_with_ibv_fork_init)
{
	check_fork_and_exec(_metadata, self, DEV, true);
}

SHARE_MAIN
