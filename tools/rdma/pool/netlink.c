// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* MRs and contexts, as 'rdma resource show' gets them. */
#include <errno.h>
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>
#include <string.h>
#include <sys/param.h>

#include "netlink.h"
#include "offer.h"

#define BUFFER_SIZE	8192

struct query {
	const char *device;
	bool contexts;		/* or else MRs */
	uint32_t index, lkey, rkey;
	bool has_index, has_keys;
	void (*visit)(uint32_t number, void *arg);
	void *arg;
	uint32_t limit;		/* later ids are passed over */
	uint32_t highest;	/* of the ids visited */
	uint64_t digest;	/* of them all */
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

static void saw(struct query *query, uint32_t number)
{
	if (number > query->limit)
		return;
	query->highest = MAX(query->highest, number);
	query->digest = query->digest * UINT32_MAX + number + 1;
	query->visit(number, query->arg);
}

static int read_table(const struct nlmsghdr *msg, void *arg)
{
	const struct nlattr *table, *entry, *attr;
	struct query *query = arg;
	int kind = query->contexts ? RDMA_NLDEV_ATTR_RES_CTX : RDMA_NLDEV_ATTR_RES_MR;
	int field = query->contexts ? RDMA_NLDEV_ATTR_RES_PID : RDMA_NLDEV_ATTR_RES_MRN;

	mnl_attr_for_each(table, msg, 0) {
		if (mnl_attr_get_type(table) != kind)
			continue;
		mnl_attr_for_each_nested(entry, table)
			mnl_attr_for_each_nested(attr, entry)
				if (mnl_attr_get_type(attr) == field)
					saw(query, mnl_attr_get_u32(attr));
	}
	return MNL_CB_OK;
}

static struct nlmsghdr *request(void *buffer, int command, int flags)
{
	struct nlmsghdr *msg = mnl_nlmsg_put_header(buffer);

	msg->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	msg->nlmsg_flags = NLM_F_REQUEST | flags;
	return msg;
}

/* The answer overwrites @msg. Returns 0, or -1 with errno set. */
static int ask(struct mnl_socket *sock, struct nlmsghdr *msg, mnl_cb_t read, struct query *query)
{
	ssize_t len = mnl_socket_sendto(sock, msg, msg->nlmsg_len);
	int ret = len < 0 ? MNL_CB_ERROR : MNL_CB_OK;

	while (ret == MNL_CB_OK) {
		len = mnl_socket_recvfrom(sock, msg, BUFFER_SIZE);
		ret = len < 0 ? MNL_CB_ERROR : mnl_cb_run(msg, len, 0, 0, read, query);
	}
	return ret;
}

/* With a NULL @mrn, this asks for all of the device's. */
static int ask_device(struct query *query, const uint32_t *mrn)
{
	struct mnl_socket *sock = mnl_socket_open(NETLINK_RDMA);
	uint32_t buffer[BUFFER_SIZE / sizeof(uint32_t)];
	struct nlmsghdr *msg;
	int ret;

	if (!sock)
		return -1;
	ret = ask(sock, request(buffer, RDMA_NLDEV_CMD_GET, NLM_F_DUMP), read_device, query);
	if (!ret && query->has_index) {
		msg = request(buffer, query->contexts ? RDMA_NLDEV_CMD_RES_CTX_GET :
			      RDMA_NLDEV_CMD_RES_MR_GET, mrn ? 0 : NLM_F_DUMP);
		mnl_attr_put_u32(msg, RDMA_NLDEV_ATTR_DEV_INDEX, query->index);
		if (mrn)
			mnl_attr_put_u32(msg, RDMA_NLDEV_ATTR_RES_MRN, *mrn);
		ret = ask(sock, msg, mrn ? read_mr : read_table, query);
	}
	mnl_socket_close(sock);
	return ret;
}

bool netlink_keys(const char *device, uint32_t mrn, uint32_t *lkey, uint32_t *rkey)
{
	struct query query = { .device = device };

	ask_device(&query, &mrn);
	*lkey = query.lkey;
	*rkey = query.rkey;
	return query.has_keys;
}

/*
 * A dump resumes by position, so it can skip an MR if an older one goes meanwhile,
 * and only two that agree are known to be whole. MRs that are made in the meantime
 * have higher ids, and must not keep them from agreeing.
 */
int netlink_each_mr(const char *device, void (*visit)(uint32_t mrn, void *arg), void *arg)
{
	struct query query = { .device = device, .visit = visit, .arg = arg, .limit = UINT32_MAX };
	int64_t deadline = pool_deadline(0);

	for (int pass = 0; pass < 2 || pool_ms_left(deadline); pass++) {
		uint64_t last = query.digest;

		query.digest = 0;
		if (ask_device(&query, NULL))
			return -1;
		if (pass && query.digest == last)
			return 0;
		if (pass)
			query.limit = query.highest;
	}
	errno = EBUSY;
	return -1;
}

void netlink_each_context(const char *device, void (*visit)(uint32_t pid, void *arg), void *arg)
{
	struct query query = {
		.device = device, .contexts = true, .visit = visit, .arg = arg, .limit = UINT32_MAX
	};

	ask_device(&query, NULL);
}
