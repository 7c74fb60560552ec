// SPDX-License-Identifier: GPL-2.0
/* Whatever goes first, a CQ or QP goes with its last holder, or with its device. */
#include <netinet/in.h>
#include <poll.h>
#include <rdma/rdma_netlink.h>
#include <rdma/rdma_user_rxe.h>
#include <rdma/siw-abi.h>

#include "share_handover.h"

enum { CQ_HANDLE, QP_HANDLE, CQ_FD, QP_FD, HOLDS };
#define ORDERS (4 * 3 * 2)

FIXTURE(lifetime) {
	struct usage start;
	struct dev scratch;
};

SOFT_VARIANTS(lifetime);

FIXTURE_SETUP(lifetime)
{
	TARGET_SETUP();
}

FIXTURE_TEARDOWN_PARENT(lifetime)
{
	EXPECT_EQ(0, dev_put(&self->scratch));
	TARGET_TEARDOWN();
}

static int drop(const struct raw *ctx, const int *holds, int which)
{
	if (which == CQ_HANDLE)
		return raw_destroy_cq(ctx, holds[which]);
	return which == QP_HANDLE ? raw_destroy_qp(ctx, holds[which]) : close(holds[which]);
}

/* The counts that follow from what is still held */
static struct usage predict(struct usage usage, const bool *held)
{
	bool qp = held[QP_HANDLE] || held[QP_FD], cq = qp || held[CQ_HANDLE] || held[CQ_FD];

	usage.res.qps += qp;
	usage.res.cqs += cq;
	usage.objects += qp + cq + held[QP_HANDLE] + held[CQ_HANDLE];
	usage.fds += held[QP_FD] + held[CQ_FD];
	return usage;
}

TEST_F(lifetime, holds_may_go_in_any_order)
{
	struct usage empty, expected;
	struct raw ctx;
	int pd;

	ASSERT_EQ(0, raw_open(&ctx, DEV->ibv->dev_name, DEV->driver_id));
	pd = raw_alloc_shareable_pd(&ctx);
	ASSERT_EQ(0, usage_read(&empty, &meter, DEV));

	for (int order = 0; order < ORDERS; order++) {
		int holds[HOLDS], left[HOLDS] = { CQ_HANDLE, QP_HANDLE, CQ_FD, QP_FD };
		bool held[HOLDS] = { true, true, true, true }, retry = false;

		holds[CQ_HANDLE] = raw_create_cq(&ctx);
		holds[QP_HANDLE] = raw_create_qp(&ctx, pd, holds[CQ_HANDLE]);
		holds[CQ_FD] = raw_export_cq(&ctx, holds[CQ_HANDLE]);
		holds[QP_FD] = raw_export_qp(&ctx, holds[QP_HANDLE]);
		ASSERT_LE(0, holds[QP_FD]);

		for (int n = HOLDS, digits = order; n; digits /= n--) {
			int which = left[digits % n];
			bool busy = which == CQ_HANDLE && held[QP_HANDLE];

			left[digits % n] = left[n - 1];
			ASSERT_EQ(busy ? -EBUSY : 0, drop(&ctx, holds, which));
			held[which] = busy;
			retry |= busy;
			expected = predict(empty, held);
			ASSERT_TRUE(usage_is(DEV, &expected))
				TH_LOG("in order %d, after hold %d", order, which);
		}
		if (retry) {
			ASSERT_EQ(0, drop(&ctx, holds, CQ_HANDLE));
			ASSERT_TRUE(usage_is(DEV, &empty));
		}
	}
}

TEST_F(lifetime, parked_qp_holds_its_pd_and_both_cqs)
{
	int pd, cqs[2], cq_fds[2], qp, qp_fd;
	struct nldev_counts res;
	struct raw ctx;
	uint32_t qpn;

	ASSERT_EQ(0, raw_open(&ctx, DEV->ibv->dev_name, DEV->driver_id));
	pd = raw_alloc_shareable_pd(&ctx);
	for (int i = 0; i < 2; i++) {
		cqs[i] = raw_create_cq(&ctx);
		cq_fds[i] = raw_export_cq(&ctx, cqs[i]);
	}
	qp = raw_create_sized_qp(&ctx, pd, cqs[0], cqs[1], 1, &qpn);
	qp_fd = raw_export_qp(&ctx, qp);
	ASSERT_LE(0, qp_fd);
	EXPECT_EQ(qpn, handover_info(qp_fd, "lqpn="));
	EXPECT_EQ(handover_info(cq_fds[0], "cqn="), handover_info(qp_fd, "send-cqn="));
	EXPECT_EQ(handover_info(cq_fds[1], "cqn="), handover_info(qp_fd, "recv-cqn="));
	EXPECT_EQ(qpn, handover_info(ctx.fd, "rdma-qp:\tlqpn="));

	close(ctx.fd);
	close(cq_fds[0]);
	close(cq_fds[1]);
	ASSERT_EQ(0, nldev_counts(DEV->index, &res));
	EXPECT_EQ(self->start.res.pds + 1, res.pds);
	EXPECT_EQ(self->start.res.cqs + 2, res.cqs);
	EXPECT_EQ(self->start.res.qps + 1, res.qps);
	/* A parked CQ has no context to show. */
	EXPECT_EQ(res.cqs, nldev_dump(DEV->index, RDMA_NLDEV_CMD_RES_CQ_GET));
	EXPECT_LE(1, nldev_dump(DEV->index, RDMA_NLDEV_CMD_RES_QP_GET));

	close(qp_fd);
	EXPECT_TRUE(usage_is(DEV, &self->start));
}

/* A ring that its context never mapped must not be there for a later one to map. */
TEST_F(lifetime, parked_ring_cannot_be_mapped)
{
	struct ib_uverbs_create_cq in = { .cqe = 1, .comp_channel = -1 };
	struct {
		struct ib_uverbs_create_cq_resp core;
		union {
			struct rxe_create_cq_resp rxe;
			struct siw_uresp_create_cq siw;
		};
	} resp;
	struct raw ctx;

	ASSERT_EQ(0, raw_open(&ctx, DEV->ibv->dev_name, DEV->driver_id));
	for (int parked = 0; parked < 2; parked++) {
		void *map;

		ASSERT_EQ(0, raw_write(&ctx, IB_USER_VERBS_CMD_CREATE_CQ, &in, sizeof(in), &resp,
				       sizeof(resp)));
		ASSERT_LE(0, raw_export_cq(&ctx, resp.core.cq_handle));
		if (parked)
			ASSERT_EQ(0, raw_destroy_cq(&ctx, resp.core.cq_handle));
		map = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, ctx.fd,
			   DEV->iwarp ? resp.siw.cq_key : resp.rxe.mi.offset);
		EXPECT_EQ(parked, map == MAP_FAILED);
	}
}

/* Both ends are exported, as iWARP would hang up if one went. */
static int connect_and_exit(int sock, void *dev)
{
	struct handover peer;
	int ret;

	ret = TRY(ends_map()) ?: TRY(ends_open(dev));
	t.peer_pd = t.pds[1];
	return ret ?: TRY(end_register(&t.peer, t.peer_pd)) ?:
	       TRY(ends_connect()) ?:
	       TRY(post_receives(&t.own, 4)) ?:
	       TRY(peer_delivers(2)) ?:
	       TRY(handover_export(&t.peer.conn, &peer)) ?:
	       TRY(msg_send(sock, "", 1, t.fds.cq)) ?:
	       TRY(msg_send(sock, "", 1, t.fds.qp)) ?:
	       TRY(msg_send(sock, "", 1, peer.cq)) ?:
	       TRY(msg_send(sock, "", 1, peer.qp)) ?:
	       TRY(msg_send(sock, "", 1, t.own.conn.cm_fd)) ?:
	       TRY(msg_send(sock, "", 1, t.peer.conn.cm_fd));
}

TEST_F(lifetime, removal_does_not_wait_for_parked_queues)
{
	struct proc child;
	struct raw ctx;
	int fds[6], cq;

	ASSERT_EQ(0, dev_create(&self->scratch, variant->target->driver));
	ASSERT_EQ(0, proc_start(&child, connect_and_exit, &self->scratch));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		ASSERT_EQ(0, msg_recv(child.sock, &(char){ 0 }, 1, &fds[i]));
	ASSERT_EQ(0, proc_wait(&child));
	ASSERT_TRUE(raw_is_parked(fds[0]) && raw_is_parked(fds[1]));

	ASSERT_EQ(0, dev_unplug(&self->scratch));
	for (int i = 0; i < 4; i++) {
		struct pollfd pfd = { fds[i], POLLIN, 0 };

		ASSERT_EQ(1, poll(&pfd, 1, 0));
		EXPECT_EQ(POLLHUP, pfd.revents);
	}

	ASSERT_EQ(0, raw_open(&ctx, DEV->ibv->dev_name, DEV->driver_id));
	cq = raw_create_cq(&ctx);
	EXPECT_EQ(-EIO, raw_adopt_cq(&ctx, cq, fds[0]));
	EXPECT_EQ(-EIO, raw_adopt_qp(&ctx, raw_create_qp(&ctx, raw_alloc_pd(&ctx), cq), fds[1]));
	EXPECT_EQ(-EIO, raw_import_pd(&ctx, fds[1]));
}

HANDOVER_MAIN
