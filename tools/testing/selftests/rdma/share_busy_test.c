// SPDX-License-Identifier: GPL-2.0
/* A PD handle is busy while objects made through it exist, and only then. */
#include "share_busy.h"

static int make_qp(struct parent *p)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = p->cq,
		.recv_cq = p->cq,
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *qp = ibv_create_qp(p->pd, &attr);

	return qp ? (int)qp->handle : -errno;
}

static int make_srq(struct parent *p)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_srq *srq = ibv_create_srq(p->pd, &attr);

	return srq ? (int)srq->handle : -errno;
}

static int make_wq(struct parent *p)
{
	struct ibv_wq_init_attr attr = { .max_wr = 1, .max_sge = 1, .pd = p->pd, .cq = p->cq };
	struct ibv_wq *wq = ibv_create_wq(p->pd->context, &attr);

	return wq ? (int)wq->handle : -errno;
}

static int make_ah(struct parent *p)
{
	struct ibv_ah *ah = ibv_create_ah(p->pd, &p->path);

	return ah ? (int)ah->handle : -errno;
}

static int make_mr(struct parent *p)
{
	struct ibv_mr *mr = ibv_reg_mr(p->pd, p->pool, PAGE, ACCESS_RW);

	return mr ? (int)mr->handle : -errno;
}

static int make_import(struct parent *p)
{
	return raw_import_mr(&p->raw, p->fd, p->pd->handle, NULL);
}

static int make_qp_by_write(struct parent *p)
{
	struct ib_uverbs_create_qp_resp out;
	struct ib_uverbs_create_qp in = {
		.pd_handle = p->pd->handle,
		.send_cq_handle = p->cq->handle,
		.recv_cq_handle = p->cq->handle,
		.max_send_wr = 1,
		.max_recv_wr = 1,
		.max_send_sge = 1,
		.max_recv_sge = 1,
		.qp_type = IBV_QPT_RC,
	};

	return raw_write(&p->raw, IB_USER_VERBS_CMD_CREATE_QP, &in, sizeof(in), &out,
			 sizeof(out)) ?: (int)out.qp_handle;
}

static int make_srq_by_write(struct parent *p)
{
	struct ib_uverbs_create_srq in = { .pd_handle = p->pd->handle, .max_wr = 1, .max_sge = 1 };
	struct ib_uverbs_create_srq_resp out;

	return raw_write(&p->raw, IB_USER_VERBS_CMD_CREATE_SRQ, &in, sizeof(in), &out,
			 sizeof(out)) ?: (int)out.srq_handle;
}

static int make_mr_by_write(struct parent *p)
{
	return raw_reg_mr(&p->raw, p->pd->handle, p->pool, PAGE, 0, ACCESS_RW, NULL);
}

static const struct child children[] = {
	{ "QP", make_qp, ANY, UVERBS_OBJECT_QP, UVERBS_METHOD_QP_DESTROY },
	{ "SRQ", make_srq, ANY, UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_DESTROY },
	{ "WQ", make_wq, ROCE_ADAPTER, UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_DESTROY },
	{ "AH", make_ah, ROCE, UVERBS_OBJECT_AH, UVERBS_METHOD_AH_DESTROY },
	{ "MR", make_mr, ANY, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY },
	{ "imported MR", make_import, ANY, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY },
	{ "QP by write()", make_qp_by_write, SOFT, UVERBS_OBJECT_QP, UVERBS_METHOD_QP_DESTROY },
	{ "SRQ by write()", make_srq_by_write, SOFT, UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_DESTROY },
	{ "MR by write()", make_mr_by_write, SOFT, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY },
};

static bool has_child(const struct dev *dev, bool roce, const struct child *child)
{
	bool soft = dev->driver_id == RDMA_DRIVER_RXE || dev->driver_id == RDMA_DRIVER_SIW;
	const bool has[] = {
		[ANY] = true, [ROCE] = roce, [SOFT] = soft, [ROCE_ADAPTER] = roce && !soft
	};

	return has[child->drivers];
}

static void check_children(struct __test_metadata *_metadata, struct _test_data_busy *self,
			   const struct dev *dev, bool imported)
{
	bool roce = !dev->iwarp && !self->conn.addr.lid;
	struct ibv_device_attr_ex attr;

	ASSERT_EQ(0, ibv_query_device_ex(self->other, NULL, &attr));
	for (const struct child *c = children; c < children + ARRAY_SIZE(children); c++) {
		if ((c->make == make_srq && !attr.orig_attr.max_srq) ||
		    (c->make == make_wq && !attr.max_wq_type_rq))
			continue;
		/* An MR can only be imported into its own PD. */
		if (has_child(dev, roce, c) && (imported || c->make != make_import))
			check_each_path(_metadata, self, dev, c, imported);
	}
}

TEST_F(busy, children_hold_the_first_handle)
{
	check_children(_metadata, self, DEV, false);
}

TEST_F(busy, children_hold_an_imported_handle)
{
	check_children(_metadata, self, DEV, true);
}

TEST_F(busy, other_processes_never_make_a_handle_busy)
{
	struct holder worker;
	struct peer peer;

	ASSERT_EQ(0, conn_close(&self->conn));
	ASSERT_EQ(0, peer_start(&peer, DEV, PAGE));
	ASSERT_EQ(0, holder_spawn(&worker, DEV));
	ASSERT_EQ(0, holder_import(&worker, self->fd));
	ASSERT_EQ(0, holder_register(&worker, self->pool, PAGE, ACCESS_RW));
	ASSERT_EQ(0, holder_connect(&worker, &peer));

	EXPECT_EQ(0, holder_release(&self->owner));
	EXPECT_EQ(0, peer_check_write(&peer, worker.info.iova, worker.copy.rkey, self->pool, PAGE));
}

TEST_F(busy, child_that_failed_holds_nothing)
{
	struct ibv_pd *pd = share_import_pd(self->owner.context, self->fd);
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = INT_MAX, .max_sge = 1 } };
	struct ibv_qp_init_attr qp = {
		.send_cq = self->conn.cq,
		.recv_cq = self->conn.cq,
		.cap = { INT_MAX, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};
	struct parent p = parent_of(self, DEV, pd);

	ASSERT_NE(NULL, pd);
	p.pool = NULL;
	p.fd = -1;
	EXPECT_EQ(NULL, ibv_create_qp(pd, &qp));
	EXPECT_EQ(NULL, ibv_create_srq(pd, &srq));
	EXPECT_EQ(-EFAULT, make_mr(&p));
	EXPECT_EQ(-EBADF, make_import(&p));
	EXPECT_EQ(0, ibv_dealloc_pd(pd));
}

SHARE_MAIN
