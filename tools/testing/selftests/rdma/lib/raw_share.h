/* SPDX-License-Identifier: GPL-2.0 */
/* The sharing methods, in the manner of raw.h. */
#ifndef RDMA_LIB_RAW_SHARE_H
#define RDMA_LIB_RAW_SHARE_H

#include <rdma/ib_user_share.h>
#include <stdbool.h>

#include "raw.h"

bool kernel_shares_pins(void);

int raw_query_share(const struct raw *ctx, uint64_t *caps);
int raw_alloc_shareable_pd(const struct raw *ctx);
int raw_export_pd(const struct raw *ctx, uint32_t pd);
int raw_import_pd(const struct raw *ctx, int fd);
int raw_export_mr(const struct raw *ctx, uint32_t mr);
/* @info may be NULL. */
int raw_import_mr(const struct raw *ctx, int fd, uint32_t pd,
		  struct ib_uverbs_share_mr_info *info);

#endif /* RDMA_LIB_RAW_SHARE_H */
