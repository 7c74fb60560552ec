/* SPDX-License-Identifier: GPL-2.0 */
/* An ordinary verbs program, in a process of its own with a private PD. */
#ifndef RDMA_LIB_PEER_H
#define RDMA_LIB_PEER_H

#include "conn.h"
#include "dev.h"
#include "proc.h"

/**
 * struct peer - The handle on a peer, which has one connection at a time
 * @proc: Its process
 * @buf: Its registered buffer, mapped here too and at the same address
 * @size: Bytes in @buf
 * @lkey: For an &struct op that it runs
 * @rkey: For an &struct op aimed at it
 */
struct peer {
	struct proc proc;
	uint8_t *buf;
	size_t size;
	uint32_t lkey;
	uint32_t rkey;
};

int peer_start(struct peer *peer, const struct dev *dev, size_t size);
int peer_stop(struct peer *peer);

/* Opens @c in @pd, and connects it to a new QP of the peer's. */
int peer_connect(struct peer *peer, struct conn *c, struct ibv_pd *pd);
/* The peer's steps of that, for an end in a third process. */
int peer_listen(struct peer *peer, struct conn_addr *addr);
int peer_answer(struct peer *peer, const struct conn_addr *remote);

/* The conn_*() of the same names, at the peer's end. */
int peer_do(struct peer *peer, const struct op *op);
int peer_post_recv(struct peer *peer, struct ibv_sge sge);
int peer_wait(struct peer *peer, struct ibv_wc *wc);

/* The first @length bytes of the peer's buffer. */
static inline struct ibv_sge peer_sge(const struct peer *peer, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)peer->buf, length, peer->lkey };
}

/* Has the peer READ into or WRITE from the start of its buffer. */
int peer_rdma(struct peer *peer, enum ibv_wr_opcode opcode, uint64_t addr, uint32_t length,
	      uint32_t rkey);

/*
 * Has the peer read, or write new bytes to, what should be the memory at @mem.
 * Returns an ibv_wc_status, or -EILSEQ if the two ends then differ.
 */
int peer_check_read(struct peer *peer, uint64_t addr, uint32_t rkey, const void *mem,
		    uint32_t length);
int peer_check_write(struct peer *peer, uint64_t addr, uint32_t rkey, const void *mem,
		     uint32_t length);

#endif /* RDMA_LIB_PEER_H */
