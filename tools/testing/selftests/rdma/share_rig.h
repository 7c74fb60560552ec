/* SPDX-License-Identifier: GPL-2.0 */
/* A shared MR, a view of it and a peer, all in one process. */
#ifndef SHARE_RIG_H
#define SHARE_RIG_H

#include "share_fixture.h"

#define POOL_SIZE (16 * PAGE)
/* The view starts and ends inside pages, with more of the pool on both sides. */
#define VIEW_OFFSET (2 * PAGE + 40)
#define VIEW_LENGTH (8 * PAGE + 24)
#define VIEW_IOVA (7 * MB + 40)
#define ACCESS_FLUSH_GLOBAL 0x100

/* An MR, with its first byte's address in work requests and in this process. */
struct region {
	struct ibv_mr *mr;
	uint64_t iova;
	char *bytes;
};

/* @pool is in a shareable PD. @view and @peer each have an ordinary one. */
struct rig {
	struct ibv_context *context;
	union {
		struct { struct region pool, view; };
		struct region shared[2];
	};
	struct region peer;
	int fd;
	struct conn near, far;
};

static inline struct ibv_sge sge(const struct region *r, uint64_t offset, uint32_t length)
{
	return (struct ibv_sge){ r->iova + offset, length, r->mr->lkey };
}

static inline struct op rdma(enum ibv_wr_opcode opcode, struct ibv_sge local,
			     const struct region *remote, uint64_t offset)
{
	return (struct op){ opcode, local, remote->iova + offset, remote->mr->rkey, 0, 0 };
}

static inline int reg(struct region *r, struct ibv_pd *pd, void *bytes, size_t size, int access)
{
	if (!pd || !bytes)
		return -errno;
	*r = (struct region){ ibv_reg_mr(pd, bytes, size, access), (uintptr_t)bytes, bytes };
	return r->mr ? 0 : -errno;
}

static inline int rig_open(struct rig *rig, const struct dev *dev, void *pool, void *peer,
			   size_t size, size_t view_length)
{
	int access = dev->iwarp ? ACCESS_RW : ACCESS_ALL | IBV_ACCESS_MW_BIND | ACCESS_FLUSH_GLOBAL;
	struct rdma_share_range range = { VIEW_OFFSET, view_length, ACCESS_RW };
	struct ibv_pd *pd;
	int ret;

	*rig = (struct rig){ .near.cm_fd = -1, .far.cm_fd = -1 };
	rig->context = ibv_open_device(dev->ibv);
	if (!rig->context)
		return -errno;
	ret = reg(&rig->pool, rdma_share_alloc_pd(rig->context), pool, size, access) ?:
	      reg(&rig->peer, ibv_alloc_pd(rig->context), peer, size, ACCESS_RW);
	if (ret)
		return ret;
	rig->fd = rdma_share_export_mr(rig->pool.mr);
	pd = ibv_alloc_pd(rig->context);
	if (rig->fd < 0 || !pd)
		return -errno;
	rig->view = (struct region){ NULL, VIEW_IOVA, pool + VIEW_OFFSET };
	rig->view.mr = rdma_share_view_mr(pd, rig->fd, &range, &rig->view.iova, NULL);
	return rig->view.mr ? 0 : -errno;
}

static inline int rig_open_small(struct rig *rig, const struct dev *dev)
{
	int ret = rig_open(rig, dev, mem_map(POOL_SIZE, 0, NULL), mem_map(POOL_SIZE, 0, NULL),
			   POOL_SIZE, VIEW_LENGTH);

	if (!ret)
		mem_fill(rig->pool.bytes, POOL_SIZE, 1);
	return ret;
}

/* Replaces the connection with one from @r's PD (near) to the peer's (far). */
static inline int rig_connect(struct rig *rig, const struct region *r)
{
	return conn_close(&rig->near) ?: conn_close(&rig->far) ?:
	       conn_open(&rig->near, r->mr->pd) ?: conn_open(&rig->far, rig->peer.mr->pd) ?:
	       conn_pair(&rig->near, &rig->far);
}

/* Lets go of the pool, the view last. */
static inline int rig_release(struct rig *rig)
{
	return close(rig->fd) ?: ibv_dereg_mr(rig->pool.mr) ?: ibv_dereg_mr(rig->view.mr);
}

/* True if a new connection's peer reads the right bytes at @offset of @r. */
static inline bool peer_reads(struct rig *rig, const struct region *r, uint64_t offset)
{
	struct op op = rdma(IBV_WR_RDMA_READ, sge(&rig->peer, 0, 64), r, offset);

	memset(rig->peer.bytes, 0, 64);
	return !rig_connect(rig, r) && !conn_do(&rig->far, &op) &&
	       !memcmp(rig->peer.bytes, r->bytes + offset, 64);
}

#endif /* SHARE_RIG_H */
