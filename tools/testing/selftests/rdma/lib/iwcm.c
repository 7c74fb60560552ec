// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <rdma/rdma_user_cm.h>

#include "iwcm.h"
#include "util.h"

/* Of enum rdma_cm_event_type, whose header cannot be mixed with the kernel's. */
enum {
	EVENT_ADDR_RESOLVED = 0,
	EVENT_ROUTE_RESOLVED = 2,
	EVENT_CONNECT_REQUEST = 4,
	EVENT_ESTABLISHED = 9,
};

static int command(int fd, uint32_t cmd, const void *in, size_t in_size, size_t out_size)
{
	struct {
		struct rdma_ucm_cmd_hdr hdr;
		char in[512];
	} msg = { .hdr = { .cmd = cmd, .in = in_size, .out = out_size } };

	memcpy(msg.in, in, in_size);
	return write(fd, &msg, sizeof(msg.hdr) + in_size) < 0 ? -errno : 0;
}

static int expect_event(int fd, uint32_t event, uint32_t *id)
{
	struct rdma_ucm_event_resp resp = {};
	struct rdma_ucm_get_event get = { .response = (uintptr_t)&resp };
	int ret;

	ret = TRY(wait_readable(fd)) ?:
	      TRY(command(fd, RDMA_USER_CM_CMD_GET_EVENT, &get, sizeof(get), sizeof(resp)));
	if (ret)
		return ret;
	if (id)
		*id = resp.id;
	return resp.event == event ? 0 : -ECONNABORTED;
}

static int create_id(int fd, uint32_t *id)
{
	struct rdma_ucm_create_id create = {
		/* The kernel drops the events of an id whose uid is 0. */
		.uid = 1,
		.response = (uintptr_t)id,
		.ps = RDMA_PS_TCP,
	};

	return command(fd, RDMA_USER_CM_CMD_CREATE_ID, &create, sizeof(create), sizeof(*id));
}

static struct rdma_ucm_conn_param conn_param(uint32_t qpn, uint8_t depth)
{
	return (struct rdma_ucm_conn_param){
		.qp_num = qpn,
		.responder_resources = depth,
		.initiator_depth = depth,
		.valid = 1,
	};
}

int iwcm_open(void)
{
	int fd = open("/dev/infiniband/rdma_cm", O_RDWR | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int iwcm_listen(int fd, struct sockaddr_in *addr)
{
	struct rdma_ucm_query_addr_resp bound = {};
	struct rdma_ucm_query query = { .response = (uintptr_t)&bound };
	struct rdma_ucm_listen listen = { .backlog = 1 };
	struct rdma_ucm_bind_ip bind = {};
	int ret;

	ret = create_id(fd, &bind.id);
	if (ret)
		return ret;
	listen.id = bind.id;
	query.id = bind.id;
	memcpy(&bind.addr, addr, sizeof(*addr));
	ret = TRY(command(fd, RDMA_USER_CM_CMD_BIND_IP, &bind, sizeof(bind), 0)) ?:
	      TRY(command(fd, RDMA_USER_CM_CMD_LISTEN, &listen, sizeof(listen), 0)) ?:
	      TRY(command(fd, RDMA_USER_CM_CMD_QUERY, &query, sizeof(query), sizeof(bound)));
	if (!ret)
		memcpy(addr, &bound.src_addr, sizeof(*addr));
	return ret;
}

int iwcm_connect(int fd, const struct sockaddr_in *src, const struct sockaddr_in *dst,
		 uint32_t qpn, uint8_t depth)
{
	struct rdma_ucm_connect connect = { .conn_param = conn_param(qpn, depth) };
	struct rdma_ucm_resolve_route route = { .timeout_ms = DEADLINE_MS };
	struct rdma_ucm_resolve_ip addr = { .timeout_ms = DEADLINE_MS };
	int ret;

	ret = create_id(fd, &addr.id);
	if (ret)
		return ret;
	route.id = addr.id;
	connect.id = addr.id;
	memcpy(&addr.src_addr, src, sizeof(*src));
	memcpy(&addr.dst_addr, dst, sizeof(*dst));
	return TRY(command(fd, RDMA_USER_CM_CMD_RESOLVE_IP, &addr, sizeof(addr), 0)) ?:
	       TRY(expect_event(fd, EVENT_ADDR_RESOLVED, NULL)) ?:
	       TRY(command(fd, RDMA_USER_CM_CMD_RESOLVE_ROUTE, &route, sizeof(route), 0)) ?:
	       TRY(expect_event(fd, EVENT_ROUTE_RESOLVED, NULL)) ?:
	       TRY(command(fd, RDMA_USER_CM_CMD_CONNECT, &connect, sizeof(connect), 0));
}

int iwcm_accept(int fd, uint32_t qpn, uint8_t depth)
{
	struct rdma_ucm_accept accept = { .uid = 1, .conn_param = conn_param(qpn, depth) };

	return TRY(expect_event(fd, EVENT_CONNECT_REQUEST, &accept.id)) ?:
	       TRY(command(fd, RDMA_USER_CM_CMD_ACCEPT, &accept, sizeof(accept), 0));
}

int iwcm_wait_established(int fd)
{
	return expect_event(fd, EVENT_ESTABLISHED, NULL);
}
