// SPDX-License-Identifier: GPL-2.0
/* No work request makes rxe trust a user's pointer, or free or hold the wrong thing. */
#include <time.h>

#include "lib/raw.h"
#include "lib/sq.h"
#include "rig.h"

FIXTURE(roce) {
	struct usage start;
	struct rig rig;
};

ONE_VARIANT(roce, rxe);

FIXTURE_SETUP(roce)
{
	TARGET_SETUP();
	ASSERT_EQ(0, rig_open_slice(&self->rig, DEV));
}

FIXTURE_TEARDOWN_PARENT(roce)
{
	TARGET_TEARDOWN();
}

TEST_F(roce, queue_refuses_fast_registration)
{
	struct rig *rig = &self->rig;

	ASSERT_EQ(0, rig_connect(rig, &rig->own));
	ASSERT_EQ(0, sq_post(&rig->near, RXE_WR_REG_MR, &(struct op){}));
	EXPECT_LT(IBV_WC_SUCCESS, conn_wait(&rig->near, NULL));
}

TEST_F(roce, queue_needs_a_response_buffer)
{
	uint32_t size = 1, vector = 0;
	uint64_t user_handle = 0;
	char room[RAW_DRIVER_ROOM];
	union raw_req req;
	struct raw ctx;

	ASSERT_EQ(0, raw_open(&ctx, DEV->ibv->dev_name, DEV->driver_id));
	for (int null = 0; null < 2; null++) {
		raw_req_init(&req, &ctx, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE);
		raw_req_in(&req, UVERBS_ATTR_CREATE_CQ_CQE, &size, sizeof(size));
		raw_req_in(&req, UVERBS_ATTR_CREATE_CQ_USER_HANDLE, &user_handle,
			   sizeof(user_handle));
		raw_req_in(&req, UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, &vector, sizeof(vector));
		raw_req_out(&req, UVERBS_ATTR_CREATE_CQ_RESP_CQE, &size, sizeof(size));
		raw_req_out(&req, UVERBS_ATTR_UHW_OUT, null ? NULL : room, sizeof(room));
		EXPECT_EQ(null ? -EINVAL : 0,
			  raw_call_for_handle(&ctx, &req, UVERBS_ATTR_CREATE_CQ_HANDLE));
	}
}

TEST_F(roce, cq_overflow_does_not_hold_the_mr)
{
	struct rig *rig = &self->rig;
	struct op op = rdma(IBV_WR_RDMA_WRITE_WITH_IMM, sge(&rig->peer, 0, 8), &rig->own, 0);
	struct ibv_async_event event;
	time_t start;

	ASSERT_EQ(0, rig_connect(rig, &rig->own));
	ASSERT_EQ(0, ibv_resize_cq(rig->near.cq, 1));
	for (int i = 0; i <= rig->near.cq->cqe; i++) {
		ASSERT_EQ(0, conn_post_recv(&rig->near, sge(&rig->own, 0, 0)));
		ASSERT_EQ(0, conn_post(&rig->far, &op));
	}
	ASSERT_EQ(0, wait_readable(rig->context->async_fd));
	ASSERT_EQ(0, ibv_get_async_event(rig->context, &event));
	ibv_ack_async_event(&event);
	ASSERT_EQ(IBV_EVENT_CQ_ERR, event.event_type);

	/* rxe gives up on an MR's users after 50 s, and reports success. */
	start = time(NULL);
	EXPECT_EQ(0, ibv_dereg_mr(rig->own.mr));
	EXPECT_GT(45, time(NULL) - start);
}

TEST_F(roce, qp_is_busy_while_a_window_is_bound)
{
	struct rig *rig = &self->rig;
	struct ibv_mw *mw = ibv_alloc_mw(rig->own.mr->pd, IBV_MW_TYPE_2);
	struct region r;

	ASSERT_NE(NULL, mw);
	ASSERT_EQ(0, reg(&r, mw->pd, rig->pool, PAGE, ACCESS_RW | IBV_ACCESS_MW_BIND));
	ASSERT_EQ(0, bind_window(rig, mw, &r, &r));
	ASSERT_EQ(EBUSY, ibv_destroy_qp(rig->near.qp));
	EXPECT_EQ(0, ibv_dealloc_mw(mw));
	EXPECT_EQ(0, conn_close(&rig->near));
}

static int invalidate(struct conn *c, uint32_t rkey)
{
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_LOCAL_INV,
		.send_flags = IBV_SEND_SIGNALED,
		.invalidate_rkey = rkey,
	};

	return TRY(post(c, wr)) ?: conn_wait(c, NULL);
}

TEST_F(roce, free_window_can_be_invalidated)
{
	struct rig *rig = &self->rig;
	struct ibv_mw *mw = ibv_alloc_mw(rig->own.mr->pd, IBV_MW_TYPE_2);

	ASSERT_NE(NULL, mw);
	ASSERT_EQ(0, rig_connect(rig, &rig->own));
	EXPECT_EQ(IBV_WC_SUCCESS, invalidate(&rig->near, mw->rkey));
}

TEST_F(roce, window_of_another_pd_cannot_be_invalidated)
{
	struct rig *rig = &self->rig;
	struct ibv_mw *mw = ibv_alloc_mw(rig->own.mr->pd, IBV_MW_TYPE_2);
	struct region r;

	ASSERT_NE(NULL, mw);
	ASSERT_EQ(0, reg(&r, mw->pd, rig->pool, PAGE, ACCESS_RW | IBV_ACCESS_MW_BIND));
	ASSERT_EQ(0, bind_window(rig, mw, &r, &r));
	EXPECT_LT(IBV_WC_SUCCESS, invalidate(&rig->far, ibv_inc_rkey(mw->rkey)));
	EXPECT_EQ(IBV_WC_SUCCESS, invalidate(&rig->near, ibv_inc_rkey(mw->rkey)));
}

SOFT_MAIN
