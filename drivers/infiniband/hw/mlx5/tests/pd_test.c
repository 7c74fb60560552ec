// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What a shareable PD changes for itself and for the queues in it */
#include "fixture.h"

struct qp_kind {
	const char *name;
	enum ib_qp_type type;
	u32 flags;
	bool srq;
	/* The directions that scatter to the CQE in an ordinary PD */
	bool requester;
	bool responder;
};

static const struct qp_kind qp_kinds[] = {
	{ "rc", IB_QPT_RC, 0, false, true, true },
	{ "rc-srq", IB_QPT_RC, 0, true, true, true },
	{ "uc", IB_QPT_UC, 0, false, false, true },
	{ "ud", IB_QPT_UD, 0, false, false, false },
	{ "dci", IB_QPT_DRIVER, MLX5_QP_FLAG_TYPE_DCI, false, true, false },
	{ "dct", IB_QPT_DRIVER, MLX5_QP_FLAG_TYPE_DCT, true, false, true },
};

KUNIT_ARRAY_PARAM_DESC(qp_kind, qp_kinds, name);

static u16 uid_for(struct ib_pd *pd)
{
	return pd->flags & IB_PD_SHAREABLE ? 0 : DEVX_UID;
}

static struct ib_srq *create_srq(struct fixture *f, struct ib_pd *pd)
{
	struct ib_srq_init_attr attr = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct mlx5_ib_create_srq cmd = {
		.buf_addr = user_page(f, USER_QUEUE),
		.db_addr = user_page(f, USER_DOORBELL),
	};
	struct ib_udata *udata = fixture_udata(f, &cmd, sizeof(cmd));
	struct mlx5_ib_srq *srq;

	srq = kunit_kzalloc(f->test, sizeof(*srq), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(f->test, srq);
	srq->ibsrq.device = pd->device;
	srq->ibsrq.pd = pd;
	KUNIT_ASSERT_EQ(f->test, 0,
			pd->device->ops.create_srq(&srq->ibsrq, &attr, udata));
	KUNIT_EXPECT_EQ(f->test, f->fw.last_uid, uid_for(pd));
	return &srq->ibsrq;
}

/* Ask for scatter-to-CQE in both directions, as libmlx5 can. */
static struct ib_qp *create_qp(struct fixture *f, const struct qp_kind *kind,
			       struct ib_pd *pd, struct ib_srq *srq)
{
	struct ib_qp_init_attr attr = {
		.qp_type = kind->type,
		.send_cq = &f->cq.ibcq,
		.recv_cq = &f->cq.ibcq,
		.srq = srq,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
	};
	struct mlx5_ib_create_qp cmd = {
		.buf_addr = user_page(f, USER_QUEUE),
		.db_addr = user_page(f, USER_DOORBELL),
		.sq_wqe_count = 1,
		.flags = kind->flags | MLX5_QP_FLAG_UAR_PAGE_INDEX |
			 MLX5_QP_FLAG_SCATTER_CQE |
			 MLX5_QP_FLAG_ALLOW_SCATTER_CQE,
	};
	struct ib_udata *udata = fixture_udata(f, &cmd, sizeof(cmd));
	struct mlx5_ib_qp *qp;

	qp = kunit_kzalloc(f->test, sizeof(*qp), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(f->test, qp);
	qp->ibqp.device = pd->device;
	qp->ibqp.pd = pd;
	qp->ibqp.srq = srq;
	qp->ibqp.send_cq = attr.send_cq;
	qp->ibqp.recv_cq = attr.recv_cq;
	KUNIT_ASSERT_EQ(f->test, 0,
			pd->device->ops.create_qp(&qp->ibqp, &attr, udata));
	return &qp->ibqp;
}

static void check_qp(struct fixture *f, const struct qp_kind *kind,
		     struct ib_pd *pd, struct ib_pd *srq_pd, bool scatters)
{
	struct ib_srq *srq = kind->srq ? create_srq(f, srq_pd) : NULL;
	struct ib_qp *qp = create_qp(f, kind, pd, srq);
	const struct ib_device_ops *ops = &pd->device->ops;
	bool requester = false, responder;
	struct kunit *test = f->test;
	union ib_gid gid = {};
	void *in;
	u16 uid;

	if (kind->flags & MLX5_QP_FLAG_TYPE_DCT) {
		/* The driver keeps this mailbox until the move to RTR. */
		in = to_mqp(qp)->dct.in;
		uid = MLX5_GET(create_dct_in, in, uid);
		responder = MLX5_GET(create_dct_in, in, dct_context_entry.cs_res);
	} else {
		in = fw_mailbox(&f->fw, qp->qp_num);
		uid = MLX5_GET(create_qp_in, in, uid);
		requester = MLX5_GET(create_qp_in, in, qpc.cs_req);
		responder = MLX5_GET(create_qp_in, in, qpc.cs_res);
	}
	KUNIT_EXPECT_EQ(test, uid, uid_for(pd));
	KUNIT_EXPECT_EQ(test, requester, scatters && kind->requester);
	KUNIT_EXPECT_EQ(test, responder, scatters && kind->responder);

	if (kind->type == IB_QPT_UD) {
		KUNIT_EXPECT_EQ(test, ops->attach_mcast(qp, &gid, 0), 0);
		KUNIT_EXPECT_EQ(test, f->fw.last_uid, uid);
		KUNIT_EXPECT_EQ(test, ops->detach_mcast(qp, &gid, 0), 0);
		KUNIT_EXPECT_EQ(test, f->fw.last_uid, uid);
	}

	KUNIT_EXPECT_EQ(test, ops->destroy_qp(qp, fixture_udata(f, "", 0)), 0);
	if (srq)
		KUNIT_EXPECT_EQ(test, 0,
				ops->destroy_srq(srq, fixture_udata(f, "", 0)));
}

static void queues_follow_their_pd(struct kunit *test)
{
	const struct qp_kind *kind = test->param_value;
	struct fixture *f = test->priv;
	struct ib_pd *shareable = must_alloc_pd(f, IB_PD_SHAREABLE);
	struct ib_pd *ordinary = must_alloc_pd(f, 0);

	check_qp(f, kind, ordinary, ordinary, true);
	check_qp(f, kind, shareable, shareable, false);
	if (kind->srq) {
		check_qp(f, kind, shareable, ordinary, false);
		check_qp(f, kind, ordinary, shareable, false);
	}
	must_dealloc_pd(f, ordinary);
	must_dealloc_pd(f, shareable);
}

static void check_pd(struct fixture *f, u32 flags)
{
	u32 __user *response = (u32 __user *)user_page(f, USER_RESPONSE);
	struct ib_pd *pd = must_alloc_pd(f, flags);
	u16 uid = uid_for(pd);
	u32 pdn = 0;

	KUNIT_ASSERT_EQ(f->test, get_user(pdn, response), 0);
	KUNIT_EXPECT_EQ(f->test, uid,
			MLX5_GET(alloc_pd_in, fw_mailbox(&f->fw, pdn), uid));
	must_dealloc_pd(f, pd);
	KUNIT_EXPECT_EQ(f->test, f->fw.last_uid, uid);
}

static void shareable_pd_has_no_uid(struct kunit *test)
{
	check_pd(test->priv, IB_PD_SHAREABLE);
}

static void ordinary_pd_has_its_contexts_uid(struct kunit *test)
{
	check_pd(test->priv, 0);
}

static struct kunit_case pd_cases[] = {
	KUNIT_CASE(shareable_pd_has_no_uid),
	KUNIT_CASE(ordinary_pd_has_its_contexts_uid),
	KUNIT_CASE_PARAM(queues_follow_their_pd, qp_kind_gen_params),
	{}
};

static struct kunit_suite pd_suite = {
	.name = "mlx5_ib_share_pd",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = pd_cases,
};

kunit_test_suite(pd_suite);
