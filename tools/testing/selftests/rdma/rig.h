/* SPDX-License-Identifier: GPL-2.0 */
/* An MR under test and a peer, each with a PD and a QP, all in one process. */
#ifndef RDMA_RIG_H
#define RDMA_RIG_H

#include "fixture.h"

#define POOL_SIZE (16 * PAGE)
/* A slice starts and ends inside pages, with more of the pool on both sides. */
#define SLICE_OFFSET (2 * PAGE + 40)
#define SLICE_LENGTH (8 * PAGE + 24)

#define GB (1024 * MB)
#define LARGE_SIZE (GB + 2 * mem_huge_page_size())

/* An MR, with its first byte's address in work requests and in this process. */
struct region {
	struct ibv_mr *mr;
	uint64_t iova;
	char *bytes;
};

/* @own is over part of @pool. The @near QP is in its PD, and @far in @peer's. */
struct rig {
	struct ibv_context *context;
	char *pool;
	struct region own, peer;
	struct conn near, far;
};

static inline struct ibv_sge sge(const struct region *r, uint64_t offset, uint32_t length)
{
	return (struct ibv_sge){ r->iova + offset, length, r->mr->lkey };
}

static inline struct op rdma(enum ibv_wr_opcode opcode, struct ibv_sge local,
			     const struct region *remote, uint64_t offset)
{
	return (struct op){ opcode, local, remote->iova + offset, remote->mr->rkey, 0, 0 };
}

static inline int reg(struct region *r, struct ibv_pd *pd, void *bytes, size_t size, int access)
{
	if (!pd || !bytes)
		return -errno;
	*r = (struct region){ ibv_reg_mr(pd, bytes, size, access), (uintptr_t)bytes, bytes };
	return r->mr ? 0 : -errno;
}

/* This leaves @rig->own to the caller. @pool and @peer have @size bytes each. */
static inline int rig_open(struct rig *rig, const struct dev *dev, void *pool, void *peer,
			   size_t size)
{
	if (!pool || !peer)
		return -ENOMEM;
	*rig = (struct rig){ .pool = pool, .near.cm_fd = -1, .far.cm_fd = -1 };
	mem_fill(pool, POOL_SIZE, 1);
	rig->context = ibv_open_device(dev->ibv);
	if (!rig->context)
		return -errno;
	return reg(&rig->peer, ibv_alloc_pd(rig->context), peer, size, ACCESS_RW);
}

static inline int rig_open_small(struct rig *rig, const struct dev *dev)
{
	return rig_open(rig, dev, mem_map(POOL_SIZE, 0, NULL), mem_map(POOL_SIZE, 0, NULL),
			POOL_SIZE);
}

/* This takes two huge pages. */
static inline int rig_open_large(struct rig *rig, const struct dev *dev)
{
	return rig_open(rig, dev, mem_map_repeated(LARGE_SIZE), mem_map_repeated(LARGE_SIZE),
			LARGE_SIZE);
}

/* A small rig whose own MR is the slice, in a new PD. */
static inline int rig_open_slice(struct rig *rig, const struct dev *dev)
{
	return TRY(rig_open_small(rig, dev)) ?:
	       TRY(reg(&rig->own, ibv_alloc_pd(rig->context), rig->pool + SLICE_OFFSET,
		       SLICE_LENGTH, ACCESS_RW));
}

/* Replaces the connection with one from @r's PD (near) to the peer's (far). */
static inline int rig_connect(struct rig *rig, const struct region *r)
{
	return TRY(conn_close(&rig->near)) ?:
	       TRY(conn_close(&rig->far)) ?:
	       TRY(conn_open(&rig->near, r->mr->pd)) ?:
	       TRY(conn_open(&rig->far, rig->peer.mr->pd)) ?:
	       TRY(conn_pair(&rig->near, &rig->far));
}

/* True if a new connection's peer reads the right bytes at @offset of @r. */
static inline bool peer_reads(struct rig *rig, const struct region *r, uint64_t offset)
{
	struct op op = rdma(IBV_WR_RDMA_READ, sge(&rig->peer, 0, 64), r, offset);

	memset(rig->peer.bytes, 0, 64);
	return !rig_connect(rig, r) && !conn_do(&rig->far, &op) &&
	       !memcmp(rig->peer.bytes, r->bytes + offset, 64);
}

static inline int post(struct conn *c, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	return -abs(ibv_post_send(c->qp, &wr, &bad));
}

static inline int post_send_pair(struct conn *c, struct ibv_sge a, struct ibv_sge b, int flags)
{
	return post(c, (struct ibv_send_wr){ .opcode = IBV_WR_SEND, .send_flags = flags,
					     .sg_list = (struct ibv_sge[]){ a, b }, .num_sge = 2 });
}

/* Returns the status of the receive. */
static inline int peer_invalidates(struct rig *rig, const struct region *r)
{
	struct ibv_sge message = sge(&rig->peer, 0, 8);
	/* Some versions of siw's provider take the key from wr.rdma. */
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_SEND_WITH_INV,
		.sg_list = &message,
		.num_sge = 1,
		.invalidate_rkey = r->mr->rkey,
		.wr.rdma.rkey = r->mr->rkey,
	};

	return TRY(rig_connect(rig, r)) ?:
	       TRY(conn_post_recv(&rig->near, sge(r, PAGE, 8))) ?:
	       TRY(post(&rig->far, wr)) ?:
	       conn_wait(&rig->near, NULL);
}

/* Returns the status of binding @mw to @r, by a QP in the PD of @qp_in. */
static inline int bind_window(struct rig *rig, struct ibv_mw *mw, const struct region *r,
			      const struct region *qp_in)
{
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = { mw, ibv_inc_rkey(mw->rkey),
			     { r->mr, r->iova, 8, IBV_ACCESS_REMOTE_ATOMIC } },
	};

	return TRY(rig_connect(rig, qp_in)) ?:
	       TRY(post(&rig->near, wr)) ?:
	       conn_wait(&rig->near, NULL);
}

/* As ints, the lengths are -16 and 32: the 16 bytes that follow the slice. */
static inline void check_sum_of_lengths(struct __test_metadata *_metadata, struct rig *rig)
{
	ASSERT_EQ(0, rig_connect(rig, &rig->own));
	ASSERT_EQ(0, conn_post_recv(&rig->far, sge(&rig->peer, 0, PAGE)));
	post_send_pair(&rig->near, sge(&rig->own, SLICE_LENGTH, -16), sge(&rig->own, 0, 32),
		       IBV_SEND_SIGNALED);
	EXPECT_LT(IBV_WC_SUCCESS, conn_wait(&rig->near, NULL));
	EXPECT_NE(0, memcmp(rig->peer.bytes, rig->own.bytes + SLICE_LENGTH, 16));
}

/* siw sends a long message without a copy, unless it is signalled. */
static inline void check_gather(struct __test_metadata *_metadata, struct rig *rig)
{
	const uint32_t length = 3 * PAGE, first_lengths[] = { PAGE + 1, 0 };

	ASSERT_EQ(0, rig_connect(rig, &rig->own));
	for (size_t i = 0; i < 2 * ARRAY_SIZE(first_lengths); i++) {
		uint32_t first = first_lengths[i / 2];

		memset(rig->peer.bytes, 0, POOL_SIZE);
		ASSERT_EQ(0, conn_post_recv(&rig->far, sge(&rig->peer, 0, POOL_SIZE)));
		ASSERT_EQ(0, post_send_pair(&rig->near, sge(&rig->own, 3, first),
					    sge(&rig->own, SLICE_LENGTH - length, length),
					    i % 2 ? IBV_SEND_SIGNALED : 0));
		ASSERT_EQ(0, conn_wait(&rig->far, NULL));
		EXPECT_EQ(0, memcmp(rig->peer.bytes, rig->own.bytes + 3, first));
		EXPECT_EQ(0, memcmp(rig->peer.bytes + first,
				    rig->own.bytes + SLICE_LENGTH - length, length));
	}
}

#endif /* RDMA_RIG_H */
