// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The library with the real libmlx5, over a stand-in for the kernel. */
#include <endian.h>
#include <string.h>
#include <sys/mman.h>
#include <infiniband/mlx5dv.h>
#include <rdma-share/verbs.h>

#include "standin/standin.h"
#include "tap.h"

#define SIZE	8192
#define IOVA	0x7700000000ULL
#define ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ)

static struct ibv_context *creator, *importer;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static int fd;

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	CHECK(list);
	for (int i = 0; list[i]; i++)
		if (!strcmp(ibv_get_device_name(list[i]), name))
			context = ibv_open_device(list[i]);
	ibv_free_device_list(list);
	CHECK(context);
	return context;
}

static void set_up(void)
{
	void *buf = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	creator = open_device("mlx5_0");
	importer = open_device("mlx5_0");
	pd = rdma_share_alloc_pd(creator);
	CHECK(pd);
	mr = ibv_reg_mr_iova2(pd, buf, SIZE, IOVA, ACCESS);
	CHECK(mr);
	fd = rdma_share_export_mr(mr);
	CHECK(fd >= 0);
}

/* The number that libmlx5 would give to firmware. */
static uint32_t pdn_of(struct ibv_pd *of)
{
	struct mlx5dv_pd out = {};
	struct mlx5dv_obj obj = { .pd = { of, &out } };

	CHECK(!mlx5dv_init_obj(&obj, MLX5DV_OBJ_PD));
	return out.pdn;
}

static void libmlx5_knows_the_pd_number(void)
{
	struct ibv_pd *imported;

	set_up();
	CHECK(pdn_of(pd) == standin_lookup(pd->handle)->pdn);
	imported = rdma_share_import_pd(importer, rdma_share_export_pd(pd));
	CHECK(imported && imported->context == importer && imported->handle != pd->handle);
	CHECK(pdn_of(imported) == pdn_of(pd));
}

static void imported_key_reaches_the_receive_queue(void)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_recv_sge = 1 },
	};
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT };
	struct ibv_sge sge;
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;
	struct rdma_share_mr_info info;
	struct mlx5_wqe_data_seg *wqe;
	struct mlx5dv_obj obj = {};
	struct mlx5dv_qp queues = {};
	struct ibv_pd *own_pd;
	struct ibv_mr *own;

	set_up();
	own_pd = rdma_share_import_pd(importer, fd);
	CHECK(own_pd);
	own = rdma_share_import_mr(own_pd, fd, &info);
	CHECK(own && own->pd == own_pd && own->context == importer && own->rkey == mr->rkey);
	CHECK(info.iova == IOVA && info.length == SIZE && info.access == ACCESS);

	attr.send_cq = ibv_create_cq(importer, 4, NULL, NULL, 0);
	attr.recv_cq = attr.send_cq;
	CHECK(attr.send_cq);
	obj.qp.in = ibv_create_qp(own_pd, &attr);
	obj.qp.out = &queues;
	CHECK(obj.qp.in && standin.qp_pdn == pdn_of(pd));
	CHECK(!ibv_modify_qp(obj.qp.in, &init, IBV_QP_STATE));

	sge = (struct ibv_sge){ (uintptr_t)own->addr, own->length, own->lkey };
	CHECK(!ibv_post_recv(obj.qp.in, &wr, &bad));
	CHECK(!mlx5dv_init_obj(&obj, MLX5DV_OBJ_QP));
	wqe = queues.rq.buf;
	CHECK(be32toh(wqe->lkey) == mr->lkey);
	CHECK(be64toh(wqe->addr) == IOVA && be32toh(wqe->byte_count) == SIZE);
}

static void release_destroys_the_callers_handles(void)
{
	struct ibv_pd *own_pd;
	struct ibv_mr *own;

	set_up();
	own_pd = rdma_share_import_pd_handle(importer, creator->cmd_fd, pd->handle);
	CHECK(own_pd);
	own = rdma_share_import_mr_handle(own_pd, creator->cmd_fd, mr->handle, NULL);
	CHECK(own && own->lkey == mr->lkey && standin.live_handles == 4);
	CHECK(!ibv_dereg_mr(own) && !ibv_dealloc_pd(own_pd));
	CHECK(standin.live_handles == 2 && standin_lookup(mr->handle));
	CHECK(!ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd) && !standin.live_handles);
}

static void parent_domain_holds_the_pd_and_takes_a_view(void)
{
	struct rdma_share_range range = { 100, 200, IBV_ACCESS_REMOTE_READ };
	struct ibv_parent_domain_init_attr attr = {};
	uint64_t iova = 0x5064;
	struct ibv_pd *parent;
	struct ibv_mr *view;

	set_up();
	attr.pd = rdma_share_import_pd(importer, fd);
	CHECK(attr.pd);
	parent = ibv_alloc_parent_domain(importer, &attr);
	CHECK(parent && pdn_of(parent) == pdn_of(pd));
	view = rdma_share_view_mr(parent, fd, &range, &iova, NULL);
	CHECK(view && view->pd == parent && view->lkey != mr->lkey);
	CHECK(view->lkey == standin_lookup(view->handle)->info.lkey);
	CHECK((uintptr_t)view->addr == iova && view->length == range.length);
	CHECK(!ibv_dereg_mr(view));
	CHECK(ibv_dealloc_pd(attr.pd) == EBUSY);
	CHECK(!ibv_dealloc_pd(parent) && !ibv_dealloc_pd(attr.pd));
}

static void failed_wrap_leaves_no_handle(void)
{
	set_up();
	standin.query_errno = ENOSPC;
	CHECK_ERRNO(rdma_share_alloc_pd(importer), ENOSPC);
	CHECK_ERRNO(rdma_share_import_pd(importer, fd), ENOSPC);
	CHECK_ERRNO(rdma_share_import_mr(pd, fd, NULL), ENOSPC);
	CHECK(standin.live_handles == 2);
}

static void stock_kernel_is_named(void)
{
	standin.stock = true;
	CHECK_ERRNO(rdma_share_alloc_pd(open_device("mlx5_0")), EPROTONOSUPPORT);
}

static void unknown_provider_is_refused(void)
{
	struct ibv_context *context = open_device("hfi1_0");
	unsigned int calls = standin.calls;

	CHECK_ERRNO(rdma_share_alloc_pd(context), EOPNOTSUPP);
	CHECK_ERRNO(rdma_share_import_pd(context, 0), EOPNOTSUPP);
	CHECK(standin.calls == calls);
}

int main(void)
{
	static const struct tap_case cases[] = {
		TAP_CASE(libmlx5_knows_the_pd_number),
		TAP_CASE(imported_key_reaches_the_receive_queue),
		TAP_CASE(release_destroys_the_callers_handles),
		TAP_CASE(parent_domain_holds_the_pd_and_takes_a_view),
		TAP_CASE(failed_wrap_leaves_no_handle),
		TAP_CASE(stock_kernel_is_named),
		TAP_CASE(unknown_provider_is_refused),
		{}
	};

	return tap_run(cases);
}
