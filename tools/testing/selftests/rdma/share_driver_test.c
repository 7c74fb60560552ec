// SPDX-License-Identifier: GPL-2.0
/*
 * What rxe and siw must get right for memory to be shared safely: no work
 * request may change a shared key, reach outside it or keep its pages pinned.
 */
#include <sys/mman.h>
#include <time.h>
#include <rdma/siw-abi.h>

#include "lib/sq.h"
#include "share_rig.h"

#define GB (1024 * MB)
/* siw copies a payload this short to the end of its header. */
#define SHORT 16

static int post(struct conn *c, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	return ibv_post_send(c->qp, &wr, &bad);
}

static int post_send_pair(struct conn *c, struct ibv_sge a, struct ibv_sge b, int flags)
{
	return post(c, (struct ibv_send_wr){ .opcode = IBV_WR_SEND, .send_flags = flags,
					     .sg_list = (struct ibv_sge[]){ a, b }, .num_sge = 2 });
}

/* Returns the status of the receive. */
static int peer_invalidates(struct rig *rig, const struct region *r)
{
	struct ibv_sge message = sge(&rig->peer, 0, 8);

	/* Some versions of siw's provider take the key from wr.rdma. */
	return rig_connect(rig, r) ?: conn_post_recv(&rig->near, sge(r, PAGE, 8)) ?:
	       -abs(post(&rig->far, (struct ibv_send_wr){
			.opcode = IBV_WR_SEND_WITH_INV, .sg_list = &message, .num_sge = 1,
			.invalidate_rkey = r->mr->rkey, .wr.rdma.rkey = r->mr->rkey })) ?:
	       conn_wait(&rig->near, NULL);
}

FIXTURE(both) {
	struct usage start;
	struct rig rig;
};

SHARE_SOFT_VARIANTS(both);

FIXTURE_SETUP(both)
{
	SHARE_SETUP();
	ASSERT_EQ(0, rig_open_small(&self->rig, DEV));
}

FIXTURE_TEARDOWN_PARENT(both)
{
	SHARE_TEARDOWN();
}

TEST_F(both, holder_cannot_invalidate)
{
	struct rig *rig = &self->rig;

	for (struct region *r = rig->shared; r <= &rig->view; r++) {
		struct op op = { .rkey = r->mr->rkey };
		struct ibv_send_wr wr = {
			.opcode = IBV_WR_LOCAL_INV,
			.send_flags = IBV_SEND_SIGNALED,
			.invalidate_rkey = r->mr->rkey,
		};

		ASSERT_EQ(0, rig_connect(rig, r));
		ASSERT_EQ(0, DEV->iwarp ? sq_post(&rig->near, SIW_OP_INVAL_STAG, &op) :
					  post(&rig->near, wr));
		EXPECT_LT(IBV_WC_SUCCESS, conn_wait(&rig->near, NULL));
		EXPECT_TRUE(peer_reads(rig, r, 0));
	}
}

TEST_F(both, peer_cannot_invalidate)
{
	struct rig *rig = &self->rig;

	for (struct region *r = rig->shared; r <= &rig->view; r++) {
		EXPECT_EQ(IBV_WC_REM_INV_REQ_ERR, peer_invalidates(rig, r));
		EXPECT_TRUE(peer_reads(rig, r, 0));
	}
}

TEST_F(both, post_send_command_refuses_fast_registration)
{
	struct rig *rig = &self->rig;
	struct ib_uverbs_post_send_resp resp;
	struct ib_uverbs_send_wr wr = { .opcode = RXE_WR_REG_MR };
	struct ib_uverbs_post_send cmd = { .wr_count = 1, .wqe_size = sizeof(wr) };
	char in[sizeof(cmd) + sizeof(wr)];

	ASSERT_EQ(0, rig_connect(rig, &rig->view));
	cmd.qp_handle = rig->near.qp->handle;
	memcpy(mempcpy(in, &cmd, sizeof(cmd)), &wr, sizeof(wr));
	EXPECT_EQ(-EINVAL, raw_write(RAW(rig->context), IB_USER_VERBS_CMD_POST_SEND,
				     in, sizeof(in), &resp, sizeof(resp)));
}

/* As ints, the lengths are -16 and 32: the 16 bytes that follow the view. */
TEST_F(both, length_of_2gib_or_more_is_out_of_bounds)
{
	struct rig *rig = &self->rig;

	ASSERT_EQ(0, rig_connect(rig, &rig->view));
	ASSERT_EQ(0, conn_post_recv(&rig->far, sge(&rig->peer, 0, PAGE)));
	post_send_pair(&rig->near, sge(&rig->view, VIEW_LENGTH, -16), sge(&rig->view, 0, 32),
		       IBV_SEND_SIGNALED);
	EXPECT_LT(IBV_WC_SUCCESS, conn_wait(&rig->near, NULL));
	EXPECT_NE(0, memcmp(rig->peer.bytes, rig->view.bytes + VIEW_LENGTH, 16));
}

TEST_F(both, short_payload_comes_from_the_mr)
{
	struct rig *rig = &self->rig;
	char *remapped = mem_map(2 * PAGE, 0, NULL);
	struct region r;
	struct op op;

	ASSERT_EQ(0, reg(&r, rig->view.mr->pd, remapped, 2 * PAGE, 0));
	ASSERT_EQ(0, rig_connect(rig, &r));
	memcpy(remapped, rig->pool.bytes, 2 * PAGE);
	op = rdma(IBV_WR_RDMA_WRITE, sge(&r, PAGE - 5, SHORT), &rig->peer, 0);

	/* First other memory is at the MR's address, and then none. */
	for (int prot = PROT_READ; prot >= PROT_NONE; prot--) {
		ASSERT_EQ(remapped, mmap(remapped, 2 * PAGE, prot,
					 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
		memset(rig->peer.bytes, 0, SHORT);
		ASSERT_EQ(0, conn_do(&rig->near, &op));
		EXPECT_EQ(0, memcmp(rig->peer.bytes, rig->pool.bytes + PAGE - 5, SHORT));
	}
}

/* siw sends a long message without a copy, unless it is signalled. */
TEST_F(both, send_gathers_from_a_view)
{
	const uint32_t length = 3 * PAGE, first_lengths[] = { PAGE + 1, 0 };
	struct rig *rig = &self->rig;

	ASSERT_EQ(0, rig_connect(rig, &rig->view));
	for (size_t i = 0; i < 2 * ARRAY_SIZE(first_lengths); i++) {
		uint32_t first = first_lengths[i / 2];

		memset(rig->peer.bytes, 0, POOL_SIZE);
		ASSERT_EQ(0, conn_post_recv(&rig->far, sge(&rig->peer, 0, POOL_SIZE)));
		ASSERT_EQ(0, post_send_pair(&rig->near, sge(&rig->view, 3, first),
					    sge(&rig->view, VIEW_LENGTH - length, length),
					    i % 2 ? IBV_SEND_SIGNALED : 0));
		ASSERT_EQ(0, conn_wait(&rig->far, NULL));
		EXPECT_EQ(0, memcmp(rig->peer.bytes, rig->view.bytes + 3, first));
		EXPECT_EQ(0, memcmp(rig->peer.bytes + first,
				    rig->view.bytes + VIEW_LENGTH - length, length));
	}
}

/* The teardown counts the pins. */
TEST_F(both, receive_with_an_empty_sge_leaves_no_pin)
{
	struct rig *rig = &self->rig;
	struct ibv_sge list[] = { sge(&rig->view, 0, 0), sge(&rig->view, 0, 64) };
	struct ibv_recv_wr *bad, wr = { .sg_list = list, .num_sge = 2 };
	struct op op = { .opcode = IBV_WR_SEND, .local = sge(&rig->peer, 0, 64) };

	ASSERT_EQ(0, rig_connect(rig, &rig->view));
	ASSERT_EQ(0, ibv_post_recv(rig->near.qp, &wr, &bad));
	ASSERT_EQ(0, conn_do(&rig->far, &op));
	ASSERT_EQ(0, conn_wait(&rig->near, NULL));
	EXPECT_EQ(0, memcmp(rig->view.bytes, rig->peer.bytes, 64));
}

/* The second request arrives while the first is being answered. */
TEST_F(both, empty_read_does_not_repeat_the_one_before)
{
	struct rig *rig = &self->rig;
	struct ibv_sge list[] = { sge(&rig->peer, 0, VIEW_LENGTH), sge(&rig->peer, 0, 0) };
	struct ibv_send_wr second = {
		.opcode = IBV_WR_RDMA_READ,
		.send_flags = IBV_SEND_SIGNALED,
		.sg_list = &list[1],
		.num_sge = 1,
		.wr.rdma = { rig->view.iova, rig->view.mr->rkey },
	}, first = second;

	first.sg_list = &list[0];
	first.next = &second;
	ASSERT_EQ(0, rig_connect(rig, &rig->view));
	for (int i = 0; i < 16; i++) {
		ASSERT_EQ(0, post(&rig->far, first));
		ASSERT_EQ(0, conn_wait(&rig->far, NULL));
		ASSERT_EQ(0, conn_wait(&rig->far, NULL));
	}
}

FIXTURE(roce) {
	struct usage start;
	struct rig rig;
};

FIXTURE_VARIANT(roce) { struct target *target; };
FIXTURE_VARIANT_ADD(roce, rxe) { &rxe_target };

FIXTURE_SETUP(roce)
{
	SHARE_SETUP();
	ASSERT_EQ(0, rig_open_small(&self->rig, DEV));
}

FIXTURE_TEARDOWN_PARENT(roce)
{
	SHARE_TEARDOWN();
}

TEST_F(roce, queue_refuses_fast_registration)
{
	struct rig *rig = &self->rig;

	ASSERT_EQ(0, rig_connect(rig, &rig->view));
	ASSERT_EQ(0, sq_post(&rig->near, RXE_WR_REG_MR, &(struct op){}));
	EXPECT_LT(IBV_WC_SUCCESS, conn_wait(&rig->near, NULL));
}

/* The window is in the view's PD, as a shareable one can have none. */
TEST_F(roce, window_binds_to_nothing_shared)
{
	struct rig *rig = &self->rig;
	struct ibv_mw *mw = ibv_alloc_mw(rig->view.mr->pd, IBV_MW_TYPE_2);
	struct region own;
	struct {
		struct region *target, *qp_in;
		bool works;
	} binds[] = {
		{ &rig->view, &rig->view, false },
		{ &rig->pool, &rig->view, false },
		{ &rig->pool, &rig->pool, false },
		{ &own, &own, true },
	};

	ASSERT_NE(NULL, mw);
	ASSERT_EQ(0, reg(&own, mw->pd, rig->peer.bytes, PAGE, ACCESS_RW | IBV_ACCESS_MW_BIND));
	for (size_t i = 0; i < ARRAY_SIZE(binds); i++) {
		struct region *r = binds[i].target;

		ASSERT_EQ(0, rig_connect(rig, binds[i].qp_in));
		ASSERT_EQ(0, post(&rig->near, (struct ibv_send_wr){
			.opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED,
			.bind_mw = { mw, ibv_inc_rkey(mw->rkey),
				     { r->mr, r->iova, 8, IBV_ACCESS_REMOTE_ATOMIC } } }));
		EXPECT_EQ(binds[i].works, conn_wait(&rig->near, NULL) == IBV_WC_SUCCESS);
	}
	/* Some versions of rxe free a QP that still has a window bound to it. */
	EXPECT_EQ(0, ibv_dealloc_mw(mw));
	EXPECT_EQ(0, rig_release(rig));
}

/* Returns the status of the peer's request for 8 bytes at @offset of @r. */
static int peer_does_raw(struct rig *rig, unsigned int opcode, struct region *r, uint64_t offset)
{
	struct ibv_qp_attr attr = { .qp_access_flags = ACCESS_ALL | ACCESS_FLUSH_GLOBAL };
	struct op op = rdma(0, sge(&rig->peer, 0, 8), r, offset);

	op.swap = ~offset;
	return rig_connect(rig, r) ?: -ibv_modify_qp(rig->near.qp, &attr, IBV_QP_ACCESS_FLAGS) ?:
	       sq_post(&rig->far, opcode, &op) ?: conn_wait(&rig->far, NULL);
}

TEST_F(roce, atomic_write_stays_in_the_view)
{
	struct rig *rig = &self->rig;
	uint64_t last = VIEW_LENGTH - 8, value = ~last;
	char *expected = mem_map(POOL_SIZE, 0, NULL);

	ASSERT_NE(NULL, expected);
	memcpy(expected, rig->pool.bytes, POOL_SIZE);
	memcpy(expected + VIEW_OFFSET + last, &value, sizeof(value));
	EXPECT_EQ(0, peer_does_raw(rig, RXE_WR_ATOMIC_WRITE, &rig->view, last));
	EXPECT_EQ(IBV_WC_REM_ACCESS_ERR,
		  peer_does_raw(rig, RXE_WR_ATOMIC_WRITE, &rig->view, VIEW_LENGTH));
	EXPECT_EQ(IBV_WC_REM_INV_REQ_ERR, peer_does_raw(rig, RXE_WR_ATOMIC_WRITE, &rig->view, 4));
	EXPECT_EQ(0, memcmp(expected, rig->pool.bytes, POOL_SIZE));
}

TEST_F(roce, view_does_not_inherit_the_right_to_flush)
{
	struct rig *rig = &self->rig;

	EXPECT_EQ(0, peer_does_raw(rig, RXE_WR_FLUSH, &rig->pool, 0));
	EXPECT_EQ(IBV_WC_REM_ACCESS_ERR, peer_does_raw(rig, RXE_WR_FLUSH, &rig->view, 0));
}

TEST_F(roce, cq_overflow_does_not_hold_the_mr)
{
	struct rig *rig = &self->rig;
	struct op op = rdma(IBV_WR_RDMA_WRITE_WITH_IMM, sge(&rig->peer, 0, 8), &rig->pool, 0);
	struct ibv_async_event event;
	time_t start;

	ASSERT_EQ(0, rig_connect(rig, &rig->pool));
	ASSERT_EQ(0, ibv_resize_cq(rig->near.cq, 1));
	for (int i = 0; i <= rig->near.cq->cqe; i++) {
		ASSERT_EQ(0, conn_post_recv(&rig->near, sge(&rig->pool, 0, 0)));
		ASSERT_EQ(0, conn_post(&rig->far, &op));
	}
	ASSERT_EQ(0, wait_readable(rig->context->async_fd));
	ASSERT_EQ(0, ibv_get_async_event(rig->context, &event));
	ibv_ack_async_event(&event);
	ASSERT_EQ(IBV_EVENT_CQ_ERR, event.event_type);

	/* rxe gives up on an MR's users after 50 s, and reports success. */
	start = time(NULL);
	EXPECT_EQ(0, rig_release(rig));
	EXPECT_GT(45, time(NULL) - start);
}

FIXTURE(iwarp) {
	struct usage start;
	struct rig rig;
};

FIXTURE_VARIANT(iwarp) { struct target *target; };
FIXTURE_VARIANT_ADD(iwarp, siw) { &siw_target };

FIXTURE_SETUP(iwarp)
{
	SHARE_SETUP();
	ASSERT_EQ(0, rig_open_small(&self->rig, DEV));
}

FIXTURE_TEARDOWN_PARENT(iwarp)
{
	SHARE_TEARDOWN();
}

TEST_F(iwarp, queue_refuses_internal_opcodes)
{
	const unsigned int opcodes[] = { SIW_OP_REG_MR, SIW_OP_FETCH_AND_ADD, SIW_OP_COMP_AND_SWAP,
					 SIW_OP_RECEIVE, SIW_OP_READ_RESPONSE };
	struct rig *rig = &self->rig;
	struct op op = { .local = sge(&rig->view, 0, 8), .rkey = rig->view.mr->rkey };

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		ASSERT_EQ(0, rig_connect(rig, &rig->view));
		EXPECT_EQ(-EINVAL, sq_post(&rig->near, opcodes[i], &op))
			TH_LOG("opcode %u", opcodes[i]);
	}
}

TEST_F(iwarp, ordinary_mr_can_be_invalidated)
{
	struct rig *rig = &self->rig;
	struct region own;

	ASSERT_EQ(0, reg(&own, rig->view.mr->pd, rig->pool.bytes, POOL_SIZE, ACCESS_RW));
	EXPECT_TRUE(peer_reads(rig, &own, 0));
	EXPECT_EQ(0, peer_invalidates(rig, &own));
	EXPECT_FALSE(peer_reads(rig, &own, 0));
}

TEST_F(iwarp, iova_counts_in_shareable_pds_only)
{
	struct rig *rig = &self->rig;

	for (struct region *r = rig->shared; r <= &rig->view; r++) {
		struct region by_va = rig->pool, by_iova;

		by_va.mr = ibv_reg_mr_iova(r->mr->pd, by_va.bytes, POOL_SIZE, MB, ACCESS_RW);
		ASSERT_NE(NULL, by_va.mr);
		by_iova = (struct region){ by_va.mr, MB, by_va.bytes };
		EXPECT_EQ(r == &rig->pool, peer_reads(rig, &by_iova, 0));
		EXPECT_EQ(r != &rig->pool, peer_reads(rig, &by_va, 0));
	}
}

/* Each region is one huge page mapped over and over, so it takes no memory. */
#define LARGE_SIZE (GB + 2 * mem_huge_page_size())

static void *map_large(void)
{
	size_t huge = mem_huge_page_size();
	char *start = mmap(NULL, LARGE_SIZE + huge, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd;

	if (start == MAP_FAILED || !mem_map(huge, MFD_HUGETLB, &fd))
		return NULL;
	start += -(uintptr_t)start % huge;
	for (size_t at = 0; start && at < LARGE_SIZE; at += huge) {
		if (mmap(start + at, huge, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED,
			 fd, 0) == MAP_FAILED)
			start = NULL;
	}
	close(fd);
	return start;
}

FIXTURE(large) {
	struct usage start;
	struct rig rig;
};

SHARE_SOFT_VARIANTS(large);

FIXTURE_SETUP(large)
{
	SHARE_SETUP();
	if (!mem_huge_page_size() || mem_add_huge_pages(2))
		SKIP(_exit(KSFT_SKIP), "needs two huge pages");
}

FIXTURE_TEARDOWN_PARENT(large)
{
	SHARE_TEARDOWN();
	EXPECT_EQ(0, mem_add_huge_pages(-2));
}

static int rig_open_large(struct rig *rig, const struct dev *dev)
{
	return rig_open(rig, dev, map_large(), map_large(), LARGE_SIZE, LARGE_SIZE - VIEW_OFFSET);
}

TEST_F(large, mr_over_1gib_works_to_its_end)
{
	struct rig *rig = &self->rig;

	ASSERT_EQ(0, rig_open_large(rig, DEV));
	mem_fill(rig->pool.bytes + LARGE_SIZE - PAGE, PAGE, 1);
	EXPECT_TRUE(peer_reads(rig, &rig->pool, LARGE_SIZE - 64));
	EXPECT_TRUE(peer_reads(rig, &rig->view, LARGE_SIZE - VIEW_OFFSET - 64));
}

static bool has_landed(void *byte)
{
	return __atomic_load_n((char *)byte, __ATOMIC_RELAXED);
}

/* On siw the WRITE has the last reference, and drops it in the receive path. */
TEST_F(large, view_and_parent_go_during_a_write)
{
	struct rig *rig = &self->rig;
	struct ibv_wc wc;
	struct op op;
	bool ended;

	ASSERT_EQ(0, rig_open_large(rig, DEV));
	ASSERT_EQ(0, rig_connect(rig, &rig->view));
	rig->peer.bytes[0] = 1;
	op = rdma(IBV_WR_RDMA_WRITE, sge(&rig->peer, 0, GB), &rig->view, 0);
	ASSERT_EQ(0, conn_post(&rig->far, &op));
	ASSERT_EQ(0, wait_until(has_landed, rig->view.bytes));
	ASSERT_EQ(0, rig_release(rig));

	/* Without preemption, siw's sender keeps its CPU until the WRITE ends. */
	ended = ibv_poll_cq(rig->far.cq, 1, &wc) == 1;
	if (ended && wc.status == IBV_WC_SUCCESS)
		SKIP(return, "the WRITE ended before its key went");
	EXPECT_LT(IBV_WC_SUCCESS, ended ? (int)wc.status : conn_wait(&rig->far, NULL));
}

SHARE_MAIN
