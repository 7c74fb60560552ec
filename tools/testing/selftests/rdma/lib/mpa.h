/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The other end of an iWARP connection, on a plain TCP socket: MPA revision 1
 * with no markers or CRC. It sends one segment at a time, so a test decides
 * where a message is cut and for how long it stalls.
 */
#ifndef RDMA_LIB_MPA_H
#define RDMA_LIB_MPA_H

#include "conn.h"

#define MPA_MAX_PAYLOAD 1024

enum rdmap_opcode {
	RDMAP_WRITE = 0,
	RDMAP_READ = 1,
	RDMAP_READ_RESPONSE = 2,
	RDMAP_TERMINATE = 7,
};

/* @reads counts the READs that it has sent. */
struct mpa {
	int sock;
	uint32_t reads;
};

/* A tagged DDP segment, which is part of a WRITE or of the response to a READ. */
struct mpa_segment {
	enum rdmap_opcode opcode;
	uint32_t stag;
	uint64_t offset;
	const void *payload;
	uint16_t length;
	bool last;
};

/* Connects to @c, which is open. */
int mpa_connect(struct mpa *m, struct conn *c);
/* This end's steps of that. They go before and after conn_answer(). */
int mpa_dial(struct mpa *m, const struct conn_addr *remote);
int mpa_ready(struct mpa *m);

int mpa_send(struct mpa *m, const struct mpa_segment *segment);
/* Asks for a READ, and does not wait for the response. */
int mpa_read(struct mpa *m, uint32_t stag, uint64_t offset, uint32_t size);
/* Takes the next segment, and returns its opcode. -EPIPE if the other end hung up. */
int mpa_recv(struct mpa *m);
/*
 * Returns 0 once the other end has dealt with all that was sent, even part of a
 * message, and -ECONNABORTED if it ended the connection instead.
 */
int mpa_sync(struct mpa *m);

#endif /* RDMA_LIB_MPA_H */
