/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Work requests written straight into the send queue that rxe and siw map, for
 * opcodes that their providers cannot post.
 */
#ifndef RDMA_LIB_SQ_H
#define RDMA_LIB_SQ_H

#include "conn.h"

/* rxe's opcodes are those of enum ib_wr_opcode in the kernel. */
#define RXE_WR_FLUSH 14
#define RXE_WR_ATOMIC_WRITE 15
#define RXE_WR_REG_MR 0x20

/*
 * Posts @op, signalled and with the driver's own @opcode, on a connection that
 * has sent nothing yet and sends nothing later. A flush is a global one of
 * @op->local.length bytes, and an atomic write stores @op->swap.
 */
int sq_post(struct conn *c, unsigned int opcode, const struct op *op);

#endif /* RDMA_LIB_SQ_H */
