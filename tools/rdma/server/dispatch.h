/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef SERVER_DISPATCH_H
#define SERVER_DISPATCH_H

#include "server.h"

/* Let clients and administrators in. */
int pool_open_doors(struct rdma_share_server *server);

#endif /* SERVER_DISPATCH_H */
