// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "conn.h"
#include "iwcm.h"
#include "proc.h"
#include "util.h"

#define PORT 1
#define MAX_GIDS 64
#define READ_DEPTH 16
/* 4.096 us << 20 is 4 s, so that a stalled emulator does not cause retries. */
#define ACK_TIMEOUT 20
#define RETRY_FOR_EVER 7

static int netdev_address(unsigned int ifindex, struct sockaddr_in *sin)
{
	struct ifreq ifr = {};
	int sock, ret;

	if (!if_indextoname(ifindex, ifr.ifr_name))
		return -errno;
	sock = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (sock < 0)
		return -errno;
	ret = ioctl(sock, SIOCGIFADDR, &ifr) ? -errno : 0;
	close(sock);
	memcpy(sin, &ifr.ifr_addr, sizeof(*sin));
	return ret;
}

static int find_address(struct conn *c, struct ibv_context *context)
{
	struct ibv_gid_entry gids[MAX_GIDS], *best = NULL;
	struct ibv_port_attr port;
	ssize_t count;
	int err;

	err = ibv_query_port(context, PORT, &port);
	if (err)
		return -err;
	count = ibv_query_gid_table(context, gids, MAX_GIDS, 0);
	if (count < 0)
		return count;
	for (struct ibv_gid_entry *gid = gids; gid < gids + count; gid++) {
		if (gid->port_num != PORT)
			continue;
		if (!best || (gid->gid_type == IBV_GID_TYPE_ROCE_V2 &&
			      IN6_IS_ADDR_V4MAPPED(gid->gid.raw)))
			best = gid;
	}
	if (!best)
		return -EADDRNOTAVAIL;

	c->mtu = port.active_mtu;
	c->addr.lid = port.lid;
	c->addr.gid = best->gid;
	c->path = (struct ibv_ah_attr){
		.grh = { .dgid = best->gid, .sgid_index = best->gid_index, .hop_limit = 64 },
		.dlid = port.lid,
		.is_global = 1,
		.port_num = PORT,
	};
	if (IN6_IS_ADDR_V4MAPPED(best->gid.raw)) {
		c->addr.sin.sin_family = AF_INET;
		memcpy(&c->addr.sin.sin_addr, best->gid.raw + 12, sizeof(struct in_addr));
	}
	return c->iwarp ? netdev_address(best->ndev_ifindex, &c->addr.sin) : 0;
}

static int create_qp(struct conn *c, struct ibv_pd *pd, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = {
		.cap = { CONN_DEPTH, CONN_DEPTH, CONN_SGES, CONN_SGES, 0 },
		.qp_type = type,
	};
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.qkey = CONN_QKEY,
		.qp_access_flags = c->iwarp ? ACCESS_RW : ACCESS_ALL,
		.port_num = PORT,
	};
	int mask = IBV_QP_STATE;

	c->channel = ibv_create_comp_channel(pd->context);
	if (!c->channel)
		return -errno;
	c->cq = ibv_create_cq(pd->context, 2 * CONN_DEPTH, NULL, c->channel, 0);
	if (!c->cq)
		return -errno;
	init.send_cq = c->cq;
	init.recv_cq = c->cq;
	c->qp = ibv_create_qp(pd, &init);
	if (!c->qp)
		return -errno;
	c->addr.qpn = c->qp->qp_num;

	mask |= type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	if (!c->iwarp)
		mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	return -ibv_modify_qp(c->qp, &attr, mask);
}

static int open_end(struct conn *c, struct ibv_pd *pd, enum ibv_qp_type type)
{
	int ret;

	*c = (struct conn){
		.iwarp = pd->context->device->transport_type == IBV_TRANSPORT_IWARP,
		.cm_fd = -1,
	};
	ret = TRY(find_address(c, pd->context)) ?: TRY(create_qp(c, pd, type));
	if (!ret && c->iwarp) {
		c->cm_fd = iwcm_open();
		ret = c->cm_fd < 0 ? c->cm_fd : 0;
	}
	if (ret)
		conn_close(c);
	return ret;
}

int conn_open(struct conn *c, struct ibv_pd *pd)
{
	return open_end(c, pd, IBV_QPT_RC);
}

int conn_open_ud(struct conn *c, struct ibv_pd *pd)
{
	struct ibv_qp_attr rtr = { .qp_state = IBV_QPS_RTR };
	struct ibv_qp_attr rts = { .qp_state = IBV_QPS_RTS };
	int ret;

	ret = TRY(open_end(c, pd, IBV_QPT_UD)) ?:
	      TRY(-ibv_modify_qp(c->qp, &rtr, IBV_QP_STATE)) ?:
	      TRY(-ibv_modify_qp(c->qp, &rts, IBV_QP_STATE | IBV_QP_SQ_PSN));
	if (ret)
		conn_close(c);
	return ret;
}

int conn_close(struct conn *c)
{
	int err = 0;

	if (c->cm_fd >= 0)
		close(c->cm_fd);
	if (c->qp)
		err = ibv_destroy_qp(c->qp);
	if (c->cq && !err)
		err = ibv_destroy_cq(c->cq);
	if (c->channel && !err)
		err = ibv_destroy_comp_channel(c->channel);
	*c = (struct conn){ .cm_fd = -1 };
	return -err;
}

static int move_to_rts(struct conn *c, const struct conn_addr *remote)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = c->mtu,
		.dest_qp_num = remote->qpn,
		.ah_attr = c->path,
		.max_rd_atomic = READ_DEPTH,
		.max_dest_rd_atomic = READ_DEPTH,
		.min_rnr_timer = 20,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = 7,
		.rnr_retry = RETRY_FOR_EVER,
	};
	int err;

	attr.ah_attr.dlid = remote->lid;
	attr.ah_attr.grh.dgid = remote->gid;
	err = ibv_modify_qp(c->qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	if (err)
		return -err;
	attr.qp_state = IBV_QPS_RTS;
	return -ibv_modify_qp(c->qp, &attr,
			      IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			      IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
}

int conn_listen(struct conn *c)
{
	return c->iwarp ? iwcm_listen(c->cm_fd, &c->addr.sin) : 0;
}

int conn_dial(struct conn *c, const struct conn_addr *remote)
{
	if (!c->iwarp)
		return move_to_rts(c, remote);
	return iwcm_connect(c->cm_fd, &c->addr.sin, &remote->sin, c->addr.qpn, READ_DEPTH);
}

int conn_answer(struct conn *c, const struct conn_addr *remote)
{
	if (!c->iwarp)
		return move_to_rts(c, remote);
	return TRY(iwcm_accept(c->cm_fd, c->addr.qpn, READ_DEPTH)) ?: TRY(conn_ready(c));
}

int conn_ready(struct conn *c)
{
	return c->iwarp ? iwcm_wait_established(c->cm_fd) : 0;
}

int conn_pair(struct conn *a, struct conn *b)
{
	return TRY(conn_listen(b)) ?:
	       TRY(conn_dial(a, &b->addr)) ?:
	       TRY(conn_answer(b, &a->addr)) ?:
	       TRY(conn_ready(a));
}

static int exchange(struct conn *c, int sock, struct conn_addr *remote)
{
	return TRY(msg_send(sock, &c->addr, sizeof(c->addr), -1)) ?:
	       TRY(msg_recv(sock, remote, sizeof(*remote), NULL));
}

int conn_connect(struct conn *c, int sock, bool active)
{
	struct conn_addr remote;
	int ret;

	if (active)
		ret = TRY(exchange(c, sock, &remote)) ?:
		      TRY(conn_dial(c, &remote)) ?:
		      TRY(conn_ready(c));
	else
		ret = TRY(conn_listen(c)) ?:
		      TRY(exchange(c, sock, &remote)) ?:
		      TRY(conn_answer(c, &remote));
	/* Neither end may send before the other is ready. */
	return ret ?: TRY(exchange(c, sock, &remote));
}

static int post(struct conn *c, const struct op *op, struct ibv_send_wr *next)
{
	struct ibv_sge sge = op->local;
	struct ibv_send_wr *bad, wr = {
		.next = next,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = op->opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { op->remote_addr, op->rkey },
	};

	if (op->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	    op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.compare_add = op->compare_add;
		wr.wr.atomic.swap = op->swap;
		wr.wr.atomic.rkey = op->rkey;
	}
	return -abs(ibv_post_send(c->qp, &wr, &bad));
}

int conn_post(struct conn *c, const struct op *op)
{
	return post(c, op, NULL);
}

int conn_post_recv(struct conn *c, struct ibv_sge sge)
{
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	return -abs(ibv_post_recv(c->qp, &wr, &bad));
}

static int sleep_on_cq(struct conn *c)
{
	struct ibv_cq *cq;
	void *cq_context;
	int ret;

	ret = wait_readable(c->channel->fd);
	if (ret)
		return ret;
	if (ibv_get_cq_event(c->channel, &cq, &cq_context))
		return -errno;
	ibv_ack_cq_events(cq, 1);
	return 0;
}

int conn_wait(struct conn *c, struct ibv_wc *wc)
{
	struct ibv_wc unused;
	bool armed = false;
	int n, ret;

	wc = wc ?: &unused;
	/* Poll once more after arming: what came in between raises no event. */
	while (!(n = ibv_poll_cq(c->cq, 1, wc))) {
		ret = armed ? sleep_on_cq(c) : -ibv_req_notify_cq(c->cq, 0);
		if (ret)
			return ret;
		armed = !armed;
	}
	return n < 0 ? -EIO : (int)wc->status;
}

int conn_do(struct conn *c, const struct op *op)
{
	struct ibv_sge none = { op->local.addr, 0, op->local.lkey };
	/* An empty READ needs no rights, and is answered after the WRITE. */
	struct ibv_send_wr flush = {
		.sg_list = &none,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_READ,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { op->remote_addr, op->rkey },
	};
	int ret;

	if (!c->iwarp || op->opcode != IBV_WR_RDMA_WRITE)
		return TRY(conn_post(c, op)) ?: conn_wait(c, NULL);
	/* Post both at once: siw never completes what is posted after a hang-up. */
	ret = TRY(post(c, op, &flush));
	/* A status is the caller's to judge. The first that is not success is the WRITE's. */
	for (int i = 0; i < 2 && !ret; i++)
		ret = conn_wait(c, NULL);
	return ret;
}
