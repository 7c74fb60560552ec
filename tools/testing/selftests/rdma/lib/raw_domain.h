/* SPDX-License-Identifier: GPL-2.0 */
/* Domains and registrations that reuse, in the manner of raw.h. */
#ifndef RDMA_LIB_RAW_DOMAIN_H
#define RDMA_LIB_RAW_DOMAIN_H

#include "raw_share.h"

#define PD_REUSE IB_UVERBS_SHARE_PD_REUSE
#define REUSE(outcome) IB_UVERBS_SHARE_REUSE_##outcome
/* A registration of no more pages than this reuses nothing. */
#define REUSE_SMALL_PAGES 8

int raw_open_pd(const struct raw *ctx, int fd, uint32_t flags);
int raw_import_pd_with(const struct raw *ctx, int fd, uint32_t flags);
/* Returns the outcome. @info may be NULL. */
int raw_query_reuse(const struct raw *ctx, uint32_t mr, struct ib_uverbs_share_reuse_info *info);

#endif /* RDMA_LIB_RAW_DOMAIN_H */
