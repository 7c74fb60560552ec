// SPDX-License-Identifier: GPL-2.0
/* Each way that a hand-over is refused. A refusal changes nothing. */
#include <fcntl.h>
#include <sched.h>

#include "lib/handover.h"
#include "lib/raw_revoke.h"
#include "share_fixture.h"

#define NO_HANDLE 1000
#define DEPTH 7

FIXTURE(refusal) {
	struct usage start;
	struct dev other_dev;
	struct ibv_context *context;
	struct raw raw;
	struct ibv_pd *pd;
	/* The owner of @fds.cq. Its QP is parked. */
	struct ibv_cq *cq;
	struct handover fds;
	struct ibv_qp_init_attr init;
};

SOFT_VARIANTS(refusal);

#define EXPECT_REFUSED(err, call) do { \
	struct usage before; \
	\
	ASSERT_EQ(0, usage_read(&before, &meter, DEV)); \
	EXPECT_EQ(-(err), call); \
	ASSERT_TRUE(usage_is(DEV, &before)); \
} while (0)

static bool has_handover(const struct raw *raw)
{
	uint64_t caps = 0;

	return !raw_query_share(raw, &caps) && caps & IB_UVERBS_SHARE_CAP_HANDOVER;
}

FIXTURE_SETUP(refusal)
{
	struct ibv_qp *qp;

	TARGET_SETUP();
	self->context = ibv_open_device(DEV->ibv);
	ASSERT_NE(NULL, self->context);
	self->raw = *RAW(self->context);
	if (!has_handover(&self->raw))
		SKIP(_exit(KSFT_SKIP), "the kernel lacks hand-over");
	self->pd = share_alloc_pd(self->context);
	ASSERT_NE(NULL, self->pd);
	self->cq = ibv_create_cq(self->context, DEPTH, NULL, NULL, 0);
	ASSERT_NE(NULL, self->cq);
	self->init = (struct ibv_qp_init_attr){
		.send_cq = self->cq,
		.recv_cq = self->cq,
		.cap = { DEPTH, DEPTH, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};
	qp = ibv_create_qp(self->pd, &self->init);
	ASSERT_NE(NULL, qp);
	ASSERT_EQ(0, handover_export(&(struct conn){ .qp = qp, .cq = self->cq }, &self->fds));
	ASSERT_EQ(0, ibv_destroy_qp(qp));
}

FIXTURE_TEARDOWN_PARENT(refusal)
{
	EXPECT_EQ(0, meter_limit(&meter, DEV, "hca_object=max"));
	TARGET_TEARDOWN();
	EXPECT_EQ(0, dev_put(&self->other_dev));
}

static int new_qp(struct ibv_pd *pd, struct ibv_qp_init_attr init)
{
	struct ibv_qp *qp = ibv_create_qp(pd, &init);

	return qp ? (int)qp->handle : -errno;
}

/* Returns the fd of a parked CQ of the smallest size. */
static int parked_cq(const struct raw *raw)
{
	int cq = raw_create_cq(raw), fd = raw_export_cq(raw, cq);

	return raw_destroy_cq(raw, cq) ?: fd;
}

enum { PD_FD, MR_FD, GRANT_FD, CQ_FD, QP_FD, OTHER_FILE, NO_FD, FD_KINDS };
enum { PD_IMPORT, MR_IMPORT, MR_VIEW, MR_REVOKE, CQ_ADOPT, QP_ADOPT, METHODS };

TEST_F(refusal, each_method_takes_its_own_kinds_of_fd)
{
	static const int errors[METHODS][FD_KINDS] = {
		[PD_IMPORT] = { 0, 0, EACCES, EINVAL, 0, EBADF, EBADF },
		[MR_IMPORT] = { EINVAL, 0, EACCES, EINVAL, EINVAL, EBADF, EBADF },
		[MR_VIEW] = { EINVAL, 0, 0, EINVAL, EINVAL, EBADF, EBADF },
		[MR_REVOKE] = { EINVAL, EINVAL, 0, EINVAL, EINVAL, EBADF, EBADF },
		[CQ_ADOPT] = { EINVAL, EINVAL, EINVAL, 0, EINVAL, EBADF, EBADF },
		[QP_ADOPT] = { EINVAL, EINVAL, EINVAL, EINVAL, 0, EBADF, EBADF },
	};
	const struct raw *raw = &self->raw;
	int pd = self->pd->handle;
	int mr = raw_reg_mr(raw, pd, mem_map(PAGE, 0, NULL), PAGE, 0, ACCESS_RW, NULL);
	int fds[FD_KINDS] = {
		raw_export_pd(raw, pd), raw_export_mr(raw, mr),
		raw_grant_mr(raw, mr, RANGE(0, 1, 0)), parked_cq(raw), self->fds.qp, raw->fd, -1,
	};

	for (int kind = 0; kind < FD_KINDS; kind++) {
		int cq = raw_create_cq(raw), qp = new_qp(self->pd, self->init), fd = fds[kind];
		int results[METHODS];

		ASSERT_TRUE(fd >= 0 || kind == NO_FD);
		results[PD_IMPORT] = raw_import_pd(raw, fd);
		results[MR_IMPORT] = raw_import_mr(raw, fd, pd, NULL);
		results[MR_VIEW] = raw_view_mr(raw, fd, pd, NULL, NULL, NULL);
		results[MR_REVOKE] = raw_revoke_fd(raw, mr, fd);
		results[CQ_ADOPT] = raw_adopt_cq(raw, cq, fd);
		results[QP_ADOPT] = raw_adopt_qp(raw, qp, fd);
		for (int method = 0; method < METHODS; method++) {
			EXPECT_EQ(errors[method][kind], results[method] < 0 ? -results[method] : 0)
				TH_LOG("method %d, fd of kind %d", method, kind);
		}
	}
}

TEST_F(refusal, enoent_or_einval_for_a_bad_handle)
{
	const struct raw *raw = &self->raw;

	EXPECT_REFUSED(ENOENT, raw_export_cq(raw, NO_HANDLE));
	EXPECT_REFUSED(ENOENT, raw_export_qp(raw, NO_HANDLE));
	EXPECT_REFUSED(ENOENT, raw_adopt_cq(raw, NO_HANDLE, self->fds.cq));
	EXPECT_REFUSED(ENOENT, raw_adopt_qp(raw, NO_HANDLE, self->fds.qp));
	EXPECT_REFUSED(EINVAL, raw_export_cq(raw, self->pd->handle));
	EXPECT_REFUSED(EINVAL, raw_export_qp(raw, self->cq->handle));
	EXPECT_REFUSED(EINVAL, raw_adopt_cq(raw, self->pd->handle, self->fds.cq));
	EXPECT_REFUSED(EINVAL, raw_adopt_qp(raw, self->cq->handle, self->fds.qp));
}

TEST_F(refusal, ebusy_while_it_has_an_owner)
{
	struct ibv_cq *cq = handover_blank_cq(self->context, NULL, self->fds.cq);
	int first = new_qp(self->pd, self->init), second = new_qp(self->pd, self->init);

	ASSERT_NE(NULL, cq);
	EXPECT_REFUSED(EBUSY, raw_adopt_cq(&self->raw, cq->handle, self->fds.cq));
	ASSERT_LE(0, raw_adopt_qp(&self->raw, first, self->fds.qp));
	EXPECT_REFUSED(EBUSY, raw_adopt_qp(&self->raw, second, self->fds.qp));
	EXPECT_REFUSED(EBUSY, raw_adopt_qp(&self->raw, first, self->fds.qp));

	/* Either QP keeps the CQ's handle, and the parked one does not. */
	ASSERT_EQ(0, raw_destroy_qp(&self->raw, first));
	EXPECT_REFUSED(EBUSY, raw_destroy_cq(&self->raw, self->cq->handle));
	ASSERT_LE(0, raw_adopt_qp(&self->raw, second, self->fds.qp));
	EXPECT_REFUSED(EBUSY, raw_destroy_cq(&self->raw, self->cq->handle));
	ASSERT_EQ(0, raw_destroy_qp(&self->raw, second));
	EXPECT_EQ(0, raw_destroy_cq(&self->raw, self->cq->handle));
}

static int post_receive(struct ibv_qp *qp)
{
	return conn_post_recv(&(struct conn){ .qp = qp }, (struct ibv_sge){});
}

static int move_to(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state, .port_num = 1 };
	int more = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;

	return ibv_modify_qp(qp, &attr, IBV_QP_STATE | (state == IBV_QPS_INIT ? more : 0));
}

TEST_F(refusal, ebusy_for_a_cq_that_is_not_blank)
{
	int fd = parked_cq(&self->raw), exported = raw_create_cq(&self->raw);
	struct ibv_cq *armed = handover_blank_cq(self->context, NULL, fd);
	struct ibv_cq *used = handover_blank_cq(self->context, NULL, fd);
	struct conn conn = { .cq = used };
	struct ibv_wc wc;

	ASSERT_LE(0, raw_export_cq(&self->raw, exported));
	EXPECT_REFUSED(EBUSY, raw_adopt_cq(&self->raw, exported, fd));
	ASSERT_EQ(0, ibv_req_notify_cq(armed, 0));
	EXPECT_REFUSED(EBUSY, raw_adopt_cq(&self->raw, armed->handle, fd));

	self->init.recv_cq = used;
	conn.qp = ibv_create_qp(self->pd, &self->init);
	ASSERT_NE(NULL, conn.qp);
	EXPECT_REFUSED(EBUSY, raw_adopt_cq(&self->raw, used->handle, fd));

	/* A provider that has polled a completion no longer starts at the first entry. */
	ASSERT_EQ(0, move_to(conn.qp, IBV_QPS_INIT));
	ASSERT_EQ(0, post_receive(conn.qp));
	ASSERT_EQ(0, move_to(conn.qp, IBV_QPS_ERR));
	while (!ibv_poll_cq(used, 1, &wc))
		sched_yield();
	ASSERT_EQ(0, ibv_destroy_qp(conn.qp));
	EXPECT_REFUSED(EBUSY, raw_adopt_cq(&self->raw, used->handle, fd));

	EXPECT_EQ(0, raw_adopt_cq(&self->raw, raw_create_cq(&self->raw), fd));
}

TEST_F(refusal, ebusy_for_a_qp_that_is_not_blank)
{
	struct ibv_qp *qps[4];

	for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
		qps[i] = ibv_create_qp(self->pd, &self->init);
		ASSERT_NE(NULL, qps[i]);
		ASSERT_EQ(0, move_to(qps[i], IBV_QPS_INIT));
	}
	ASSERT_LE(0, raw_export_qp(&self->raw, qps[0]->handle));
	ASSERT_EQ(0, post_receive(qps[1]));
	ASSERT_EQ(0, move_to(qps[2], IBV_QPS_ERR));
	for (int i = 0; i < 3; i++)
		EXPECT_REFUSED(EBUSY, raw_adopt_qp(&self->raw, qps[i]->handle, self->fds.qp));
	EXPECT_LE(0, raw_adopt_qp(&self->raw, qps[3]->handle, self->fds.qp));
}

TEST_F(refusal, einval_for_a_blank_that_differs)
{
	struct ibv_cq *other_cq = ibv_create_cq(self->context, DEPTH, NULL, NULL, 0);
	struct ibv_qp_init_attr inits[7];
	int fd = parked_cq(&self->raw), qp;

	ASSERT_NE(NULL, other_cq);
	EXPECT_REFUSED(EINVAL, raw_adopt_cq(&self->raw, other_cq->handle, fd));

	for (size_t i = 0; i < ARRAY_SIZE(inits); i++)
		inits[i] = self->init;
	inits[0].cap.max_send_wr *= 4;
	inits[1].cap.max_recv_wr *= 4;
	inits[2].cap.max_send_sge++;
	inits[3].cap.max_recv_sge++;
	inits[4].sq_sig_all = 1;
	inits[5].send_cq = other_cq;
	inits[6].recv_cq = other_cq;
	for (size_t i = 0; i < ARRAY_SIZE(inits); i++) {
		qp = new_qp(self->pd, inits[i]);
		ASSERT_LE(0, qp);
		EXPECT_REFUSED(EINVAL, raw_adopt_qp(&self->raw, qp, self->fds.qp));
	}
	qp = new_qp(share_alloc_pd(self->context), self->init);
	EXPECT_REFUSED(EINVAL, raw_adopt_qp(&self->raw, qp, self->fds.qp));

	qp = new_qp(share_import_pd(self->context, self->fds.qp), self->init);
	EXPECT_LE(0, raw_adopt_qp(&self->raw, qp, self->fds.qp));
}

TEST_F(refusal, eperm_unless_its_pd_and_cqs_can_stay)
{
	int private_pd = raw_alloc_pd(&self->raw), private_cq = raw_create_cq(&self->raw);
	int pd = self->pd->handle, cq = self->cq->handle;
	int qps[] = {
		raw_create_sized_qp(&self->raw, private_pd, cq, cq, 1, NULL),
		raw_create_sized_qp(&self->raw, pd, private_cq, cq, 1, NULL),
		raw_create_sized_qp(&self->raw, pd, cq, private_cq, 1, NULL),
	};

	for (size_t i = 0; i < ARRAY_SIZE(qps); i++)
		EXPECT_REFUSED(EPERM, raw_export_qp(&self->raw, qps[i]));
}

TEST_F(refusal, eopnotsupp_for_what_cannot_move)
{
	struct ibv_srq_init_attr srq = { .attr = { 1, 1, 0 } };
	struct ibv_qp_init_attr init = self->init;
	int qp;

	init.srq = ibv_create_srq(self->pd, &srq);
	ASSERT_NE(NULL, init.srq);
	qp = new_qp(self->pd, init);
	EXPECT_REFUSED(EOPNOTSUPP, raw_export_qp(&self->raw, qp));
	EXPECT_REFUSED(EOPNOTSUPP, raw_adopt_qp(&self->raw, qp, self->fds.qp));
	EXPECT_REFUSED(EOPNOTSUPP, -abs(ibv_resize_cq(self->cq, 4 * DEPTH)));

	/* siw has neither these QPs nor resizing. */
	if (DEV->iwarp)
		return;
	EXPECT_EQ(0, ibv_resize_cq(ibv_create_cq(self->context, 1, NULL, NULL, 0), DEPTH));
	init = self->init;
	for (init.qp_type = IBV_QPT_UC; init.qp_type <= IBV_QPT_UD; init.qp_type++) {
		qp = new_qp(self->pd, init);
		EXPECT_REFUSED(EOPNOTSUPP, raw_export_qp(&self->raw, qp));
		EXPECT_REFUSED(EOPNOTSUPP, raw_adopt_qp(&self->raw, qp, self->fds.qp));
	}
}

TEST_F(refusal, exdev_on_another_device)
{
	struct dev *dev = &self->other_dev;
	struct raw raw;
	int cq;

	ASSERT_EQ(0, dev_get(dev, DEV->iwarp ? "rxe" : "siw"));
	ASSERT_EQ(0, raw_open(&raw, dev->ibv->dev_name, dev->driver_id));
	cq = raw_create_cq(&raw);
	EXPECT_EQ(-EXDEV, raw_adopt_cq(&raw, cq, self->fds.cq));
	EXPECT_EQ(-EXDEV, raw_adopt_qp(&raw, raw_create_qp(&raw, raw_alloc_pd(&raw), cq),
				       self->fds.qp));
}

TEST_F(refusal, eagain_only_for_a_first_export)
{
	int cq = raw_create_cq(&self->raw), qp = new_qp(self->pd, self->init);

	ASSERT_EQ(0, meter_limit(&meter, DEV, "hca_object=0"));
	EXPECT_REFUSED(EAGAIN, raw_export_cq(&self->raw, cq));
	EXPECT_REFUSED(EAGAIN, raw_export_qp(&self->raw, qp));
	EXPECT_LE(0, raw_adopt_qp(&self->raw, qp, self->fds.qp));
	EXPECT_EQ(FD_CLOEXEC, fcntl(raw_export_qp(&self->raw, qp), F_GETFD));
}

FIXTURE(driver) {
	struct usage start;
};

ALL_VARIANTS(driver);

FIXTURE_SETUP(driver)
{
	TARGET_SETUP();
}

FIXTURE_TEARDOWN_PARENT(driver)
{
	TARGET_TEARDOWN();
}

TEST_F(driver, eopnotsupp_unless_it_has_opted_in)
{
	struct ibv_context *context = ibv_open_device(DEV->ibv);
	const struct raw *raw;
	struct conn conn;
	int fd;

	ASSERT_NE(NULL, context);
	raw = RAW(context);
	ASSERT_EQ(0, conn_open(&conn, share_alloc_pd(context)));
	fd = raw_export_cq(raw, conn.cq->handle);
	if (fd == -EPROTONOSUPPORT)
		SKIP(return, "the kernel lacks hand-over");
	if (has_handover(raw)) {
		EXPECT_LE(0, fd);
		return;
	}
	EXPECT_NE(RDMA_DRIVER_RXE, DEV->driver_id);
	EXPECT_NE(RDMA_DRIVER_SIW, DEV->driver_id);
	EXPECT_EQ(-EOPNOTSUPP, fd);
	fd = share_export_pd(conn.qp->pd);
	EXPECT_REFUSED(EOPNOTSUPP, raw_export_qp(raw, conn.qp->handle));
	EXPECT_REFUSED(EOPNOTSUPP, raw_adopt_cq(raw, conn.cq->handle, fd));
	EXPECT_REFUSED(EOPNOTSUPP, raw_adopt_qp(raw, conn.qp->handle, fd));
}

SHARE_MAIN
