/* SPDX-License-Identifier: GPL-2.0 */
/*
 * uverbs commands on bare handles, for what libibverbs cannot or will not ask.
 * Each returns the new handle or fd, or 0, or a negative errno. This and raw.c
 * need only the kernel's headers.
 */
#ifndef RDMA_LIB_RAW_H
#define RDMA_LIB_RAW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

/* Enough for any driver's own part of a response. */
#define RAW_DRIVER_ROOM 128

/* A context: from raw_open(), or libibverbs' cmd_fd. */
struct raw {
	int fd;
	uint32_t driver_id;
};

/* The kernel refuses write() once the caller's credentials have changed. */
enum raw_path { RAW_WRITE, RAW_IOCTL };

/* Whether the calls here know the private data that this RDMA_DRIVER_* wants. */
bool raw_knows_driver(uint32_t driver_id);

/* @cdev is "uverbsN". */
int raw_open(struct raw *ctx, const char *cdev, uint32_t driver_id);
int raw_reg_mr(const struct raw *ctx, uint32_t pd, void *addr, uint64_t length,
	       uint64_t iova, uint32_t access, struct ib_uverbs_reg_mr_resp *resp);
/* -EPROTONOSUPPORT from a kernel that registers by write() alone. */
int raw_reg_mr_by_ioctl(const struct raw *ctx, uint32_t pd, void *addr, uint64_t length,
			uint64_t iova, uint32_t access);

int raw_alloc_pd(const struct raw *ctx);
int raw_dealloc_pd(const struct raw *ctx, uint32_t pd, enum raw_path path);
int raw_dereg_mr(const struct raw *ctx, uint32_t mr, enum raw_path path);
/* Changes the PD or the access, as @flags (IBV_REREG_MR_CHANGE_*) says. */
int raw_rereg_mr(const struct raw *ctx, uint32_t mr, uint32_t flags, uint32_t pd,
		 uint32_t access);
int raw_alloc_mw(const struct raw *ctx, uint32_t pd, uint8_t type);

/* The smallest CQ and RC QP of a known driver. They are never mapped. */
int raw_create_cq(const struct raw *ctx);
int raw_create_qp(const struct raw *ctx, uint32_t pd, uint32_t cq);
int raw_destroy_qp(const struct raw *ctx, uint32_t qp);

/*
 * Any IB_USER_VERBS_CMD_* by write(). If there is an @out, this stores its
 * address in the first field of @in, and gives the driver room to answer.
 */
int raw_write(const struct raw *ctx, uint32_t cmd, const void *in, size_t in_size,
	      void *out, size_t out_size);

/* Any ioctl. All its attributes are mandatory. */
union raw_req {
	struct ib_uverbs_ioctl_hdr hdr;
	char room[sizeof(struct ib_uverbs_ioctl_hdr) + 12 * sizeof(struct ib_uverbs_attr)];
};

void raw_req_init(union raw_req *req, const struct raw *ctx, uint16_t object, uint16_t method);
struct ib_uverbs_attr *raw_req_attr(union raw_req *req, uint16_t id, uint16_t len, uint64_t data);
/* Up to 8 bytes travel in the attribute. More must last until the call. */
void raw_req_in(union raw_req *req, uint16_t id, const void *buf, uint16_t len);

static inline void raw_req_out(union raw_req *req, uint16_t id, void *buf, uint16_t len)
{
	raw_req_attr(req, id, len, (uintptr_t)buf);
}

/* An object's handle, or an fd. */
static inline void raw_req_handle(union raw_req *req, uint16_t id, int64_t handle)
{
	raw_req_attr(req, id, 0, handle);
}

int raw_call(const struct raw *ctx, union raw_req *req);
/* These first add attribute @id, for the handle or fd that they return. */
int raw_call_for_handle(const struct raw *ctx, union raw_req *req, uint16_t id);
int raw_call_for_fd(const struct raw *ctx, union raw_req *req, uint16_t id);

#endif /* RDMA_LIB_RAW_H */
