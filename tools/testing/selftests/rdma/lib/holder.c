// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "holder.h"
#include "util.h"

/* What each on_*() gets, in the holder's process. It owns the fd passed in. */
struct request {
	struct holder h;
	union {
		struct {
			uid_t uid;
			rlim_t memlock;
		};
		struct {
			void *buf;
			size_t size;
			unsigned int access;
		};
		struct conn_addr remote;
	};
};

int holder_call(struct holder *h, proc_fn fn, struct holder *request, size_t size, int in)
{
	int fd = in, ret;

	*request = *h;
	if (h->proc.pid) {
		ret = proc_call(&h->proc, fn, request, size, &fd);
	} else {
		fd = fcntl(in, F_DUPFD_CLOEXEC, 0);
		ret = fn(request, &fd);
	}
	*h = *request;
	return ret ?: (in < 0 && fd >= 0 ? fd : 0);
}

static int call(struct holder *h, proc_fn fn, struct request req, int in)
{
	return holder_call(h, fn, &req.h, sizeof(req), in);
}

void holder_init(struct holder *h, const struct dev *dev)
{
	*h = (struct holder){ .ibv = dev->ibv, .conn.cm_fd = -1, .kept_fd = -1 };
}

int holder_spawn(struct holder *h, const struct dev *dev)
{
	holder_init(h, dev);
	return proc_serve(&h->proc);
}

static PROC_FN(on_drop_privileges, arg, fd)
{
	struct request *req = arg;

	return drop_privileges(req->uid, req->memlock);
}

int holder_drop_privileges(struct holder *h, uid_t uid, rlim_t memlock)
{
	return call(h, on_drop_privileges, (struct request){ .uid = uid, .memlock = memlock }, -1);
}

struct ibv_context *holder_context(struct holder *h)
{
	if (!h->context)
		h->context = ibv_open_device(h->ibv);
	return h->context;
}

int holder_set_mr(struct holder *h, struct ibv_mr *mr)
{
	if (!mr)
		return -errno;
	h->mr = mr;
	h->copy = *mr;
	h->pd_handle = h->pd->handle;
	return 0;
}

static PROC_FN(on_register, arg, fd)
{
	struct request *req = arg;
	struct holder *h = &req->h;

	if (!h->pd && holder_context(h))
		h->pd = share_alloc_pd(h->context);
	h->info = (struct ib_uverbs_share_mr_info){
		.iova = (uintptr_t)req->buf,
		.length = req->size,
		.access = req->access,
	};
	return holder_set_mr(h, h->pd ? ibv_reg_mr(h->pd, req->buf, req->size, req->access) : NULL);
}

int holder_register(struct holder *h, void *buf, size_t size, unsigned int access)
{
	struct request req = { .buf = buf, .size = size, .access = access };

	return call(h, on_register, req, -1);
}

static PROC_FN(on_export, arg, fd)
{
	struct request *req = arg;

	*fd = share_export_mr(req->h.mr);
	return *fd < 0 ? *fd : 0;
}

int holder_export(struct holder *h)
{
	return call(h, on_export, (struct request){}, -1);
}

int holder_share(struct holder *h, void *buf, size_t size, unsigned int access)
{
	return TRY(holder_register(h, buf, size, access)) ?: holder_export(h);
}

static PROC_FN(on_context_fd, arg, fd)
{
	struct request *req = arg;

	*fd = fcntl(req->h.context->cmd_fd, F_DUPFD_CLOEXEC, 0);
	return *fd < 0 ? -errno : 0;
}

int holder_context_fd(struct holder *h)
{
	return call(h, on_context_fd, (struct request){}, -1);
}

static PROC_FN(on_import, arg, fd)
{
	struct holder *h = &((struct request *)arg)->h;
	int ret;

	if (!h->pd && holder_context(h))
		h->pd = share_import_pd(h->context, *fd);
	ret = holder_set_mr(h, h->pd ? share_import_mr(h->pd, *fd, &h->info) : NULL);
	close(*fd);
	return ret;
}

int holder_import(struct holder *h, int fd)
{
	return call(h, on_import, (struct request){}, fd);
}

static PROC_FN(on_keep, arg, fd)
{
	((struct request *)arg)->h.kept_fd = *fd;
	return 0;
}

int holder_keep(struct holder *h, int fd)
{
	return call(h, on_keep, (struct request){}, fd);
}

static PROC_FN(on_release, arg, fd)
{
	struct holder *h = &((struct request *)arg)->h;
	int ret = conn_close(&h->conn);

	if (!ret && h->mr)
		ret = -ibv_dereg_mr(h->mr);
	if (!ret && h->pd)
		ret = -ibv_dealloc_pd(h->pd);
	if (h->kept_fd >= 0)
		close(h->kept_fd);
	h->mr = NULL;
	h->pd = NULL;
	h->kept_fd = -1;
	return ret;
}

int holder_release(struct holder *h)
{
	return call(h, on_release, (struct request){}, -1);
}

static PROC_FN(on_dial, arg, fd)
{
	struct request *req = arg;
	struct conn *c = &req->h.conn;

	return TRY(conn_close(c)) ?:
	       TRY(conn_open(c, req->h.pd)) ?:
	       TRY(conn_dial(c, &req->remote));
}

static PROC_FN(on_ready, arg, fd)
{
	return conn_ready(&((struct request *)arg)->h.conn);
}

int holder_connect(struct holder *h, struct peer *peer)
{
	struct request req = {};

	return TRY(peer_listen(peer, &req.remote)) ?:
	       TRY(call(h, on_dial, req, -1)) ?:
	       TRY(peer_answer(peer, &h->conn.addr)) ?:
	       TRY(call(h, on_ready, req, -1));
}

int holder_check(struct holder *h, struct peer *peer, const void *mem)
{
	return TRY(holder_connect(h, peer)) ?:
	       TRY(peer_check_read(peer, h->info.iova, h->copy.rkey, mem, h->info.length)) ?:
	       peer_check_write(peer, h->info.iova, h->copy.rkey, mem, h->info.length);
}
