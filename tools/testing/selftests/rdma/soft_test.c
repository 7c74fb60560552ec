// SPDX-License-Identifier: GPL-2.0
/* What rxe and siw must both get right, whatever a work request says. */
#include "lib/raw.h"
#include "lib/sq.h"
#include "rig.h"

/* siw copies a payload this short to the end of its header. */
#define SHORT 16

FIXTURE(soft) {
	struct usage start;
	struct rig rig;
};

SOFT_VARIANTS(soft);

FIXTURE_SETUP(soft)
{
	TARGET_SETUP();
	ASSERT_EQ(0, rig_open_slice(&self->rig, DEV));
}

FIXTURE_TEARDOWN_PARENT(soft)
{
	TARGET_TEARDOWN();
}

TEST_F(soft, post_send_command_refuses_fast_registration)
{
	struct rig *rig = &self->rig;
	struct ib_uverbs_post_send_resp resp;
	struct ib_uverbs_send_wr wr = { .opcode = RXE_WR_REG_MR };
	struct ib_uverbs_post_send cmd = { .wr_count = 1, .wqe_size = sizeof(wr) };
	char in[sizeof(cmd) + sizeof(wr)];

	ASSERT_EQ(0, rig_connect(rig, &rig->own));
	cmd.qp_handle = rig->near.qp->handle;
	memcpy(mempcpy(in, &cmd, sizeof(cmd)), &wr, sizeof(wr));
	EXPECT_EQ(-EINVAL, raw_write(RAW(rig->context), IB_USER_VERBS_CMD_POST_SEND,
				     in, sizeof(in), &resp, sizeof(resp)));
}

TEST_F(soft, sum_of_lengths_does_not_wrap)
{
	check_sum_of_lengths(_metadata, &self->rig);
}

TEST_F(soft, short_payload_comes_from_the_mr)
{
	struct rig *rig = &self->rig;
	char *remapped = mem_map(2 * PAGE, 0, NULL);
	struct region r;
	struct op op;

	ASSERT_EQ(0, reg(&r, rig->own.mr->pd, remapped, 2 * PAGE, 0));
	ASSERT_EQ(0, rig_connect(rig, &r));
	memcpy(remapped, rig->pool, 2 * PAGE);
	op = rdma(IBV_WR_RDMA_WRITE, sge(&r, PAGE - 5, SHORT), &rig->peer, 0);

	/* First other memory is at the MR's address, and then none. */
	for (int prot = PROT_READ; prot >= PROT_NONE; prot--) {
		ASSERT_EQ(remapped, mmap(remapped, 2 * PAGE, prot,
					 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
		memset(rig->peer.bytes, 0, SHORT);
		ASSERT_EQ(0, conn_do(&rig->near, &op));
		EXPECT_EQ(0, memcmp(rig->peer.bytes, rig->pool + PAGE - 5, SHORT));
	}
}

TEST_F(soft, send_gathers_around_an_empty_sge)
{
	check_gather(_metadata, &self->rig);
}

/* The teardown counts the pins. */
TEST_F(soft, receive_with_an_empty_sge_leaves_no_pin)
{
	struct rig *rig = &self->rig;
	struct ibv_sge list[] = { sge(&rig->own, 0, 0), sge(&rig->own, 0, 64) };
	struct ibv_recv_wr *bad, wr = { .sg_list = list, .num_sge = 2 };
	struct op op = { .opcode = IBV_WR_SEND, .local = sge(&rig->peer, 0, 64) };

	ASSERT_EQ(0, rig_connect(rig, &rig->own));
	ASSERT_EQ(0, ibv_post_recv(rig->near.qp, &wr, &bad));
	ASSERT_EQ(0, conn_do(&rig->far, &op));
	ASSERT_EQ(0, conn_wait(&rig->near, NULL));
	EXPECT_EQ(0, memcmp(rig->own.bytes, rig->peer.bytes, 64));
}

/* The second request arrives while the first is being answered. */
TEST_F(soft, empty_read_does_not_repeat_the_one_before)
{
	struct rig *rig = &self->rig;
	struct ibv_sge list[] = { sge(&rig->peer, 0, SLICE_LENGTH), sge(&rig->peer, 0, 0) };
	struct ibv_send_wr second = {
		.opcode = IBV_WR_RDMA_READ,
		.send_flags = IBV_SEND_SIGNALED,
		.sg_list = &list[1],
		.num_sge = 1,
		.wr.rdma = { rig->own.iova, rig->own.mr->rkey },
	}, first = second;

	first.sg_list = &list[0];
	first.next = &second;
	ASSERT_EQ(0, rig_connect(rig, &rig->own));
	for (int i = 0; i < 16; i++) {
		ASSERT_EQ(0, post(&rig->far, first));
		ASSERT_EQ(0, conn_wait(&rig->far, NULL));
		ASSERT_EQ(0, conn_wait(&rig->far, NULL));
	}
}

TEST_F(soft, read_needs_the_right)
{
	struct rig *rig = &self->rig;
	struct region closed;

	ASSERT_EQ(0, reg(&closed, rig->own.mr->pd, rig->own.bytes, PAGE, IBV_ACCESS_LOCAL_WRITE));
	EXPECT_TRUE(peer_reads(rig, &rig->own, 0));
	EXPECT_FALSE(peer_reads(rig, &closed, 0));
	EXPECT_NE(0, memcmp(rig->peer.bytes, closed.bytes, 64));
}

TEST_F(soft, mr_registered_by_ioctl_knows_its_range)
{
	struct rig *rig = &self->rig;
	struct raw *ctx = RAW(rig->context);
	struct ibv_mr copy = *rig->own.mr;
	struct region r = { &copy, rig->own.iova, rig->own.bytes };
	uint64_t iova = 0, length = 0;
	union raw_req req;
	int mr;

	mr = raw_reg_mr_by_ioctl(ctx, copy.pd->handle, r.bytes, PAGE, r.iova, ACCESS_RW);
	if (mr == -EPROTONOSUPPORT)
		SKIP(return, "this kernel registers by write() alone");
	ASSERT_LE(0, mr);

	raw_req_init(&req, ctx, UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR);
	raw_req_handle(&req, UVERBS_ATTR_QUERY_MR_HANDLE, mr);
	raw_req_out(&req, UVERBS_ATTR_QUERY_MR_RESP_LKEY, &copy.lkey, sizeof(copy.lkey));
	raw_req_out(&req, UVERBS_ATTR_QUERY_MR_RESP_RKEY, &copy.rkey, sizeof(copy.rkey));
	raw_req_out(&req, UVERBS_ATTR_QUERY_MR_RESP_LENGTH, &length, sizeof(length));
	raw_req_out(&req, UVERBS_ATTR_QUERY_MR_RESP_IOVA, &iova, sizeof(iova));
	ASSERT_EQ(0, raw_call(ctx, &req));
	EXPECT_EQ(PAGE, length);
	EXPECT_EQ(r.iova, iova);
	EXPECT_TRUE(peer_reads(rig, &r, 0));
}

FIXTURE(large) {
	struct usage start;
	struct rig rig;
};

SOFT_VARIANTS(large);

FIXTURE_SETUP(large)
{
	TARGET_SETUP();
	if (!mem_huge_page_size() || mem_add_huge_pages(2))
		SKIP(_exit(KSFT_SKIP), "needs two huge pages");
}

FIXTURE_TEARDOWN_PARENT(large)
{
	TARGET_TEARDOWN();
	EXPECT_EQ(0, mem_add_huge_pages(-2));
}

TEST_F(large, mr_over_1gib_works_to_its_end)
{
	struct rig *rig = &self->rig;

	ASSERT_EQ(0, rig_open_large(rig, DEV));
	ASSERT_EQ(0, reg(&rig->own, ibv_alloc_pd(rig->context), rig->pool, LARGE_SIZE, ACCESS_RW));
	mem_fill(rig->pool + LARGE_SIZE - PAGE, PAGE, 2);
	EXPECT_TRUE(peer_reads(rig, &rig->own, LARGE_SIZE - 64));
}

SOFT_MAIN
