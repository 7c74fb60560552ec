// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <err.h>

#include "cm.h"
#include "measure.h"

struct sockaddr_in cm_address(const struct dev *dev)
{
	struct ibv_context *context = need(ibv_open_device(dev->ibv), "open the device");
	struct ibv_pd *pd = need(ibv_alloc_pd(context), "allocate a PD");
	struct sockaddr_in address;
	struct conn conn;

	need_ok(conn_open(&conn, pd), "find the device's address");
	address = conn.addr.sin;
	expect(address.sin_family == AF_INET, "the device has an IPv4 address");
	need_ok(conn_close(&conn) ?: -ibv_dealloc_pd(pd), "free a PD");
	ibv_close_device(context);
	return address;
}

struct rdma_cm_id *cm_expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	need_ok(wait_readable(channel->fd), "wait for an rdma_cm event");
	need_sys(rdma_get_cm_event(channel, &event), "get an rdma_cm event");
	if (event->event != type)
		errx(1, "got %s for %s", rdma_event_str(event->event), rdma_event_str(type));
	id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

struct rdma_cm_id *cm_resolve(struct rdma_event_channel *channel, struct sockaddr_in server)
{
	struct sockaddr_in client = server;
	struct rdma_cm_id *id;

	client.sin_port = 0;
	need_sys(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), "create an rdma_cm id");
	need_sys(rdma_resolve_addr(id, (void *)&client, (void *)&server, DEADLINE_MS),
		 "resolve the address");
	cm_expect(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	need_sys(rdma_resolve_route(id, DEADLINE_MS), "resolve the route");
	return cm_expect(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void cm_create_qp(struct conn *c, struct rdma_cm_id *id, struct ibv_pd *pd)
{
	struct ibv_qp_init_attr attr = {
		.cap = { CONN_DEPTH, CONN_DEPTH, CONN_SGES, CONN_SGES, 0 },
		.qp_type = IBV_QPT_RC,
	};

	*c = (struct conn){ .cm_fd = -1 };
	c->channel = need(ibv_create_comp_channel(id->verbs), "create a channel");
	c->cq = need(ibv_create_cq(id->verbs, 2 * CONN_DEPTH, NULL, c->channel, 0), "create a CQ");
	attr.send_cq = c->cq;
	attr.recv_cq = c->cq;
	need_sys(rdma_create_qp(id, pd, &attr), "create a QP");
	c->qp = id->qp;
}
