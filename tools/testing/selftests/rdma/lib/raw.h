/* SPDX-License-Identifier: GPL-2.0 */
/*
 * uverbs commands on bare handles, for what libibverbs cannot or will not ask.
 * Each returns the new handle or fd, or 0, or a negative errno. This and raw.c
 * need only the kernel's headers.
 */
#ifndef SHARE_LIB_RAW_H
#define SHARE_LIB_RAW_H

#include <stddef.h>
#include <stdint.h>
#include <rdma/ib_user_verbs.h>

#include "verbs/ioctl.h"

/* A context: from raw_open(), or libibverbs' cmd_fd. */
struct raw {
	int fd;
	uint32_t driver_id;
};

/* The kernel refuses write() once the caller's credentials have changed. */
enum raw_path { RAW_WRITE, RAW_IOCTL };

/* These three know the private data of rxe and siw only. @cdev is "uverbsN". */
int raw_open(struct raw *ctx, const char *cdev, uint32_t driver_id);
int raw_reg_mr(const struct raw *ctx, uint32_t pd, void *addr, uint64_t length,
	       uint64_t iova, uint32_t access, struct ib_uverbs_reg_mr_resp *resp);
/* -EPROTONOSUPPORT from a kernel that registers by write() alone. */
int raw_reg_mr_by_ioctl(const struct raw *ctx, uint32_t pd, void *addr, uint64_t length,
			uint64_t iova, uint32_t access);

int raw_alloc_shareable_pd(const struct raw *ctx);
int raw_export_pd(const struct raw *ctx, uint32_t pd);
int raw_import_pd(const struct raw *ctx, int fd);
/* Any pointer but @ctx may be NULL. */
int raw_export_mr(const struct raw *ctx, uint32_t mr, const struct ib_uverbs_share_range *grant);
int raw_import_mr(const struct raw *ctx, int fd, uint32_t pd,
		  struct ib_uverbs_share_mr_info *info);
int raw_view_mr(const struct raw *ctx, int fd, uint32_t pd,
		const struct ib_uverbs_share_range *range, const uint64_t *iova,
		struct ib_uverbs_share_mr_info *info);

int raw_alloc_pd(const struct raw *ctx);
int raw_dealloc_pd(const struct raw *ctx, uint32_t pd, enum raw_path path);
int raw_dereg_mr(const struct raw *ctx, uint32_t mr, enum raw_path path);
/* Changes the PD or the access, as @flags (IBV_REREG_MR_CHANGE_*) says. */
int raw_rereg_mr(const struct raw *ctx, uint32_t mr, uint32_t flags, uint32_t pd,
		 uint32_t access);
int raw_alloc_mw(const struct raw *ctx, uint32_t pd, uint8_t type);

/*
 * Any IB_USER_VERBS_CMD_* by write(). If there is an @out, this stores its
 * address in the first field of @in, and gives the driver room to answer.
 */
int raw_write(const struct raw *ctx, uint32_t cmd, const void *in, size_t in_size,
	      void *out, size_t out_size);

#endif /* SHARE_LIB_RAW_H */
