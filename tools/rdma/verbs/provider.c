// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * All that this library knows of libibverbs' private structures, which are the
 * same from rdma-core 44 to 64.
 *
 * libmlx5 wraps a handle itself, in ibv_import_pd() and ibv_import_mr(). The
 * rxe and siw providers do not, but they add nothing to libibverbs' PD and MR,
 * and release them with free().
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <rdma/mlx5-abi.h>

#include "provider.h"

/* How struct verbs_device and its ops begin. */
struct private_device {
	struct ibv_device device;
	const struct {
		const char *name;
	} *ops;
};

/* struct verbs_mr */
struct private_mr {
	struct ibv_mr mr;
	int type;
	int access;
};

/*
 * For this type, ibv_dereg_mr() does not undo a MADV_DONTFORK at mr->addr,
 * which some other registration may depend on.
 */
#define PRIVATE_MR_IMPORTED 2
#define PRIVATE_MR_NULL 1

uint32_t share_mr_handle(struct ibv_mr *mr)
{
	return ((struct private_mr *)mr)->type == PRIVATE_MR_NULL ? UINT32_MAX : mr->handle;
}

static struct ibv_pd *plain_wrap_pd(struct ibv_context *context,
				    uint32_t handle)
{
	struct ibv_pd *pd = calloc(1, sizeof(*pd));

	if (!pd)
		return NULL;
	pd->context = context;
	pd->handle = handle;
	return pd;
}

static struct ibv_mr *plain_wrap_mr(struct ibv_pd *pd, uint32_t handle)
{
	struct private_mr *priv = calloc(1, sizeof(*priv));

	if (!priv)
		return NULL;
	priv->mr.context = pd->context;
	priv->mr.pd = pd;
	priv->mr.handle = handle;
	priv->type = PRIVATE_MR_IMPORTED;
	return &priv->mr;
}

static const struct share_provider providers[] = {
	{ "mlx5", RDMA_DRIVER_MLX5, sizeof(struct mlx5_ib_alloc_pd_resp),
	  ibv_import_pd, ibv_import_mr },
	{ "rxe", RDMA_DRIVER_RXE, 0, plain_wrap_pd, plain_wrap_mr },
	{ "siw", RDMA_DRIVER_SIW, 0, plain_wrap_pd, plain_wrap_mr },
	{}
};

const struct share_provider *share_begin(union uverbs_req *req, struct ibv_context *context,
					 uint16_t object, uint16_t method)
{
	const struct private_device *device = (void *)context->device;
	const struct share_provider *provider;

	for (provider = providers; provider->name; provider++) {
		if (!strcmp(provider->name, device->ops->name)) {
			uverbs_req_init(req, provider->driver_id, object, method);
			return provider;
		}
	}
	errno = EOPNOTSUPP;
	return NULL;
}
