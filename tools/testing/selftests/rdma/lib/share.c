// SPDX-License-Identifier: GPL-2.0
/*
 * A provider with ibv_import_pd() and ibv_import_mr() wraps a handle itself.
 * Those of rxe and siw have neither, but add nothing to libibverbs' PD and MR,
 * and release them with free().
 */
#include <errno.h>
#include <stdlib.h>

#include "nldev.h"
#include "share.h"
#include "util.h"

/* ibv_dereg_mr() reads two private ints after the MR, for which 0 will do. */
#define MR_SIZE (sizeof(struct ibv_mr) + 2 * sizeof(int))

struct raw share_raw(struct ibv_context *context)
{
	struct raw raw = { context->cmd_fd, RDMA_DRIVER_UNKNOWN };

	/* If this fails, so does the call that follows. */
	TRY(nldev_driver_id(ibv_get_device_index(context->device), &raw.driver_id));
	return raw;
}

struct ibv_pd *share_wrap_pd(struct ibv_context *context, int handle)
{
	struct ibv_pd *pd;

	if (handle < 0) {
		errno = -handle;
		return NULL;
	}
	pd = ibv_import_pd(context, handle);
	if (pd || errno != EOPNOTSUPP)
		return pd;
	pd = malloc(sizeof(*pd));
	if (pd)
		*pd = (struct ibv_pd){ context, handle };
	return pd;
}

struct ibv_mr *share_wrap_mr(struct ibv_pd *pd, int handle,
			     const struct ib_uverbs_share_mr_info *info)
{
	struct ibv_mr *mr;

	if (handle < 0) {
		errno = -handle;
		return NULL;
	}
	mr = ibv_import_mr(pd, handle);
	if (!mr && errno == EOPNOTSUPP)
		mr = calloc(1, MR_SIZE);
	if (mr)
		*mr = (struct ibv_mr){ pd->context, pd, (void *)(uintptr_t)info->iova,
				       info->length, handle, info->lkey, info->rkey };
	return mr;
}

struct ibv_pd *share_alloc_pd(struct ibv_context *context)
{
	struct raw raw = share_raw(context);

	return share_wrap_pd(context, raw_alloc_shareable_pd(&raw));
}

int share_export_pd(struct ibv_pd *pd)
{
	struct raw raw = share_raw(pd->context);

	return raw_export_pd(&raw, pd->handle);
}

int share_export_mr(struct ibv_mr *mr)
{
	struct raw raw = share_raw(mr->context);

	return raw_export_mr(&raw, mr->handle);
}

struct ibv_pd *share_import_pd(struct ibv_context *context, int fd)
{
	struct raw raw = share_raw(context);

	return share_wrap_pd(context, raw_import_pd(&raw, fd));
}

struct ibv_mr *share_import_mr(struct ibv_pd *pd, int fd, struct ib_uverbs_share_mr_info *info)
{
	struct raw raw = share_raw(pd->context);

	return share_wrap_mr(pd, raw_import_mr(&raw, fd, pd->handle, info), info);
}
