/* SPDX-License-Identifier: GPL-2.0 */
/* Hand-over of libibverbs' objects. A call that returns a pointer sets errno on failure. */
#ifndef RDMA_LIB_HANDOVER_H
#define RDMA_LIB_HANDOVER_H

#include "conn.h"
#include "raw_handover.h"

/* The export fds of one end of a connection */
struct handover {
	int cq;
	int qp;
};

/* The number after @key in the fdinfo of @fd */
long handover_info(int fd, const char *key);

/* These make a blank for an export fd from nothing but its fdinfo. */
struct ibv_cq *handover_blank_cq(struct ibv_context *context, struct ibv_comp_channel *channel,
				 int fd);
struct ibv_qp *handover_blank_qp(struct ibv_pd *pd, struct ibv_cq *send_cq,
				 struct ibv_cq *recv_cq, int fd);
int handover_adopt_cq(struct ibv_cq *blank, int fd);
int handover_adopt_qp(struct ibv_qp *blank, int fd);

/* conn_open(), with rings that hold at least @depth entries and are as small as can be */
int handover_open(struct conn *c, struct ibv_pd *pd, unsigned int depth);
int handover_export(const struct conn *c, struct handover *fds);
/* Destroys the handles of @c, but does not disconnect it. */
int handover_park(struct conn *c);
/* Gives @c new handles, in the context of @pd. */
int handover_adopt(struct conn *c, struct ibv_pd *pd, const struct handover *fds);

#endif /* RDMA_LIB_HANDOVER_H */
