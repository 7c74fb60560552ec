/* SPDX-License-Identifier: GPL-2.0 */
/* Which pages a key reaches, as told by moving words through it. */
#ifndef RDMA_LIB_PORT_H
#define RDMA_LIB_PORT_H

#include "conn.h"
#include "dev.h"

/* The most words that one call moves */
#define PORT_WORDS 16

/* A PD with a connection to itself, and the words that go over it */
struct port {
	struct ibv_pd *pd;
	struct conn near, far;
	struct ibv_mr *mr;
	uint64_t *words;
};

/* It is closed by exiting. */
int port_open(struct port *port, const struct dev *dev);
/* Reads or writes @port->words[i] at @at[i]. Returns the first status that is not success. */
int port_move(struct port *port, enum ibv_wr_opcode opcode, uint32_t rkey, uint64_t *const at[],
	      int count);

/*
 * Whether @mr has the pages that the caller has at its address: its first, its
 * last, and others between. With @write, new words go each way. Without, the
 * caller's words must differ from those of any other page.
 */
bool port_reaches(struct port *port, struct ibv_mr *mr, bool write);

#endif /* RDMA_LIB_PORT_H */
