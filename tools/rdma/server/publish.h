/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef SERVER_PUBLISH_H
#define SERVER_PUBLISH_H

#include "server.h"

/* Make what the source has now the offer, and tell those who have the last. */
int pool_publish(struct rdma_share_server *server);

#endif /* SERVER_PUBLISH_H */
