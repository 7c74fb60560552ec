// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The keys of an MR, as 'rdma resource show mr' gets them. */
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>
#include <string.h>

#include "census.h"

#define BUFFER_SIZE	8192

struct query {
	const char *device;
	uint32_t index, lkey, rkey;
	bool has_index, has_keys;
};

static int read_device(const struct nlmsghdr *msg, void *arg)
{
	const struct nlattr *attr;
	struct query *query = arg;
	bool match = false;
	uint32_t index = 0;

	mnl_attr_for_each(attr, msg, 0) {
		if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_DEV_INDEX)
			index = mnl_attr_get_u32(attr);
		if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_DEV_NAME)
			match = !strcmp(mnl_attr_get_str(attr), query->device);
	}
	if (match) {
		query->index = index;
		query->has_index = true;
	}
	return MNL_CB_OK;
}

static int read_mr(const struct nlmsghdr *msg, void *arg)
{
	const struct nlattr *attr;
	struct query *query = arg;

	mnl_attr_for_each(attr, msg, 0) {
		if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_RES_LKEY)
			query->lkey = mnl_attr_get_u32(attr);
		if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_RES_RKEY) {
			query->rkey = mnl_attr_get_u32(attr);
			query->has_keys = true;
		}
	}
	return MNL_CB_STOP;
}

static struct nlmsghdr *request(void *buffer, int command, int flags)
{
	struct nlmsghdr *msg = mnl_nlmsg_put_header(buffer);

	msg->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	msg->nlmsg_flags = NLM_F_REQUEST | flags;
	return msg;
}

/* The answer overwrites @msg. */
static void ask(struct mnl_socket *sock, struct nlmsghdr *msg, mnl_cb_t read, struct query *query)
{
	ssize_t len = mnl_socket_sendto(sock, msg, msg->nlmsg_len);

	while (len > 0) {
		len = mnl_socket_recvfrom(sock, msg, BUFFER_SIZE);
		if (len > 0 && mnl_cb_run(msg, len, 0, 0, read, query) != MNL_CB_OK)
			return;
	}
}

bool keys_query(const char *device, uint32_t mrn, uint32_t *lkey, uint32_t *rkey)
{
	struct mnl_socket *sock = mnl_socket_open(NETLINK_RDMA);
	struct query query = { .device = device };
	uint32_t buffer[BUFFER_SIZE / sizeof(uint32_t)];
	struct nlmsghdr *msg;

	if (!sock)
		return false;
	ask(sock, request(buffer, RDMA_NLDEV_CMD_GET, NLM_F_DUMP), read_device, &query);
	if (query.has_index) {
		msg = request(buffer, RDMA_NLDEV_CMD_RES_MR_GET, 0);
		mnl_attr_put_u32(msg, RDMA_NLDEV_ATTR_DEV_INDEX, query.index);
		mnl_attr_put_u32(msg, RDMA_NLDEV_ATTR_RES_MRN, mrn);
		ask(sock, msg, read_mr, &query);
	}
	mnl_socket_close(sock);
	*lkey = query.lkey;
	*rkey = query.rkey;
	return query.has_keys;
}
