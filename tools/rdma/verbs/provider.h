/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef RDMA_SHARE_PROVIDER_H
#define RDMA_SHARE_PROVIDER_H

#include <stdint.h>
#include <infiniband/verbs.h>

#include "ioctl.h"

/**
 * struct share_provider - How to hand a kernel handle to a libibverbs provider
 * @name: The provider's own name
 * @driver_id: RDMA_DRIVER_* of its kernel driver
 * @alloc_pd_resp_len: Bytes that the driver writes when it allocates a PD
 * @wrap_pd: Make the provider's object for a PD handle
 * @wrap_mr: The same for an MR handle. The caller adds the keys and the range.
 */
struct share_provider {
	const char *name;
	uint32_t driver_id;
	uint16_t alloc_pd_resp_len;
	struct ibv_pd *(*wrap_pd)(struct ibv_context *context, uint32_t handle);
	struct ibv_mr *(*wrap_mr)(struct ibv_pd *pd, uint32_t handle);
};

/* Starts @req. NULL, with errno EOPNOTSUPP, for a provider whose objects we cannot make. */
const struct share_provider *share_begin(union uverbs_req *req, struct ibv_context *context,
					 uint16_t object, uint16_t method);

/* That of ibv_alloc_null_mr() is 0, which may be another MR's. This then gives none. */
uint32_t share_mr_handle(struct ibv_mr *mr);

#endif /* RDMA_SHARE_PROVIDER_H */
