// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The cost of each ioctl, beside QUERY_MR, and what sharing costs everyone else. */
#include <sys/mman.h>
#include <unistd.h>

#include "bench.h"
#include "verbs/ioctl.h"

static double time_call(union uverbs_req *req, struct ibv_context *ctx, const char *what)
{
	uint64_t start = now();
	int ret = uverbs_req_call(req, ctx->cmd_fd);
	double time = since(start);

	need_sys(ret, what);
	return time;
}

/* MR_VIEW starts with the attributes of MR_IMPORT. */
static double time_hold(const struct importer *importer, uint16_t method, uint32_t *handle)
{
	struct ib_uverbs_share_mr_info info;
	struct ib_uverbs_attr *new;
	union uverbs_req req;
	double time;

	uverbs_req_init(&req, dev.driver_id, UVERBS_OBJECT_MR, method);
	uverbs_req_fd(&req, UVERBS_ATTR_MR_IMPORT_FD, importer->fd);
	uverbs_req_handle(&req, UVERBS_ATTR_MR_IMPORT_PD_HANDLE, importer->pd->handle);
	uverbs_req_out(&req, UVERBS_ATTR_MR_IMPORT_RESP_INFO, &info, sizeof(info));
	new = uverbs_req_new(&req, UVERBS_ATTR_MR_IMPORT_HANDLE);
	time = time_call(&req, importer->context,
			 method == UVERBS_METHOD_MR_VIEW ? "make a view" : "import the MR");
	*handle = new->data;
	return time;
}

struct cycle {
	double hold;
	double release;
};

static struct cycle time_cycle(const struct importer *importer, uint16_t method)
{
	union uverbs_req req;
	struct cycle cycle;
	uint32_t handle;

	cycle.hold = time_hold(importer, method, &handle);
	uverbs_req_init(&req, dev.driver_id, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY);
	uverbs_req_handle(&req, UVERBS_ATTR_DESTROY_MR_HANDLE, handle);
	cycle.release = time_call(&req, importer->context, "release the MR");
	return cycle;
}

double time_import(void *importer)
{
	return time_cycle(importer, UVERBS_METHOD_MR_IMPORT).hold;
}

double time_view(void *importer)
{
	return time_cycle(importer, UVERBS_METHOD_MR_VIEW).hold;
}

static double time_release(void *importer)
{
	return time_cycle(importer, UVERBS_METHOD_MR_IMPORT).release;
}

double time_import_and_release(void *importer)
{
	struct cycle cycle = time_cycle(importer, UVERBS_METHOD_MR_IMPORT);

	return cycle.hold + cycle.release;
}

void hold_imports(const struct importer *importer, unsigned int count)
{
	while (count--)
		time_hold(importer, UVERBS_METHOD_MR_IMPORT, &(uint32_t){ 0 });
}

void hold_views(const struct importer *importer, unsigned int count)
{
	while (count--)
		time_hold(importer, UVERBS_METHOD_MR_VIEW, &(uint32_t){ 0 });
}

/* What ibv_import_mr() asks, in a context that all workers share. */
double time_query_mr(void *arg)
{
	struct ibv_mr *mr = arg;
	union uverbs_req req;
	uint32_t lkey, rkey;
	uint64_t length;

	uverbs_req_init(&req, dev.driver_id, UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR);
	uverbs_req_handle(&req, UVERBS_ATTR_QUERY_MR_HANDLE, mr->handle);
	uverbs_req_out(&req, UVERBS_ATTR_QUERY_MR_RESP_LKEY, &lkey, sizeof(lkey));
	uverbs_req_out(&req, UVERBS_ATTR_QUERY_MR_RESP_RKEY, &rkey, sizeof(rkey));
	uverbs_req_out(&req, UVERBS_ATTR_QUERY_MR_RESP_LENGTH, &length, sizeof(length));
	return time_call(&req, mr->context, "query the MR");
}

static double time_export(void *arg)
{
	struct ibv_mr *mr = arg;
	union uverbs_req req;
	int32_t fd = -1;
	double time;

	uverbs_req_init(&req, dev.driver_id, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_EXPORT);
	uverbs_req_handle(&req, UVERBS_ATTR_MR_EXPORT_HANDLE, mr->handle);
	uverbs_req_out(&req, UVERBS_ATTR_MR_EXPORT_RESP_FD, &fd, sizeof(fd));
	time = time_call(&req, mr->context, "export the MR");
	close(fd);
	return time;
}

/* An MR of one page, where any fixed overhead shows most, and a CQ in its PD's context. */
struct ordinary {
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *cq;
};

static void ordinary_open(struct ordinary *o)
{
	size_t size = getpagesize();

	o->pd = need(ibv_alloc_pd(context), "allocate a PD");
	o->mr = need(ibv_reg_mr(o->pd, map_file(resident_file(size), size), size, ACCESS_RW),
		     "register a page");
	o->cq = need(ibv_create_cq(context, 2, NULL, NULL, 0), "create a CQ");
}

static void ordinary_close(struct ordinary *o)
{
	munmap(o->mr->addr, o->mr->length);
	need_ok(-(ibv_destroy_cq(o->cq) ?: ibv_dereg_mr(o->mr) ?: ibv_dealloc_pd(o->pd)),
		"release a PD");
}

void bench_calls(void)
{
	struct importer importer;
	struct region region;
	struct ordinary o;

	ordinary_open(&o);
	region_open(&region, resident_file(SMALL_POOL), SMALL_POOL);
	importer_open(&importer, region.fd);
	COMPARE(MANY,
		{ "query_mr", time_query_mr, o.mr, 0 },
		{ "import", time_import, &importer, 0 },
		{ "release", time_release, &importer, 0 },
		{ "view", time_view, &importer, 0 },
		{ "export", time_export, region.mr, 0 });
	importer_close(&importer);
	region_close(&region);
	ordinary_close(&o);
}

double time_ordinary_pd(void *ctx)
{
	uint64_t start = now();

	need_ok(-ibv_dealloc_pd(need(ibv_alloc_pd(ctx), "allocate a PD")), "free a PD");
	return since(start);
}

static double time_ordinary_mr(void *arg)
{
	struct ibv_mr *mr = arg;
	uint64_t start = now();

	mr = need(ibv_reg_mr(mr->pd, mr->addr, mr->length, ACCESS_RW), "register a page");
	need_ok(-ibv_dereg_mr(mr), "deregister a page");
	return since(start);
}

static double time_ordinary_qp(void *arg)
{
	struct ordinary *o = arg;
	struct ibv_qp_init_attr attr = {
		.send_cq = o->cq,
		.recv_cq = o->cq,
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};
	uint64_t start = now();

	need_ok(-ibv_destroy_qp(need(ibv_create_qp(o->pd, &attr), "create a QP")), "destroy a QP");
	return since(start);
}

/* This uses nothing of the series, so that it runs on a stock kernel too. */
void bench_ordinary(void)
{
	struct ordinary o;

	ordinary_open(&o);
	COMPARE(MANY,
		{ "ordinary.query_mr", time_query_mr, o.mr, 0 },
		{ "ordinary.pd", time_ordinary_pd, context, 0 },
		{ "ordinary.mr", time_ordinary_mr, o.mr, 0 },
		{ "ordinary.qp", time_ordinary_qp, &o, 0 });
	ordinary_close(&o);
	bench_ordinary_send();
}
