// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "view.h"

int share_grant_mr(struct ibv_mr *mr, const struct ib_uverbs_share_range *grant)
{
	struct raw raw = share_raw(mr->context);

	return raw_grant_mr(&raw, mr->handle, grant);
}

struct ibv_mr *share_view_mr(struct ibv_pd *pd, int fd, const struct ib_uverbs_share_range *range,
			     const uint64_t *iova, struct ib_uverbs_share_mr_info *info)
{
	struct raw raw = share_raw(pd->context);

	return share_wrap_mr(pd, raw_view_mr(&raw, fd, pd->handle, range, iova, info), info);
}

struct request {
	struct holder h;
	struct ib_uverbs_share_range range;
};

static PROC_FN(on_view, arg, fd)
{
	struct request *req = arg;
	struct ib_uverbs_share_range *range = req->range.length ? &req->range : NULL;
	struct holder *h = &req->h;
	int ret;

	if (!h->pd && holder_context(h))
		h->pd = ibv_alloc_pd(h->context);
	ret = holder_set_mr(h, h->pd ? share_view_mr(h->pd, *fd, range, NULL, &h->info) : NULL);
	close(*fd);
	return ret;
}

int holder_view(struct holder *h, int fd, const struct ib_uverbs_share_range *range)
{
	struct request req = {};

	if (range)
		req.range = *range;
	return holder_call(h, on_view, &req.h, sizeof(req), fd);
}
