/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What an administrator can ask of a server. rdma-share-protocol(7) describes it. */
#ifndef POOL_REQUEST_H
#define POOL_REQUEST_H

#include <stdint.h>

#define POOL_CONTROL_SUFFIX	"ctl"

enum pool_op {
	POOL_OP_RESIZE = 1,
	POOL_OP_REKEY,
};

/* Until it replies, the server is to send a pulse, a message of one byte, each second. */
#define POOL_REQUEST_PULSE	0x1

struct pool_request {
	uint32_t op;
	uint32_t flags;
	uint64_t size;
};

struct pool_reply {
	int32_t error;
	char attr[28];
	char text[1024];
};

#endif /* POOL_REQUEST_H */
