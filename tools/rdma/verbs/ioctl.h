/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Build and send one uverbs ioctl. This needs only the kernel's headers, so
 * callers without libibverbs can use it.
 */
#ifndef RDMA_SHARE_IOCTL_H
#define RDMA_SHARE_IOCTL_H

#include <assert.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_share.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#define UVERBS_REQ_MAX_ATTRS 10

union uverbs_req {
	struct ib_uverbs_ioctl_hdr hdr;
	char room[sizeof(struct ib_uverbs_ioctl_hdr) +
		  UVERBS_REQ_MAX_ATTRS * sizeof(struct ib_uverbs_attr)];
};

/* The kernel answers EINVAL unless @driver_id is the device's RDMA_DRIVER_*. */
static inline void uverbs_req_init(union uverbs_req *req, uint32_t driver_id,
				   uint16_t object, uint16_t method)
{
	memset(req, 0, sizeof(*req));
	req->hdr.length = sizeof(req->hdr);
	req->hdr.object_id = object;
	req->hdr.method_id = method;
	req->hdr.driver_id = driver_id;
}

/* Every attribute is mandatory: a kernel must not ignore a range or a grant. */
static inline struct ib_uverbs_attr *
uverbs_req_attr(union uverbs_req *req, uint16_t id, uint16_t len, uint64_t data)
{
	struct ib_uverbs_attr *attr;

	assert(req->hdr.num_attrs < UVERBS_REQ_MAX_ATTRS);
	attr = &req->hdr.attrs[req->hdr.num_attrs++];
	req->hdr.length += sizeof(*attr);
	attr->attr_id = id;
	attr->len = len;
	attr->flags = UVERBS_ATTR_F_MANDATORY;
	attr->data = data;
	return attr;
}

/* After the call, the result's ->data is the new handle. */
static inline struct ib_uverbs_attr *uverbs_req_new(union uverbs_req *req,
						    uint16_t id)
{
	return uverbs_req_attr(req, id, 0, 0);
}

static inline void uverbs_req_handle(union uverbs_req *req, uint16_t id,
				     uint32_t handle)
{
	uverbs_req_attr(req, id, 0, handle);
}

static inline void uverbs_req_fd(union uverbs_req *req, uint16_t id, int fd)
{
	uverbs_req_attr(req, id, 0, (int64_t)fd);
}

/* Up to 8 bytes travel in the attribute; more must last until the call. */
static inline void uverbs_req_in(union uverbs_req *req, uint16_t id,
				 const void *buf, uint16_t len)
{
	uint64_t data = 0;

	if (len <= sizeof(data))
		memcpy(&data, buf, len);
	else
		data = (uintptr_t)buf;
	uverbs_req_attr(req, id, len, data);
}

static inline void uverbs_req_out(union uverbs_req *req, uint16_t id, void *buf,
				  uint16_t len)
{
	uverbs_req_attr(req, id, len, (uintptr_t)buf);
}

/* Returns 0, or -1 with errno set. */
static inline int uverbs_req_call(union uverbs_req *req, int cmd_fd)
{
	return ioctl(cmd_fd, RDMA_VERBS_IOCTL, &req->hdr);
}

#endif /* RDMA_SHARE_IOCTL_H */
