// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Sharing PDs and MRs between contexts.
 */

#include <config.h>

#include <stdlib.h>

#include <rdma/ib_user_ioctl_cmds.h>

#include "mlx5.h"

static struct ibv_pd *mlx5_alloc_shareable_pd(struct ibv_context *context)
{
	DECLARE_COMMAND_BUFFER(cmdb, UVERBS_OBJECT_PD,
			       UVERBS_METHOD_PD_ALLOC_SHAREABLE, 1);
	struct mlx5_ib_alloc_pd_resp resp = {};
	struct mlx5_pd *pd;

	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;

	fill_attr_out_ptr(cmdb, UVERBS_ATTR_UHW_OUT, &resp);
	if (ibv_cmd_alloc_shareable_pd(context, &pd->ibv_pd, cmdb)) {
		free(pd);
		return NULL;
	}

	atomic_init(&pd->refcount, 1);
	pd->pdn = resp.pdn;
	pthread_mutex_init(&pd->opaque_mr_mutex, NULL);

	return &pd->ibv_pd;
}

/* A hold on a PD that exists does not involve the driver, so ask for the PDN. */
static struct ibv_pd *wrap_held_pd(struct ibv_pd *held)
{
	struct ibv_pd *pd;
	int err;

	pd = mlx5_import_pd(held->context, held->handle);
	if (!pd) {
		err = errno;
		ibv_cmd_dealloc_pd(held);
		errno = err;
	}

	return pd;
}

static struct ibv_pd *mlx5_open_shareable_pd(struct ibv_context *context,
					     int fd, uint32_t flags)
{
	DECLARE_COMMAND_BUFFER(cmdb, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_OPEN,
			       1);
	struct mlx5_ib_alloc_pd_resp resp;
	struct ibv_pd held;

	/* The driver needs room to answer, if this call is the first. */
	fill_attr_out_ptr(cmdb, UVERBS_ATTR_UHW_OUT, &resp);
	if (ibv_cmd_open_shareable_pd(context, fd, flags, &held, cmdb))
		return NULL;

	return wrap_held_pd(&held);
}

static struct ibv_pd *mlx5_import_pd_fd(struct ibv_context *context, int fd,
					uint32_t flags)
{
	struct ibv_pd held;

	if (ibv_cmd_import_pd_fd(context, fd, flags, &held))
		return NULL;

	return wrap_held_pd(&held);
}

static struct ibv_mr *mlx5_import_mr_fd(struct ibv_pd *pd, int fd,
					struct ibv_shared_mr_info *info)
{
	struct mlx5_mr *mr;

	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return NULL;

	if (ibv_cmd_import_mr_fd(pd, fd, &mr->vmr, info)) {
		free(mr);
		return NULL;
	}
	mr->alloc_flags = mr->vmr.access;

	return &mr->vmr.ibv_mr;
}

static struct ibv_mr *mlx5_reg_mr_view(struct ibv_pd *pd, int fd,
				       const struct ibv_mr_view_attr *attr,
				       struct ibv_shared_mr_info *info)
{
	struct mlx5_mr *mr;

	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return NULL;

	if (ibv_cmd_reg_mr_view(pd, fd, attr, &mr->vmr, info)) {
		free(mr);
		return NULL;
	}
	mr->alloc_flags = mr->vmr.access;

	return &mr->vmr.ibv_mr;
}

const struct verbs_context_ops mlx5_share_ops = {
	.alloc_shareable_pd = mlx5_alloc_shareable_pd,
	.export_mr = ibv_cmd_export_mr,
	.export_pd = ibv_cmd_export_pd,
	.grant_mr = ibv_cmd_grant_mr,
	.import_mr_fd = mlx5_import_mr_fd,
	.import_pd_fd = mlx5_import_pd_fd,
	.open_shareable_pd = mlx5_open_shareable_pd,
	.query_mr_reuse = ibv_cmd_query_mr_reuse,
	.query_share_caps = ibv_cmd_query_share_caps,
	.reg_mr_view = mlx5_reg_mr_view,
	.revoke_grants = ibv_cmd_revoke_grants,
};
