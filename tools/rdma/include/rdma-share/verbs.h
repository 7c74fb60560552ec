/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Share protection domains and memory regions between processes.
 *
 * The objects returned are libibverbs' own: release them with ibv_dereg_mr()
 * and ibv_dealloc_pd(), which drop only the caller's hold. A call that fails
 * returns NULL or -1 and sets errno: EPROTONOSUPPORT if the kernel has no
 * sharing, EOPNOTSUPP if the device is not mlx5, rxe or siw.
 *
 * In an imported MR or a view, mr->addr is the IOVA: the address of the first
 * byte in work requests. It is not a pointer, unless the caller has mapped the
 * memory there. Where pointers have 32 bits, use struct rdma_share_mr_info.
 */
#ifndef RDMA_SHARE_VERBS_H
#define RDMA_SHARE_VERBS_H

#include <stdint.h>
#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The bytes and rights (IBV_ACCESS_*) of a grant or a view. */
struct rdma_share_range {
	uint64_t offset;
	uint64_t length;
	unsigned int access;
};

/* What struct ibv_mr has no field for. */
struct rdma_share_mr_info {
	uint64_t iova;
	uint64_t length;
	unsigned int access;
};

/* What rdma_share_query() reports. Later kernels may add to these. */
enum rdma_share_caps {
	RDMA_SHARE_CAP_IMPORT = 1 << 0,
	RDMA_SHARE_CAP_VIEW = 1 << 1,
	RDMA_SHARE_CAP_MAPPED_VIEW = 1 << 2,
	RDMA_SHARE_CAP_REVOKE = 1 << 3,
	RDMA_SHARE_CAP_HANDOVER = 1 << 4,
	RDMA_SHARE_CAP_DOMAIN = 1 << 5,
};

enum rdma_share_pd_flags {
	/* Registrations of the same shared pages take one set of translation entries. */
	RDMA_SHARE_PD_REUSE = 1 << 0,
};

/* Ask what the device can share, allocating nothing. *@caps may be 0. */
int rdma_share_query(struct ibv_context *context, uint64_t *caps);

/* A PD that can be exported, as can the MRs that ibv_reg_mr() puts in it. */
struct ibv_pd *rdma_share_alloc_pd(struct ibv_context *context);
/* The one that a file names, made if there is none. @fd is open for reading and writing. */
struct ibv_pd *rdma_share_open_pd(struct ibv_context *context, int fd, unsigned int flags);

/* Each returns a close-on-exec export fd, which holds the object. */
int rdma_share_export_pd(struct ibv_pd *pd);
int rdma_share_export_mr(struct ibv_mr *mr);
/* The fd yields only views within @grant. */
int rdma_share_grant_mr(struct ibv_mr *mr, const struct rdma_share_range *grant);
/* The same, with a tag to revoke it by. A plain grant has 0. */
int rdma_share_grant_mr_tag(struct ibv_mr *mr,
			    const struct rdma_share_range *grant, uint64_t tag);

/*
 * Revoke the grant @fd, or each whose tag has @tag in the bits of @mask. Each
 * returns how many it revoked. @mrn is the MR's id in "rdma resource".
 */
int rdma_share_revoke_fd(struct ibv_mr *mr, int fd);
int rdma_share_revoke_tag(struct ibv_mr *mr, uint64_t tag, uint64_t mask);
int rdma_share_revoke_id(struct ibv_context *context, uint32_t mrn,
			 uint64_t tag, uint64_t mask);

/* An MR's export fd also gives its PD. @info may be NULL. */
struct ibv_pd *rdma_share_import_pd(struct ibv_context *context, int fd);
struct ibv_mr *rdma_share_import_mr(struct ibv_pd *pd, int fd,
				    struct rdma_share_mr_info *info);

/* The same, from another context's cmd_fd and a handle in that context. */
struct ibv_pd *rdma_share_import_pd_handle(struct ibv_context *context,
					   int cmd_fd, uint32_t handle);
struct ibv_mr *rdma_share_import_mr_handle(struct ibv_pd *pd, int cmd_fd,
					   uint32_t handle,
					   struct rdma_share_mr_info *info);

/*
 * A new key, in any PD, over an exported MR. A NULL @range is all that @fd
 * offers. A NULL @iova is the first byte's offset in its page.
 */
struct ibv_mr *rdma_share_view_mr(struct ibv_pd *pd, int fd,
				  const struct rdma_share_range *range,
				  const uint64_t *iova,
				  struct rdma_share_mr_info *info);
/* A view with the IOVA @addr, made only if the caller has its pages mapped there. */
struct ibv_mr *rdma_share_view_mapping(struct ibv_pd *pd, int fd,
				       const struct rdma_share_range *range,
				       const void *addr);

/*
 * An export fd keeps a CQ or an RC QP running after its handle, or its process,
 * has gone. Export a QP's CQs first. A QP's fd also gives its PD.
 */
int rdma_share_export_cq(struct ibv_cq *cq);
int rdma_share_export_qp(struct ibv_qp *qp);
/* Turn @blank, a new object of the same sizes, into the one that @fd holds. */
int rdma_share_adopt_cq(struct ibv_cq *blank, int fd);
int rdma_share_adopt_qp(struct ibv_qp *blank, int fd);

/* What an errno from one of these calls means. */
const char *rdma_share_strerror(int err);

#ifdef __cplusplus
}
#endif

#endif /* RDMA_SHARE_VERBS_H */
