// SPDX-License-Identifier: GPL-2.0
/* On rxe and siw, no work request can change a shared key. */
#include "share_rig.h"

FIXTURE(both) {
	struct usage start;
	struct rig rig;
};

SOFT_VARIANTS(both);

FIXTURE_SETUP(both)
{
	TARGET_SETUP();
	ASSERT_EQ(0, rig_open_small(&self->rig, DEV));
	ASSERT_LE(0, rig_share(&self->rig, DEV, &self->rig.own, POOL_SIZE));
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

FIXTURE(roce) {
	struct usage start;
	struct rig rig;
};

ONE_VARIANT(roce, rxe);

FIXTURE_SETUP(roce)
{
	TARGET_SETUP();
	ASSERT_EQ(0, rig_open_small(&self->rig, DEV));
	ASSERT_LE(0, rig_share(&self->rig, DEV, &self->rig.own, POOL_SIZE));
}

FIXTURE_TEARDOWN_PARENT(roce)
{
	TARGET_TEARDOWN();
}

/* The window is in a private PD, as a shareable one can have none. */
TEST_F(roce, window_binds_to_no_shared_mr)
{
	struct rig *rig = &self->rig;
	struct ibv_pd *pd = ibv_alloc_pd(rig->context);
	struct region private;
	struct ibv_mw *mw;

	ASSERT_EQ(0, reg(&private, pd, rig->peer.bytes, PAGE, ACCESS_RW | IBV_ACCESS_MW_BIND));
	mw = ibv_alloc_mw(pd, IBV_MW_TYPE_2);
	ASSERT_NE(NULL, mw);
	EXPECT_LT(IBV_WC_SUCCESS, bind_window(rig, mw, &rig->own, &private));
	EXPECT_LT(IBV_WC_SUCCESS, bind_window(rig, mw, &rig->own, &rig->own));
	EXPECT_EQ(IBV_WC_SUCCESS, bind_window(rig, mw, &private, &private));
	EXPECT_EQ(0, ibv_dealloc_mw(mw));
	EXPECT_EQ(0, ibv_dereg_mr(rig->own.mr));
}

FIXTURE(iwarp) {
	struct usage start;
	struct rig rig;
};

ONE_VARIANT(iwarp, siw);

FIXTURE_SETUP(iwarp)
{
	TARGET_SETUP();
	ASSERT_EQ(0, rig_open_small(&self->rig, DEV));
	ASSERT_LE(0, rig_share(&self->rig, DEV, &self->rig.own, POOL_SIZE));
}

FIXTURE_TEARDOWN_PARENT(iwarp)
{
	TARGET_TEARDOWN();
}

TEST_F(iwarp, iova_counts_in_shareable_pds_only)
{
	struct rig *rig = &self->rig;

	for (int shareable = 0; shareable < 2; shareable++) {
		struct ibv_pd *pd = shareable ? rig->own.mr->pd : ibv_alloc_pd(rig->context);
		struct region by_va = rig->own, by_iova;

		ASSERT_NE(NULL, pd);
		by_va.mr = ibv_reg_mr_iova(pd, by_va.bytes, POOL_SIZE, MB, ACCESS_RW);
		ASSERT_NE(NULL, by_va.mr);
		by_iova = (struct region){ by_va.mr, MB, by_va.bytes };
		EXPECT_EQ(shareable, peer_reads(rig, &by_iova, 0));
		EXPECT_EQ(!shareable, peer_reads(rig, &by_va, 0));
	}
}

SHARE_MAIN
