// SPDX-License-Identifier: GPL-2.0
/* Neither fork(), exec() nor copy-on-write changes which pages an MR has. */
#include <sys/shm.h>

#include "share_fixture.h"

/* The MR straddles the boundary of two pages, or huge pages. */
#define HALF (PAGE / 2 + 3)
#define LENGTH (2 * HALF)
/* Two for the MR, and two for each copy that a child takes of private ones. */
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

FIXTURE(fork) {
	struct usage start;
	struct holder importer;
	struct peer peer;
};

SHARE_VARIANTS(fork);

FIXTURE_SETUP(fork)
{
	SHARE_SETUP();
	if (!mem_huge_page_size() || mem_add_huge_pages(HUGE_PAGES))
		SKIP(return, "cannot reserve %d huge pages", HUGE_PAGES);
}

FIXTURE_TEARDOWN_PARENT(fork)
{
	SHARE_TEARDOWN();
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
	const struct kind *kind;
	bool fork_init;
	uint8_t *mem;
	struct proc child;
	uint64_t seed;
};

static PROC_FN(on_allocate, arg, fd)
{
	struct creator *c = arg;

	/* Without this, libibverbs cannot mark unaligned ranges of huge pages. */
	if (c->fork_init && (setenv("RDMAV_HUGEPAGES_SAFE", "1", 1) || ibv_fork_init()))
		return -EINVAL;
	c->mem = allocate(c->kind);
	return c->mem ? 0 : -errno;
}

static PROC_FN(on_write, arg, fd)
{
	struct creator *c = arg;

	mem_fill(c->mem, LENGTH, c->seed);
	return 0;
}

static bool has_pattern(const void *mem, uint64_t seed)
{
	uint8_t expected[LENGTH];

	mem_fill(expected, LENGTH, seed);
	return !memcmp(mem, expected, LENGTH);
}

static PROC_FN(on_compare, arg, fd)
{
	struct creator *c = arg;

	return has_pattern(c->mem, c->seed) ? 0 : -EILSEQ;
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
		if (msg_recv(socks[1], &c->seed, sizeof(c->seed), NULL))
			_exit(1);
		/* ibv_fork_init() may have kept the pages out of this process. */
		if (!msync(c->mem + HALF - PAGE, PAGE, MS_ASYNC))
			mem_fill(c->mem, LENGTH, c->seed);
		else if (!c->fork_init)
			_exit(1);
		execlp("true", "true", NULL);
		_exit(1);
	}
	close(socks[1]);
	return c->child.pid < 0 ? -errno : 0;
}

static PROC_FN(on_child_writes_and_leaves, arg, fd)
{
	struct creator *c = arg;

	return msg_send(c->child.sock, &c->seed, sizeof(c->seed), -1) ?: proc_wait(&c->child);
}

static PROC_FN(on_exec, arg, fd)
{
	execlp("true", "true", NULL);
	return -errno;
}

static int ask(struct holder *h, struct creator *c, proc_fn fn, uint64_t seed)
{
	c->seed = seed;
	return proc_call(&h->proc, fn, c, sizeof(*c), NULL);
}

static int peer_moves(FIXTURE_DATA(fork) *self, enum ibv_wr_opcode opcode)
{
	struct holder *h = &self->importer;

	return peer_rdma(&self->peer, opcode, h->info.iova, LENGTH, h->mr->rkey);
}

static bool mr_has(FIXTURE_DATA(fork) *self, uint64_t seed)
{
	memset(self->peer.buf, 0, LENGTH);
	return !peer_moves(self, IBV_WR_RDMA_READ) && has_pattern(self->peer.buf, seed);
}

static int write_mr(FIXTURE_DATA(fork) *self, uint64_t seed)
{
	mem_fill(self->peer.buf, LENGTH, seed);
	return peer_moves(self, IBV_WR_RDMA_WRITE);
}

static void check_kind(struct __test_metadata *_metadata, FIXTURE_DATA(fork) *self,
		       const struct dev *dev, struct creator *c)
{
	struct holder h;
	int fd;

	TH_LOG("%s memory", c->kind->name);
	ASSERT_EQ(0, holder_spawn(&h, dev));
	ASSERT_EQ(0, ask(&h, c, on_allocate, 0));
	ASSERT_EQ(0, holder_register(&h, c->mem, LENGTH, ACCESS_RW));
	fd = holder_export(&h);
	ASSERT_EQ(0, holder_import(&self->importer, fd));
	close(fd);
	ASSERT_EQ(0, holder_connect(&self->importer, &self->peer));

	/* The creator's first write after fork() would be the one to copy. */
	ASSERT_EQ(0, ask(&h, c, on_fork, 0));
	ASSERT_EQ(0, ask(&h, c, on_write, 1));
	EXPECT_TRUE(mr_has(self, 1));

	/* The child writes to its own copy of private memory. */
	ASSERT_EQ(0, ask(&h, c, on_child_writes_and_leaves, 2));
	if (c->kind->source == ANONYMOUS || !c->fork_init)
		EXPECT_TRUE(mr_has(self, c->kind->source == ANONYMOUS ? 1 : 2));
	ASSERT_EQ(0, write_mr(self, 3));
	EXPECT_EQ(0, ask(&h, c, on_compare, 3));

	/* The creator's exec() takes the last mapping away. */
	ASSERT_EQ(0, ask(&h, c, on_write, 4));
	ASSERT_EQ(-EPIPE, ask(&h, c, on_exec, 0));
	ASSERT_EQ(0, proc_wait(&h.proc));
	EXPECT_TRUE(mr_has(self, 4));
	ASSERT_EQ(0, write_mr(self, 5));
	EXPECT_TRUE(mr_has(self, 5));
	ASSERT_EQ(0, holder_release(&self->importer));
}

static void check_kinds(struct __test_metadata *_metadata, FIXTURE_DATA(fork) *self,
			const struct dev *dev, bool fork_init)
{
	ASSERT_EQ(0, peer_start(&self->peer, dev, LENGTH));
	holder_init(&self->importer, dev);
	for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		struct creator c = { .kind = kind, .fork_init = fork_init };

		check_kind(_metadata, self, dev, &c);
	}
}

TEST_F(fork, mr_keeps_its_pages)
{
	check_kinds(_metadata, self, DEV, false);
}

TEST_F(fork, mr_keeps_its_pages_with_ibv_fork_init)
{
	check_kinds(_metadata, self, DEV, true);
}

SHARE_MAIN
