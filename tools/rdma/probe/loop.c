// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Traffic from a port to itself. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "probe.h"

#define DEADLINE_SECONDS 3
#define MAX_GIDS 256

/* An InfiniBand port has a LID. A RoCE one uses its last GID, which is of the newest kind. */
static struct ibv_ah_attr path_to_self(void)
{
	struct ibv_ah_attr path = { .port_num = rig.port, .grh.hop_limit = 1 };
	struct ibv_port_attr port;
	struct ibv_gid_entry gid;

	need_zero(ibv_query_port(rig.context, rig.port, &port), "query the port");
	if (port.state != IBV_PORT_ACTIVE)
		give_up("the port is not active");
	path.dlid = port.lid;
	if (port.link_layer != IBV_LINK_LAYER_ETHERNET && !(port.flags & IBV_QPF_GRH_REQUIRED))
		return path;

	for (int i = 0; i < port.gid_tbl_len && i < MAX_GIDS; i++) {
		if (ibv_query_gid_ex(rig.context, rig.port, i, &gid, 0))
			continue;
		path.is_global = 1;
		path.grh.dgid = gid.gid;
		path.grh.sgid_index = i;
	}
	if (!path.is_global)
		give_up("the port has no GID");
	return path;
}

void connect_to(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	int responder = qp->qp_type == IBV_QPT_RC ?
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.qp_access_flags = ACCESS_ALL,
		.port_num = rig.port,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.ah_attr = path_to_self(),
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = 12,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = 6,
	};

	need_zero(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX |
				IBV_QP_PORT), "set up a QP");
	attr.qp_state = IBV_QPS_RTR;
	need_zero(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
				IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | responder), "connect a QP");
	attr.qp_state = IBV_QPS_RTS;
	need_zero(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
		  "start a QP");
}

static void open_with(struct loop *loop, struct domain *domain, uint32_t flags, bool raw)
{
	struct ibv_cq *cq = need(ibv_create_cq(rig.context, 8, NULL, NULL, 0), "create a CQ");
	struct mlx5dv_qp_init_attr vendor = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
		.create_flags = flags,
	};
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 4, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = domain->pd,
	};

	loop->domain = domain;
	loop->cq = cq;
	loop->far = need(mlx5dv_create_qp(rig.context, &attr, &vendor), "create a QP");
	if (raw) {
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags = IBV_QP_EX_WITH_BIND_MW;
		vendor.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS;
		vendor.send_ops_flags = MLX5DV_QP_EX_WITH_RAW_WQE;
	}
	loop->near = need(mlx5dv_create_qp(rig.context, &attr, &vendor), "create a QP");
	connect_to(loop->near, loop->far);
	connect_to(loop->far, loop->near);
}

void loop_open(struct loop *loop, struct domain *domain, uint32_t flags)
{
	open_with(loop, domain, flags, false);
}

void loop_open_raw(struct loop *loop, struct domain *domain)
{
	open_with(loop, domain, 0, true);
}

void loop_close(struct loop *loop)
{
	ibv_destroy_qp(loop->near);
	ibv_destroy_qp(loop->far);
	ibv_destroy_cq(loop->cq);
}

enum ibv_wc_status loop_wait(struct loop *loop)
{
	time_t deadline = time(NULL) + DEADLINE_SECONDS;
	struct ibv_wc wc;
	int count;

	do {
		count = ibv_poll_cq(loop->cq, 1, &wc);
	} while (!count && time(NULL) <= deadline);
	if (count != 1)
		give_up("a work request did not complete");
	/* That is no refusal. */
	if (wc.status == IBV_WC_RETRY_EXC_ERR)
		give_up("the port cannot reach itself");
	return wc.status;
}

enum ibv_wc_status loop_do(struct loop *loop, struct ibv_qp *qp, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	need_zero(ibv_post_send(qp, wr, &bad), "post a work request");
	return loop_wait(loop);
}

void loop_add_remote_write(struct loop *loop, uint32_t key)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(loop->near);
	struct {
		struct mlx5_wqe_ctrl_seg control;
		struct mlx5_wqe_umr_ctrl_seg umr;
		struct mlx5_wqe_mkey_context_seg context;
	} wqe = {
		.umr.flags = MLX5_WQE_UMR_CTRL_FLAG_INLINE,
		.umr.mkey_mask = htobe64(MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_WRITE),
		.context.access_flags = MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE,
	};

	mlx5dv_set_ctrl_seg(&wqe.control, 0, MLX5_OPCODE_UMR, 0, loop->near->qp_num,
			    MLX5_WQE_CTRL_CQ_UPDATE, sizeof(wqe) / sizeof(wqe.control), 0,
			    htobe32(key));
	ibv_wr_start(qp);
	mlx5dv_wr_raw_wqe(mlx5dv_qp_ex_from_ibv_qp_ex(qp), &wqe);
	need_zero(ibv_wr_complete(qp), "post a work request");
	loop_wait(loop);
}

bool loop_rdma(struct loop *loop, enum ibv_wr_opcode opcode, uint32_t key, uint64_t address)
{
	struct ibv_mr *buffer = loop->domain->buffer;
	struct ibv_send_wr wr = {
		.sg_list =
			&(struct ibv_sge){ (uintptr_t)buffer->addr, MESSAGE_BYTES, buffer->lkey },
		.num_sge = 1,
		.opcode = opcode,
		.wr.rdma = { address, key },
	};

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.compare_add = 0;
		wr.wr.atomic.rkey = key;
	}
	for (int i = 0; i < MESSAGE_BYTES; i++)
		((char *)buffer->addr)[i] = random();
	return loop_do(loop, loop->near, &wr) == IBV_WC_SUCCESS;
}

bool reaches(struct domain *domain, enum ibv_wr_opcode opcode, uint32_t key, uint64_t address,
	     uint64_t offset)
{
	struct loop loop;
	bool done;

	if (!key)
		return false;
	loop_open(&loop, domain, 0);
	done = loop_rdma(&loop, opcode, key, address);
	loop_close(&loop);
	/* An adapter may answer an atomic in either byte order. */
	if (done && opcode != IBV_WR_ATOMIC_FETCH_AND_ADD &&
	    memcmp(domain->buffer->addr, rig.target + offset, MESSAGE_BYTES))
		give_up("a key reached the wrong bytes");
	return done;
}
