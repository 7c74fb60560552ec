/* SPDX-License-Identifier: GPL-2.0 */
/* Two members of a domain in one process, and memory that each has mapped. */
#ifndef RDMA_SHARE_DOMAIN_H
#define RDMA_SHARE_DOMAIN_H

#include <fcntl.h>

#include "lib/domain.h"
#include "share_fixture.h"

#define PAGES 16
#define SIZE (PAGES * PAGE)
#define RW (PROT_READ | PROT_WRITE)

FIXTURE(reuse) {
	struct usage start;
	long huge_pages;
	struct peer peer;
	/* The file that names the domain, and marked handles for that in two contexts */
	int name;
	struct ibv_pd *maker, *joiner;
	/* A memfd of twice SIZE, and two mappings of it. The second has no page table yet. */
	int file;
	char *first, *second;
};

ALL_VARIANTS(reuse);

static inline char *map(void *at, size_t size, int prot, int flags, int file, off_t offset)
{
	return mmap(at, size, prot, flags | (at ? MAP_FIXED : 0), file, offset);
}

static inline struct ibv_pd *new_member(const struct dev *dev, int name, uint32_t flags)
{
	struct ibv_context *context = ibv_open_device(dev->ibv);

	return context ? share_open_pd(context, name, flags) : NULL;
}

FIXTURE_SETUP(reuse)
{
	TARGET_SETUP();
	self->name = memfd_create("name", 0);
	self->maker = new_member(DEV, self->name, PD_REUSE);
	ASSERT_NE(NULL, self->maker);
	self->joiner = new_member(DEV, self->name, PD_REUSE);
	ASSERT_NE(NULL, self->joiner);

	self->first = mem_map(2 * SIZE, 0, &self->file);
	ASSERT_NE(NULL, self->first);
	mem_fill(self->first, 2 * SIZE, 1);
	self->second = map(NULL, 2 * SIZE, RW, MAP_SHARED, self->file, 0);
	ASSERT_NE(MAP_FAILED, self->second);
}

FIXTURE_TEARDOWN_PARENT(reuse)
{
	TARGET_TEARDOWN();
	if (self->huge_pages)
		EXPECT_EQ(0, mem_add_huge_pages(-self->huge_pages));
}

/* At the IOVA of its address. This passes optional flags on, whatever the compiler knows. */
static inline struct ibv_mr *reg(struct ibv_pd *pd, void *bytes, size_t size, unsigned int access)
{
	return ibv_reg_mr_iova2(pd, bytes, size, (uintptr_t)bytes, access);
}

/* Registers and keeps the MR. Returns the outcome or -errno. */
static inline int keep(struct ibv_pd *pd, void *bytes, size_t size, unsigned int access)
{
	return share_outcome(reg(pd, bytes, size, access));
}

/* The same, but deregisters. */
static inline int try(struct ibv_pd *pd, void *bytes, size_t size, unsigned int access)
{
	struct ibv_mr *mr = reg(pd, bytes, size, access);
	int outcome = share_outcome(mr);

	return mr && ibv_dereg_mr(mr) ? -EBADE : outcome;
}

/* The status of a peer's access, over a new connection to @mr's PD, to what should be @bytes */
static inline int peer_tries(struct _test_data_reuse *self, const struct dev *dev,
			     typeof(peer_check_read) *check, const struct ibv_mr *mr, uint64_t iova,
			     const void *bytes, size_t length)
{
	struct conn conn;
	int ret = self->peer.buf ? 0 : TRY(peer_start(&self->peer, dev, 2 * SIZE));

	ret = ret ?: TRY(peer_connect(&self->peer, &conn, mr->pd));
	if (ret)
		return ret;
	ret = check(&self->peer, iova, mr->rkey, bytes, length);
	return TRY(conn_close(&conn)) ?: ret;
}

/* For an MR at the IOVA of its address */
static inline int peer_tries_at(struct _test_data_reuse *self, const struct dev *dev,
				typeof(peer_check_read) *check, const struct ibv_mr *mr,
				const void *bytes, size_t length)
{
	return peer_tries(self, dev, check, mr, (uintptr_t)bytes, bytes, length);
}

#define PEER_READS(...) peer_tries_at(self, DEV, peer_check_read, __VA_ARGS__)
#define PEER_WRITES(...) peer_tries_at(self, DEV, peer_check_write, __VA_ARGS__)

static inline int punch(int file, off_t offset, off_t length)
{
	return fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length);
}

#endif /* RDMA_SHARE_DOMAIN_H */
