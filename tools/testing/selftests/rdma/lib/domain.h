/* SPDX-License-Identifier: GPL-2.0 */
/* Domains, in the manner of share.h and holder.h. */
#ifndef RDMA_LIB_DOMAIN_H
#define RDMA_LIB_DOMAIN_H

#include "holder.h"
#include "raw_domain.h"

struct ibv_pd *share_open_pd(struct ibv_context *context, int fd, uint32_t flags);
/* What became of a registration: an IB_UVERBS_SHARE_REUSE_*, or -errno if @mr is NULL. */
int share_outcome(struct ibv_mr *mr);

/* Gives the holder the PD that @fd names, and leaves @fd open in the caller. */
int holder_open_pd(struct holder *h, int fd, uint32_t flags);
/* Registers, and returns the outcome. */
int holder_reuse(struct holder *h, void *buf, size_t size, unsigned int access);
/* Destroys its MR alone. */
int holder_deregister(struct holder *h);

#endif /* RDMA_LIB_DOMAIN_H */
