// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * handover_calls DEVICE: what the library adds to the kernel's methods, which the
 * kselftests cover, and the fence of the manual.
 */
#include <rdma-share/verbs.h>

#include "lib/conn.h"
#include "lib/dev.h"
#include "lib/mem.h"
#include "lib/util.h"
#include "tap.h"

#define REQUESTS	32
#define LENGTH		MB

static struct ibv_context *context;
static uint64_t caps;
static int refusal;

static void adoption_sets_number_and_state(void)
{
	struct ibv_pd *pd = rdma_share_alloc_pd(context);
	struct ibv_qp_init_attr attr;
	struct conn conn, peer;
	int cq_fd, qp_fd;
	struct ibv_qp *qp;

	CHECK(pd && !conn_open(&conn, pd) && !conn_open(&peer, pd) && !conn_pair(&conn, &peer));
	CHECK_ERRNO(rdma_share_export_qp(conn.qp) != -1, EPERM);
	cq_fd = rdma_share_export_cq(conn.cq);
	qp_fd = rdma_share_export_qp(conn.qp);
	CHECK(cq_fd >= 0 && qp_fd >= 0);
	CHECK(!ibv_query_qp(conn.qp, &(struct ibv_qp_attr){}, IBV_QP_CAP, &attr));
	attr.sq_sig_all = 0;
	CHECK(!ibv_destroy_qp(conn.qp) && !ibv_destroy_cq(conn.cq));

	attr.send_cq = ibv_create_cq(context, 2 * CONN_DEPTH, NULL, NULL, 0);
	attr.recv_cq = attr.send_cq;
	CHECK(attr.send_cq);
	CHECK_ERRNO(rdma_share_adopt_cq(attr.send_cq, qp_fd) != -1, EINVAL);
	CHECK(!rdma_share_adopt_cq(attr.send_cq, cq_fd));

	qp = ibv_create_qp(rdma_share_import_pd(context, qp_fd), &attr);
	CHECK(qp);
	CHECK_ERRNO(rdma_share_adopt_qp(qp, -1) != -1, EBADF);
	CHECK(qp->qp_num != conn.addr.qpn && qp->state == IBV_QPS_RESET);
	CHECK(!rdma_share_adopt_qp(qp, qp_fd));
	CHECK(qp->qp_num == conn.addr.qpn && qp->state == IBV_QPS_RTS);
}

/* Parks @conn, and adopts it again. */
static void hand_over(struct conn *conn, struct ibv_pd *pd)
{
	int cq_fd = rdma_share_export_cq(conn->cq), qp_fd = rdma_share_export_qp(conn->qp);
	struct ibv_qp_init_attr attr = {
		.cap = { CONN_DEPTH, CONN_DEPTH, CONN_SGES, CONN_SGES, 0 },
		.qp_type = IBV_QPT_RC,
	};

	CHECK(cq_fd >= 0 && qp_fd >= 0);
	CHECK(!ibv_destroy_qp(conn->qp) && !ibv_destroy_cq(conn->cq));
	conn->cq = ibv_create_cq(pd->context, 2 * CONN_DEPTH, NULL, conn->channel, 0);
	CHECK(conn->cq && !rdma_share_adopt_cq(conn->cq, cq_fd));
	attr.send_cq = conn->cq;
	attr.recv_cq = conn->cq;
	conn->qp = ibv_create_qp(pd, &attr);
	CHECK(conn->qp && !rdma_share_adopt_qp(conn->qp, qp_fd));
}

/* A child cannot ring the doorbell of its parent's context. */
static void fence_completes_after_reads(void)
{
	struct ibv_pd *pd = rdma_share_alloc_pd(ibv_open_device(context->device));
	char *buf = mem_map(2 * LENGTH, 0, NULL);
	struct ibv_mr *mr = ibv_reg_mr(pd, buf, 2 * LENGTH, ACCESS_RW);
	struct ibv_send_wr *bad, fence = {
		.wr_id = UINT64_MAX,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED | IBV_SEND_FENCE,
	};
	struct conn conn, peer;
	struct ibv_wc wc;

	CHECK(mr && !conn_open(&conn, pd) && !conn_open(&peer, pd) && !conn_pair(&conn, &peer));
	for (int i = 0; i < REQUESTS; i++) {
		struct op op = { i % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
				 { (uintptr_t)buf, LENGTH, mr->lkey },
				 (uintptr_t)buf + LENGTH, mr->rkey, 0, 0 };

		CHECK(!conn_post(&conn, &op));
	}
	hand_over(&conn, pd);
	CHECK(!ibv_post_send(conn.qp, &fence, &bad));
	for (int i = 0; i < REQUESTS; i++)
		CHECK(!conn_wait(&conn, &wc) && wc.wr_id != fence.wr_id);
	CHECK(!conn_wait(&conn, &wc) && wc.wr_id == fence.wr_id);
}

static void every_call_is_refused(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct conn conn;

	CHECK(pd && !conn_open(&conn, pd));
	CHECK_ERRNO(rdma_share_export_cq(conn.cq) != -1, refusal);
	CHECK_ERRNO(rdma_share_export_qp(conn.qp) != -1, refusal);
	CHECK_ERRNO(rdma_share_adopt_cq(conn.cq, context->cmd_fd) != -1, refusal);
	CHECK_ERRNO(rdma_share_adopt_qp(conn.qp, context->cmd_fd) != -1, refusal);
}

int main(int argc, char **argv)
{
	static const struct tap_case with[] = {
		TAP_CASE(adoption_sets_number_and_state),
		TAP_CASE(fence_completes_after_reads),
		{}
	};
	static const struct tap_case without[] = { TAP_CASE(every_call_is_refused), {} };
	struct dev dev;

	CHECK(argc == 2 && !dev_find(&dev, argv[1]));
	context = ibv_open_device(dev.ibv);
	CHECK(context);
	refusal = rdma_share_query(context, &caps) ? errno : EOPNOTSUPP;
	return tap_run(caps & RDMA_SHARE_CAP_HANDOVER ? with : without);
}
