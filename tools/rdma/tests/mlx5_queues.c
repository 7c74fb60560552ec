// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What a shareable PD changes for the queues in it, and for libmlx5. */
#include <dlfcn.h>
#include <string.h>
#include <infiniband/mlx5dv.h>

#include "lib/proc.h"
#include "mlx5/fixture.h"
#include "pool/fixture.h"

/* What the manual says that a worker needs */
#define WORKER_MEMLOCK (40 * KB)

static bool wrapping_fails;

/* These take the place of libibverbs' own, for librdma-share too. */
struct ibv_pd *ibv_import_pd(struct ibv_context *context, uint32_t handle)
{
	typeof(ibv_import_pd) *next = dlsym(RTLD_NEXT, __func__);

	errno = ENOSPC;
	return wrapping_fails ? NULL : next(context, handle);
}

struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t handle)
{
	typeof(ibv_import_mr) *next = dlsym(RTLD_NEXT, __func__);

	errno = ENOSPC;
	return wrapping_fails ? NULL : next(pd, handle);
}

static uint32_t pdn_of(struct ibv_pd *pd)
{
	struct mlx5dv_pd out = {};
	struct mlx5dv_obj obj = { .pd = { pd, &out } };

	CHECK(!mlx5dv_init_obj(&obj, MLX5DV_OBJ_PD));
	return out.pdn;
}

static void libmlx5_knows_the_pd_number(void)
{
	struct shared s = share(new_memory(PAGE, 0), PAGE, ACCESS_RW);
	struct ibv_pd *imported = rdma_share_import_pd(open_model(), s.fd);

	CHECK(imported && pdn_of(imported) == pdn_of(s.pd) && pdn_of(s.pd) != pdn_of(s.other));
}

static void parent_domain_holds_the_pd_and_takes_a_view(void)
{
	struct shared s = share(new_memory(PAGE, 0), PAGE, ACCESS_RW);
	struct ibv_parent_domain_init_attr attr = {
		.pd = rdma_share_import_pd(open_model(), s.fd)
	};
	struct ibv_pd *parent = ibv_alloc_parent_domain(attr.pd->context, &attr);
	struct ibv_mr *mr;

	CHECK(parent && pdn_of(parent) == pdn_of(s.pd));
	mr = view(&s, parent, 100, 200, ACCESS_READ, 0x5064);
	CHECK(mr->pd == parent && try_once(IBV_WR_RDMA_READ, mr, 0) == IBV_WC_SUCCESS);
	CHECK(!ibv_dereg_mr(mr));
	CHECK(ibv_dealloc_pd(attr.pd) == EBUSY);
	CHECK(!ibv_dealloc_pd(parent) && !ibv_dealloc_pd(attr.pd));
}

static void failed_wrap_leaves_no_handle(void)
{
	struct shared s = share(new_memory(PAGE, 0), PAGE, ACCESS_RW);
	uint64_t pds = MODEL_GET(pds);

	wrapping_fails = true;
	CHECK_ERRNO(rdma_share_alloc_pd(s.context), ENOSPC);
	CHECK_ERRNO(rdma_share_import_pd(s.context, s.fd), ENOSPC);
	CHECK_ERRNO(rdma_share_import_mr(s.pd, s.fd, NULL), ENOSPC);
	CHECK_ERRNO(rdma_share_view_mr(s.pd, s.fd, NULL, NULL, NULL), ENOSPC);
	CHECK(!close(s.fd) && !ibv_dereg_mr(s.mr) && !ibv_dealloc_pd(s.pd));
	CHECK(MODEL_GET(pds) == pds - 1);
}

static void unknown_provider_is_refused(void)
{
	const char *ops = "hfi1verbs";
	struct {
		struct ibv_device device;
		const char **ops;
	} device = { .ops = &ops };
	struct ibv_context context = { .device = &device.device, .cmd_fd = -1 };

	CHECK_ERRNO(rdma_share_alloc_pd(&context), EOPNOTSUPP);
	CHECK_ERRNO(rdma_share_import_pd(&context, 0), EOPNOTSUPP);
}

/* Replaces the QP of an end that is not yet connected. */
static void remake_qp(struct conn *conn, struct ibv_pd *pd, enum ibv_qp_type type,
		      struct ibv_srq *srq)
{
	struct ibv_qp_init_attr init = {
		NULL, conn->cq, conn->cq, srq, { 4, 4, 1, 1, 0 }, type, 1
	};
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };

	attr.qp_access_flags = type == IBV_QPT_RC ? ACCESS_RW : 0;
	CHECK(!ibv_destroy_qp(conn->qp));
	conn->qp = ibv_create_qp(pd, &init);
	CHECK(conn->qp);
	CHECK(!ibv_modify_qp(conn->qp, &attr, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS |
			     IBV_QP_PKEY_INDEX | IBV_QP_PORT));
	conn->addr.qpn = conn->qp->qp_num;
}

static void connect_unreliably(struct conn *conn, const struct conn *peer)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = conn->mtu,
		.dest_qp_num = peer->addr.qpn,
		.ah_attr = conn->path,
	};

	CHECK(!ibv_modify_qp(conn->qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
			     IBV_QP_DEST_QPN | IBV_QP_RQ_PSN));
	attr.qp_state = IBV_QPS_RTS;
	CHECK(!ibv_modify_qp(conn->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
}

/*
 * Whether a short message to a QP in @pd goes to the SGE's address as a pointer,
 * and not through its key. The address is that of a decoy.
 */
static bool scatters(enum ibv_wr_opcode opcode, enum ibv_qp_type type, struct ibv_pd *pd,
		     struct ibv_pd *srq_pd)
{
	struct ibv_srq_init_attr srq_attr = { .attr = { 4, 1, 0 } };
	struct ibv_srq *srq = srq_pd ? ibv_create_srq(srq_pd, &srq_attr) : NULL;
	char *source = new_memory(3 * PAGE, 0), *target = source + PAGE, *decoy = target + PAGE;
	struct ibv_mr *to =
		ibv_reg_mr_iova2(srq_pd ?: pd, target, PAGE, (uintptr_t)decoy, ACCESS_RW);
	struct ibv_mr *from = ibv_reg_mr(pd, source, PAGE, ACCESS_RW);
	struct ibv_sge sge = { (uintptr_t)decoy, 16, to->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };
	struct conn near, far;

	CHECK(!conn_open(&near, pd) && !conn_open(&far, pd) && !srq == !srq_pd);
	remake_qp(&near, pd, type, srq);
	remake_qp(&far, pd, type, NULL);
	if (type == IBV_QPT_RC) {
		CHECK(!conn_pair(&near, &far));
	} else {
		connect_unreliably(&near, &far);
		connect_unreliably(&far, &near);
	}

	if (opcode == IBV_WR_RDMA_READ) {
		CHECK(!conn_do(&near,
			       &(struct op){ opcode, sge, (uintptr_t)source, from->rkey, 0, 0 }));
	} else {
		CHECK(!(srq ? ibv_post_srq_recv(srq, &wr, &bad) :
			ibv_post_recv(near.qp, &wr, &bad)));
		sge = (struct ibv_sge){ (uintptr_t)source, 16, from->lkey };
		CHECK(!conn_do(&far, &(struct op){ opcode, sge, 0, 0, 0, 0 }));
		CHECK(!conn_wait(&near, NULL));
	}
	CHECK(!memcmp(decoy, source, 16) != !memcmp(target, source, 16));
	return !memcmp(decoy, source, 16);
}

static void only_an_ordinary_pd_scatters_to_the_cqe(void)
{
	struct shared s = share(new_memory(PAGE, 0), PAGE, ACCESS_RW);
	struct ibv_pd *pds[] = { s.pd, s.other };

	for (int i = 0; i < 2; i++) {
		CHECK(scatters(IBV_WR_SEND, IBV_QPT_RC, pds[i], NULL) == i);
		CHECK(scatters(IBV_WR_SEND, IBV_QPT_UC, pds[i], NULL) == i);
		CHECK(scatters(IBV_WR_RDMA_READ, IBV_QPT_RC, pds[i], NULL) == i);
		CHECK(scatters(IBV_WR_SEND, IBV_QPT_RC, pds[i], pds[i]) == i);
	}
	CHECK(!scatters(IBV_WR_SEND, IBV_QPT_RC, s.pd, s.other));
	/* A QP with a DEVX uid is expected not to have such an SRQ, but it might. */
	MODEL_SET(devx_in_any_pd, 1);
	CHECK(!scatters(IBV_WR_SEND, IBV_QPT_RC, s.other, s.pd));
	MODEL_SET(devx_in_any_pd, 0);
}

static bool takes_devx_objects(struct ibv_pd *pd)
{
	return mlx5dv_create_mkey(&(struct mlx5dv_mkey_init_attr){
		pd, MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT, 1 });
}

static void only_a_shareable_pd_has_uid_0(void)
{
	struct shared s = share(new_memory(PAGE, 0), PAGE, ACCESS_RW);

	CHECK(takes_devx_objects(s.other));
	CHECK(!takes_devx_objects(s.pd));
	MODEL_SET(devx_in_any_pd, 1);
	CHECK(takes_devx_objects(s.pd));
	MODEL_SET(devx_in_any_pd, 0);
}

static void ud_qp_joins_a_group_in_a_shareable_pd(void)
{
	struct shared s = share(new_memory(PAGE, 0), PAGE, ACCESS_RW);
	union ibv_gid group = { .raw = { 0xff, 0x12 } };
	struct conn conn;

	CHECK(!conn_open_ud(&conn, s.pd));
	CHECK(!ibv_attach_mcast(conn.qp, &group, 0xc001));
	CHECK(!ibv_detach_mcast(conn.qp, &group, 0xc001));
}

static void worker_needs_memlock_only_for_its_queues(void)
{
	struct rdma_share_serve_attr attr = { .size = POOL_SIZE, .device = DEVICE };
	struct rdma_share_pool *pool;
	struct conn conn;

	start_server("pool", attr, 0);
	pool = join("pool");
	CHECK(!usage_vm_pin(getpid()));
	CHECK(!drop_privileges(CLIENT_UID, WORKER_MEMLOCK));
	CHECK(!conn_open(&conn, pool->pd));
	CHECK(usage_vm_pin(getpid()) == WORKER_MEMLOCK / PAGE);
}

int main(void)
{
	static const struct tap_case cases[] = {
		TAP_CASE(libmlx5_knows_the_pd_number),
		TAP_CASE(parent_domain_holds_the_pd_and_takes_a_view),
		TAP_CASE(failed_wrap_leaves_no_handle),
		TAP_CASE(unknown_provider_is_refused),
		TAP_CASE(only_an_ordinary_pd_scatters_to_the_cqe),
		TAP_CASE(only_a_shareable_pd_has_uid_0),
		TAP_CASE(ud_qp_joins_a_group_in_a_shareable_pd),
		TAP_CASE(worker_needs_memlock_only_for_its_queues),
		{}
	};

	return run_model_cases(cases);
}
