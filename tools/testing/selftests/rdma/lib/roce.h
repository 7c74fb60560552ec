/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The requester of a RoCE v2 connection, on a plain UDP socket. It sends one
 * packet at a time and never retries, so a test decides what is repeated, and
 * where a message stalls.
 *
 * rxe owns the RoCE port of its network namespace. So the socket is in another,
 * at the far end of a veth pair that has a new rxe device at the near one.
 */
#ifndef RDMA_LIB_ROCE_H
#define RDMA_LIB_ROCE_H

#include "conn.h"
#include "dev.h"

/* The path MTU of a veth pair. */
#define ROCE_MTU 1024

enum roce_opcode {
	ROCE_WRITE_FIRST = 6,
	ROCE_WRITE_MIDDLE = 7,
	ROCE_WRITE_LAST = 8,
	ROCE_WRITE_ONLY = 10,
	ROCE_READ = 12,
	ROCE_READ_RESPONSE_FIRST = 13,
	ROCE_READ_RESPONSE_MIDDLE = 14,
	ROCE_READ_RESPONSE_LAST = 15,
	ROCE_READ_RESPONSE_ONLY = 16,
	ROCE_ACK = 17,
	ROCE_ATOMIC_ACK = 18,
	ROCE_FETCH_ADD = 20,
};

/* Of a response's syndrome. */
#define ROCE_NAK_ACCESS 0x62

/* @qpn is the responder's, which expects PSN 0 first. */
struct roce {
	int sock;
	uint32_t qpn;
};

/**
 * struct roce_request - One packet. What its opcode has no room for is ignored.
 * @opcode: Of a request
 * @psn: Its sequence number
 * @addr: Remote address
 * @rkey: Remote key
 * @length: Bytes in the whole message
 * @add: For ROCE_FETCH_ADD
 * @payload: This packet's part of a WRITE
 * @size: Bytes in @payload
 */
struct roce_request {
	enum roce_opcode opcode;
	uint32_t psn;
	uint64_t addr;
	uint32_t rkey;
	uint32_t length;
	uint64_t add;
	const void *payload;
	uint32_t size;
};

/* The payload of a ROCE_ATOMIC_ACK is the old value, big-endian. */
struct roce_response {
	enum roce_opcode opcode;
	uint32_t psn;
	uint8_t syndrome;
	uint32_t size;
	char payload[ROCE_MTU];
};

/* Makes the namespace, the pair and the device. There can be only one of each. */
int roce_dev_create(struct dev *dev);
int roce_dev_put(struct dev *dev);

/* Connects to @c, which is open on that device. */
int roce_connect(struct roce *r, struct conn *c);
int roce_send(struct roce *r, const struct roce_request *request);
int roce_recv(struct roce *r, struct roce_response *response);

#endif /* RDMA_LIB_ROCE_H */
