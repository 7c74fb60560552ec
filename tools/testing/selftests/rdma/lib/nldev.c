// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>
#include <string.h>

#include "nldev.h"

#define REQUEST_SIZE 256

typedef void attr_fn(const struct nlattr *attr, void *data);

struct reader {
	attr_fn *fn;
	void *data;
};

static int read_message(const struct nlmsghdr *nlh, void *data)
{
	const struct reader *reader = data;
	const struct nlattr *attr;

	mnl_attr_for_each(attr, nlh, 0)
		reader->fn(attr, reader->data);
	/* A reply in one part has no NLMSG_DONE after it. */
	return nlh->nlmsg_flags & NLM_F_MULTI ? MNL_CB_OK : MNL_CB_STOP;
}

/* Sends @nlh, and passes each attribute of the reply to @fn, if there is one. */
static int talk(struct nlmsghdr *nlh, attr_fn *fn, void *data)
{
	struct mnl_socket *nl = mnl_socket_open2(NETLINK_RDMA, SOCK_CLOEXEC);
	struct reader reader = { fn, data };
	char buf[32768];
	int ret;

	if (!nl)
		return -errno;
	if (!fn)
		nlh->nlmsg_flags |= NLM_F_ACK;
	ret = mnl_socket_sendto(nl, nlh, nlh->nlmsg_len);
	while (ret > 0) {
		ret = mnl_socket_recvfrom(nl, buf, sizeof(buf));
		if (ret > 0)
			ret = mnl_cb_run(buf, ret, 0, 0, fn ? read_message : NULL, &reader);
	}
	if (ret)
		ret = -errno;
	mnl_socket_close(nl);
	return ret;
}

static struct nlmsghdr *request(void *buf, unsigned int cmd)
{
	struct nlmsghdr *nlh = mnl_nlmsg_put_header(buf);

	nlh->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, cmd);
	nlh->nlmsg_flags = NLM_F_REQUEST;
	return nlh;
}

static struct nlmsghdr *device_request(void *buf, unsigned int cmd, uint32_t index)
{
	struct nlmsghdr *nlh = request(buf, cmd);

	mnl_attr_put_u32(nlh, RDMA_NLDEV_ATTR_DEV_INDEX, index);
	return nlh;
}

int nldev_link_add(const char *name, const char *driver, const char *netdev)
{
	char buf[REQUEST_SIZE] = {};
	struct nlmsghdr *nlh = request(buf, RDMA_NLDEV_CMD_NEWLINK);

	if (!mnl_attr_put_strz_check(nlh, sizeof(buf), RDMA_NLDEV_ATTR_DEV_NAME, name) ||
	    !mnl_attr_put_strz_check(nlh, sizeof(buf), RDMA_NLDEV_ATTR_LINK_TYPE, driver) ||
	    !mnl_attr_put_strz_check(nlh, sizeof(buf), RDMA_NLDEV_ATTR_NDEV_NAME, netdev))
		return -ENAMETOOLONG;
	return talk(nlh, NULL, NULL);
}

int nldev_link_del(uint32_t index)
{
	char buf[REQUEST_SIZE] = {};

	return talk(device_request(buf, RDMA_NLDEV_CMD_DELLINK, index), NULL, NULL);
}

static void read_driver_id(const struct nlattr *attr, void *driver_id)
{
	if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID)
		*(uint32_t *)driver_id = mnl_attr_get_u32(attr);
}

int nldev_driver_id(uint32_t index, uint32_t *driver_id)
{
	char buf[REQUEST_SIZE] = {};
	struct nlmsghdr *nlh = device_request(buf, RDMA_NLDEV_CMD_GET_CHARDEV, index);

	mnl_attr_put_strz(nlh, RDMA_NLDEV_ATTR_CHARDEV_TYPE, "uverbs");
	return talk(nlh, read_driver_id, driver_id);
}

static void read_count(const struct nlattr *entry, struct nldev_counts *counts)
{
	const struct nlattr *attr;
	const char *name = "";
	long count = 0;

	mnl_attr_for_each_nested(attr, entry) {
		if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME)
			name = mnl_attr_get_str(attr);
		if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR)
			count = mnl_attr_get_u64(attr);
	}
	if (!strcmp(name, "pd"))
		counts->pds = count;
	else if (!strcmp(name, "mr"))
		counts->mrs = count;
	else if (!strcmp(name, "cq"))
		counts->cqs = count;
	else if (!strcmp(name, "qp"))
		counts->qps = count;
}

static void read_counts(const struct nlattr *attr, void *counts)
{
	const struct nlattr *entry;

	if (mnl_attr_get_type(attr) != RDMA_NLDEV_ATTR_RES_SUMMARY)
		return;
	mnl_attr_for_each_nested(entry, attr)
		read_count(entry, counts);
}

int nldev_counts(uint32_t index, struct nldev_counts *counts)
{
	char buf[REQUEST_SIZE] = {};

	return talk(device_request(buf, RDMA_NLDEV_CMD_RES_GET, index), read_counts, counts);
}

static void count_entries(const struct nlattr *attr, void *data)
{
	const struct nlattr *entry;
	int *count = data;

	switch (mnl_attr_get_type(attr)) {
	case RDMA_NLDEV_ATTR_RES_PD:
	case RDMA_NLDEV_ATTR_RES_MR:
	case RDMA_NLDEV_ATTR_RES_CQ:
	case RDMA_NLDEV_ATTR_RES_QP:
	case RDMA_NLDEV_ATTR_RES_SRQ:
	case RDMA_NLDEV_ATTR_RES_CTX:
		mnl_attr_for_each_nested(entry, attr)
			(*count)++;
	}
}

int nldev_dump(uint32_t index, unsigned int cmd)
{
	char buf[REQUEST_SIZE] = {};
	struct nlmsghdr *nlh = device_request(buf, cmd, index);
	int count = 0;

	nlh->nlmsg_flags |= NLM_F_DUMP;
	return talk(nlh, count_entries, &count) ?: count;
}

int nldev_move(uint32_t index, int netns_fd)
{
	char buf[REQUEST_SIZE] = {};
	struct nlmsghdr *nlh = device_request(buf, RDMA_NLDEV_CMD_SET, index);

	mnl_attr_put_u32(nlh, RDMA_NLDEV_NET_NS_FD, netns_fd);
	return talk(nlh, NULL, NULL);
}

static void read_netns_mode(const struct nlattr *attr, void *shared)
{
	if (mnl_attr_get_type(attr) == RDMA_NLDEV_SYS_ATTR_NETNS_MODE)
		*(bool *)shared = mnl_attr_get_u8(attr);
}

int nldev_get_netns_shared(bool *shared)
{
	char buf[REQUEST_SIZE] = {};

	return talk(request(buf, RDMA_NLDEV_CMD_SYS_GET), read_netns_mode, shared);
}

int nldev_set_netns_shared(bool shared)
{
	char buf[REQUEST_SIZE] = {};
	struct nlmsghdr *nlh = request(buf, RDMA_NLDEV_CMD_SYS_SET);

	mnl_attr_put_u8(nlh, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, shared);
	return talk(nlh, NULL, NULL);
}
