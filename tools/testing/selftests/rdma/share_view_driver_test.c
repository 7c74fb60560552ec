// SPDX-License-Identifier: GPL-2.0
/* On rxe and siw, no work request can change a view or reach outside it. */
#include "lib/view.h"
#include "share_rig.h"

#define VIEW_IOVA (7 * MB + 40)

/* Makes the rig's own MR a view, in a private PD, of a new @parent. */
static void view_slice(struct __test_metadata *_metadata, struct rig *rig, const struct dev *dev,
		       struct region *parent, size_t size, size_t length)
{
	struct ibv_pd *pd = ibv_alloc_pd(rig->context);
	int fd = rig_share(rig, dev, parent, size);
	struct ib_uverbs_share_mr_info info;

	ASSERT_NE(NULL, pd);
	ASSERT_LE(0, fd);
	rig->own = (struct region){ NULL, VIEW_IOVA, rig->pool + SLICE_OFFSET };
	rig->own.mr = share_view_mr(pd, fd, RANGE(SLICE_OFFSET, length, ACCESS_RW), &rig->own.iova,
				    &info);
	ASSERT_NE(NULL, rig->own.mr);
	close(fd);
}

FIXTURE(both) {
	struct usage start;
	struct rig rig;
	struct region parent;
};

SOFT_VARIANTS(both);

FIXTURE_SETUP(both)
{
	TARGET_SETUP();
	ASSERT_EQ(0, rig_open_small(&self->rig, DEV));
	view_slice(_metadata, &self->rig, DEV, &self->parent, POOL_SIZE, SLICE_LENGTH);
}

FIXTURE_TEARDOWN_PARENT(both)
{
	TARGET_TEARDOWN();
}

TEST_F(both, holder_cannot_invalidate)
{
	check_holder_cannot_invalidate(_metadata, &self->rig);
}

TEST_F(both, peer_cannot_invalidate)
{
	struct rig *rig = &self->rig;

	EXPECT_EQ(IBV_WC_REM_INV_REQ_ERR, peer_invalidates(rig, &rig->own));
	EXPECT_TRUE(peer_reads(rig, &rig->own, 0));
}

TEST_F(both, sum_of_lengths_does_not_wrap)
{
	check_sum_of_lengths(_metadata, &self->rig);
}

TEST_F(both, send_gathers_from_a_view)
{
	check_gather(_metadata, &self->rig);
}

FIXTURE(roce) {
	struct usage start;
	struct rig rig;
	struct region parent;
};

ONE_VARIANT(roce, rxe);

FIXTURE_SETUP(roce)
{
	TARGET_SETUP();
	ASSERT_EQ(0, rig_open_small(&self->rig, DEV));
	view_slice(_metadata, &self->rig, DEV, &self->parent, POOL_SIZE, SLICE_LENGTH);
}

FIXTURE_TEARDOWN_PARENT(roce)
{
	TARGET_TEARDOWN();
}

TEST_F(roce, window_binds_to_no_view)
{
	struct rig *rig = &self->rig;
	struct ibv_mw *mw = ibv_alloc_mw(rig->own.mr->pd, IBV_MW_TYPE_2);
	struct region private;

	ASSERT_NE(NULL, mw);
	ASSERT_EQ(0, reg(&private, mw->pd, rig->peer.bytes, PAGE, ACCESS_RW | IBV_ACCESS_MW_BIND));
	EXPECT_LT(IBV_WC_SUCCESS, bind_window(rig, mw, &rig->own, &rig->own));
	EXPECT_EQ(IBV_WC_SUCCESS, bind_window(rig, mw, &private, &private));
	EXPECT_EQ(0, ibv_dealloc_mw(mw));
	EXPECT_EQ(0, ibv_dereg_mr(rig->own.mr));
}

/* Returns the status of the peer's request for 8 bytes at @offset of @r. */
static int peer_does_raw(struct rig *rig, unsigned int opcode, struct region *r, uint64_t offset)
{
	struct ibv_qp_attr attr = { .qp_access_flags = ACCESS_ALL | ACCESS_FLUSH_GLOBAL };
	struct op op = rdma(0, sge(&rig->peer, 0, 8), r, offset);

	op.swap = ~offset;
	return TRY(rig_connect(rig, r)) ?:
	       TRY(-ibv_modify_qp(rig->near.qp, &attr, IBV_QP_ACCESS_FLAGS)) ?:
	       TRY(sq_post(&rig->far, opcode, &op)) ?:
	       conn_wait(&rig->far, NULL);
}

TEST_F(roce, atomic_write_stays_in_the_view)
{
	struct rig *rig = &self->rig;
	uint64_t last = SLICE_LENGTH - 8, value = ~last;
	char *expected = mem_map(POOL_SIZE, 0, NULL);

	ASSERT_NE(NULL, expected);
	memcpy(expected, rig->pool, POOL_SIZE);
	memcpy(expected + SLICE_OFFSET + last, &value, sizeof(value));
	EXPECT_EQ(0, peer_does_raw(rig, RXE_WR_ATOMIC_WRITE, &rig->own, last));
	EXPECT_EQ(IBV_WC_REM_ACCESS_ERR,
		  peer_does_raw(rig, RXE_WR_ATOMIC_WRITE, &rig->own, SLICE_LENGTH));
	EXPECT_EQ(IBV_WC_REM_INV_REQ_ERR, peer_does_raw(rig, RXE_WR_ATOMIC_WRITE, &rig->own, 4));
	EXPECT_EQ(0, memcmp(expected, rig->pool, POOL_SIZE));
}

TEST_F(roce, view_does_not_inherit_the_right_to_flush)
{
	struct rig *rig = &self->rig;

	EXPECT_EQ(0, peer_does_raw(rig, RXE_WR_FLUSH, &self->parent, 0));
	EXPECT_EQ(IBV_WC_REM_ACCESS_ERR, peer_does_raw(rig, RXE_WR_FLUSH, &rig->own, 0));
}

FIXTURE(large) {
	struct usage start;
	struct rig rig;
	struct region parent;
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

TEST_F(large, view_over_1gib_works_to_its_end)
{
	struct rig *rig = &self->rig;

	ASSERT_EQ(0, rig_open_large(rig, DEV));
	view_slice(_metadata, rig, DEV, &self->parent, LARGE_SIZE, LARGE_SIZE - SLICE_OFFSET);
	mem_fill(rig->pool + LARGE_SIZE - PAGE, PAGE, 1);
	EXPECT_TRUE(peer_reads(rig, &self->parent, LARGE_SIZE - 64));
	EXPECT_TRUE(peer_reads(rig, &rig->own, LARGE_SIZE - SLICE_OFFSET - 64));
}

SHARE_MAIN
