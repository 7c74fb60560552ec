// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <unistd.h>

#include "measure.h"
#include "worker.h"

struct join {
	struct ibv_device *device;
	enum join_method method;
	size_t size;
	struct worker result;
};

struct ibv_mr *worker_mr;
char *worker_map;
static int pool_file;

static PROC_FN(keep_file, arg, fd)
{
	pool_file = *fd;
	return 0;
}

void worker_start(struct worker *worker, int file)
{
	need_ok(proc_serve(&worker->proc) ?: proc_call(&worker->proc, keep_file, NULL, 0, &file),
		"start a worker");
}

static PROC_FN(join_pool, arg, fd)
{
	struct ibv_context *context;
	struct join *join = arg;
	uint64_t start = now();
	struct ibv_pd *pd;

	context = need(ibv_open_device(join->device), "open the device");
	worker_map = map_file(pool_file, join->size);
	if (join->method == JOIN_IMPORT) {
		pd = need(rdma_share_import_pd(context, *fd), "import the PD");
		worker_mr = need(rdma_share_import_mr(pd, *fd, NULL), "import the MR");
		close(*fd);
	} else {
		pd = need(join->method == JOIN_CREATE ? rdma_share_alloc_pd(context) :
			  ibv_alloc_pd(context), "allocate a PD");
		worker_mr = need(ibv_reg_mr(pd, worker_map, join->size, ACCESS_RW),
				 "register the pool");
	}
	join->result.join_ns = now() - start;
	join->result.iova = (uintptr_t)worker_mr->addr;
	join->result.rkey = worker_mr->rkey;
	return 0;
}

void worker_join(struct worker *worker, const struct dev *dev, enum join_method method,
		 size_t size, int export_fd)
{
	struct join join = { dev->ibv, method, size, *worker };

	need_ok(proc_call(&worker->proc, join_pool, &join, sizeof(join),
			  method == JOIN_IMPORT ? &export_fd : NULL), "join the pool");
	*worker = join.result;
}
