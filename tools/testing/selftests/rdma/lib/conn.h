/* SPDX-License-Identifier: GPL-2.0 */
/* RC connections between two QPs on port 1 of one device, in any PDs. */
#ifndef RDMA_LIB_CONN_H
#define RDMA_LIB_CONN_H

#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* Work requests that each queue holds, and SGEs in each. */
#define CONN_DEPTH 64
#define CONN_SGES 2

#define ACCESS_READ IBV_ACCESS_REMOTE_READ
#define ACCESS_RW (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)
#define ACCESS_ALL (ACCESS_RW | IBV_ACCESS_REMOTE_ATOMIC)

/* What the other end has to know. @sin is all zero on a port with no IPv4. */
struct conn_addr {
	uint32_t qpn;
	uint16_t lid;
	union ibv_gid gid;
	struct sockaddr_in sin;
};

/* One end. After a failed work request it is only good for conn_close(). */
struct conn {
	struct ibv_qp *qp;
	struct ibv_cq *cq;
	struct ibv_comp_channel *channel;
	struct conn_addr addr;
	/* The path to this port, which is where the other end is too. */
	struct ibv_ah_attr path;
	enum ibv_mtu mtu;
	bool iwarp;
	int cm_fd;
};

/* A signalled work request. The last two fields are for atomics. */
struct op {
	enum ibv_wr_opcode opcode;
	struct ibv_sge local;
	uint64_t remote_addr;
	uint32_t rkey;
	uint64_t compare_add;
	uint64_t swap;
};

/* Makes the QP and its CQ. It registers no memory. */
int conn_open(struct conn *c, struct ibv_pd *pd);
/* The same for a UD QP, which is ready at once. */
#define CONN_QKEY 0x11111111
int conn_open_ud(struct conn *c, struct ibv_pd *pd);
int conn_close(struct conn *c);

/* Connects two ends in one process. */
int conn_pair(struct conn *a, struct conn *b);
/* Connects ends in two processes over a struct proc's socket. One is @active. */
int conn_connect(struct conn *c, int sock, bool active);

/* The steps of those two, in order. Only conn_dial()'s end needs the last. */
int conn_listen(struct conn *c);
int conn_dial(struct conn *c, const struct conn_addr *remote);
int conn_answer(struct conn *c, const struct conn_addr *remote);
int conn_ready(struct conn *c);

int conn_post(struct conn *c, const struct op *op);
int conn_post_recv(struct conn *c, struct ibv_sge sge);
/* Sleeps until a completion, and returns its ibv_wc_status. @wc may be NULL. */
int conn_wait(struct conn *c, struct ibv_wc *wc);
/*
 * Posts and waits. When a WRITE returns 0, its bytes are in place, on iWARP
 * too, where a completion alone does not say that the other end took them.
 */
int conn_do(struct conn *c, const struct op *op);

#endif /* RDMA_LIB_CONN_H */
