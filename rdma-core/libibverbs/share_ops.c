// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Sharing, for a provider that keeps nothing of its own in a PD or an MR, and
 * releases them with free().
 */

#include <config.h>

#include <stdlib.h>

#include <infiniband/driver.h>

static struct ibv_pd *alloc_shareable_pd(struct ibv_context *context)
{
	struct ibv_pd *pd;

	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;

	if (ibv_cmd_alloc_shareable_pd(context, pd, NULL)) {
		free(pd);
		return NULL;
	}

	return pd;
}

static struct ibv_pd *open_shareable_pd(struct ibv_context *context, int fd,
					uint32_t flags)
{
	struct ibv_pd *pd;

	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;

	if (ibv_cmd_open_shareable_pd(context, fd, flags, pd, NULL)) {
		free(pd);
		return NULL;
	}

	return pd;
}

static struct ibv_pd *import_pd_fd(struct ibv_context *context, int fd,
				   uint32_t flags)
{
	struct ibv_pd *pd;

	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;

	if (ibv_cmd_import_pd_fd(context, fd, flags, pd)) {
		free(pd);
		return NULL;
	}

	return pd;
}

static struct ibv_mr *import_mr_fd(struct ibv_pd *pd, int fd,
				   struct ibv_shared_mr_info *info)
{
	struct verbs_mr *vmr;

	vmr = calloc(1, sizeof(*vmr));
	if (!vmr)
		return NULL;

	if (ibv_cmd_import_mr_fd(pd, fd, vmr, info)) {
		free(vmr);
		return NULL;
	}

	return &vmr->ibv_mr;
}

static struct ibv_mr *reg_mr_view(struct ibv_pd *pd, int fd,
				  const struct ibv_mr_view_attr *attr,
				  struct ibv_shared_mr_info *info)
{
	struct verbs_mr *vmr;

	vmr = calloc(1, sizeof(*vmr));
	if (!vmr)
		return NULL;

	if (ibv_cmd_reg_mr_view(pd, fd, attr, vmr, info)) {
		free(vmr);
		return NULL;
	}

	return &vmr->ibv_mr;
}

const struct verbs_context_ops verbs_plain_share_ops = {
	.alloc_shareable_pd = alloc_shareable_pd,
	.export_mr = ibv_cmd_export_mr,
	.export_pd = ibv_cmd_export_pd,
	.grant_mr = ibv_cmd_grant_mr,
	.import_mr_fd = import_mr_fd,
	.import_pd_fd = import_pd_fd,
	.open_shareable_pd = open_shareable_pd,
	.query_mr_reuse = ibv_cmd_query_mr_reuse,
	.query_share_caps = ibv_cmd_query_share_caps,
	.reg_mr_view = reg_mr_view,
	.revoke_grants = ibv_cmd_revoke_grants,
};
