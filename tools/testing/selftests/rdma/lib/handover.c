// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdio.h>

#include "handover.h"
#include "share.h"
#include "util.h"

long handover_info(int fd, const char *key)
{
	char path[64];
	long value;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	return file_number(path, key, &value) ?: value;
}

struct ibv_cq *handover_blank_cq(struct ibv_context *context, struct ibv_comp_channel *channel,
				 int fd)
{
	return ibv_create_cq(context, handover_info(fd, "cqe="), NULL, channel, 0);
}

struct ibv_qp *handover_blank_qp(struct ibv_pd *pd, struct ibv_cq *send_cq,
				 struct ibv_cq *recv_cq, int fd)
{
	struct ibv_qp_init_attr init = {
		.send_cq = send_cq,
		.recv_cq = recv_cq,
		.cap.max_send_wr = handover_info(fd, "max-send-wr="),
		.cap.max_recv_wr = handover_info(fd, "max-recv-wr="),
		.cap.max_send_sge = handover_info(fd, "max-send-sge="),
		.cap.max_recv_sge = handover_info(fd, "max-recv-sge="),
		.cap.max_inline_data = handover_info(fd, "max-inline-data="),
		.sq_sig_all = handover_info(fd, "sq-sig-all="),
		.qp_type = IBV_QPT_RC,
	};

	return ibv_create_qp(pd, &init);
}

int handover_adopt_cq(struct ibv_cq *blank, int fd)
{
	struct raw raw;

	if (!blank)
		return -errno;
	raw = share_raw(blank->context);
	return raw_adopt_cq(&raw, blank->handle, fd);
}

int handover_adopt_qp(struct ibv_qp *blank, int fd)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	struct raw raw;
	int qpn;

	if (!blank)
		return -errno;
	raw = share_raw(blank->context);
	qpn = raw_adopt_qp(&raw, blank->handle, fd);
	if (qpn < 0)
		return qpn;
	blank->qp_num = qpn;
	/* This also sets blank->state. */
	return -ibv_query_qp(blank, &attr, IBV_QP_STATE, &init);
}

int handover_open(struct conn *c, struct ibv_pd *pd, unsigned int depth)
{
	struct ibv_qp_init_attr init = { .cap = { depth, depth, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.qp_access_flags = ACCESS_RW,
		.port_num = 1,
	};
	int ret;

	ret = TRY(conn_open(c, pd)) ?: TRY(-ibv_destroy_qp(c->qp)) ?: TRY(-ibv_destroy_cq(c->cq));
	if (ret)
		return ret;
	c->cq = ibv_create_cq(pd->context, depth, NULL, c->channel, 0);
	init.send_cq = c->cq;
	init.recv_cq = c->cq;
	c->qp = c->cq ? ibv_create_qp(pd, &init) : NULL;
	if (!c->qp)
		return -errno;
	c->addr.qpn = c->qp->qp_num;
	return -ibv_modify_qp(c->qp, &attr, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS |
					    (c->iwarp ? 0 : IBV_QP_PKEY_INDEX | IBV_QP_PORT));
}

int handover_export(const struct conn *c, struct handover *fds)
{
	struct raw raw = share_raw(c->qp->context);

	fds->cq = raw_export_cq(&raw, c->cq->handle);
	fds->qp = fds->cq < 0 ? fds->cq : raw_export_qp(&raw, c->qp->handle);
	return fds->qp < 0 ? fds->qp : 0;
}

int handover_park(struct conn *c)
{
	int ret = TRY(-ibv_destroy_qp(c->qp)) ?:
		  TRY(-ibv_destroy_cq(c->cq)) ?:
		  TRY(-ibv_destroy_comp_channel(c->channel));

	c->qp = NULL;
	c->cq = NULL;
	c->channel = NULL;
	return ret;
}

int handover_adopt(struct conn *c, struct ibv_pd *pd, const struct handover *fds)
{
	int ret;

	c->channel = pd ? ibv_create_comp_channel(pd->context) : NULL;
	if (!c->channel)
		return -errno;
	c->cq = handover_blank_cq(pd->context, c->channel, fds->cq);
	ret = TRY(handover_adopt_cq(c->cq, fds->cq));
	if (ret)
		return ret;
	c->qp = handover_blank_qp(pd, c->cq, c->cq, fds->qp);
	return TRY(handover_adopt_qp(c->qp, fds->qp));
}
