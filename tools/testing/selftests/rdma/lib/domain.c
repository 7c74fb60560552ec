// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <unistd.h>

#include "domain.h"

struct ibv_pd *share_open_pd(struct ibv_context *context, int fd, uint32_t flags)
{
	struct raw raw = share_raw(context);

	return share_wrap_pd(context, raw_open_pd(&raw, fd, flags));
}

int share_outcome(struct ibv_mr *mr)
{
	struct raw raw;

	if (!mr)
		return -errno;
	raw = share_raw(mr->context);
	return raw_query_reuse(&raw, mr->handle, NULL);
}

struct request {
	struct holder h;
	uint32_t flags;
};

static PROC_FN(on_open_pd, arg, fd)
{
	struct request *req = arg;
	struct holder *h = &req->h;
	int ret;

	h->pd = holder_context(h) ? share_open_pd(h->context, *fd, req->flags) : NULL;
	ret = h->pd ? 0 : -errno;
	close(*fd);
	return ret;
}

int holder_open_pd(struct holder *h, int fd, uint32_t flags)
{
	struct request req = { .flags = flags };

	return holder_call(h, on_open_pd, &req.h, sizeof(req), fd);
}

static PROC_FN(on_outcome, arg, fd)
{
	return share_outcome(((struct holder *)arg)->mr);
}

int holder_reuse(struct holder *h, void *buf, size_t size, unsigned int access)
{
	struct holder copy;

	return holder_register(h, buf, size, access) ?:
	       holder_call(h, on_outcome, &copy, sizeof(copy), -1);
}

static PROC_FN(on_deregister, arg, fd)
{
	struct holder *h = arg;
	int ret = -ibv_dereg_mr(h->mr);

	if (!ret)
		h->mr = NULL;
	return ret;
}

int holder_deregister(struct holder *h)
{
	struct holder copy;

	return holder_call(h, on_deregister, &copy, sizeof(copy), -1);
}
