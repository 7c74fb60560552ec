/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Connecting as programs do, through librdmacm. Any failure is fatal. */
#ifndef BENCH_CM_H
#define BENCH_CM_H

#include <rdma/rdma_cma.h>

#include "lib/conn.h"
#include "lib/dev.h"

/* The device's IPv4 address, with no port */
struct sockaddr_in cm_address(const struct dev *dev);
/* Waits for the next event, which must be of @type, and returns its id. */
struct rdma_cm_id *cm_expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type);
/* A new id with a route to @server, which is an address of this machine */
struct rdma_cm_id *cm_resolve(struct rdma_event_channel *channel, struct sockaddr_in server);
/* Gives @id a QP of the sizes that conn_open() would, and makes @c stand for that. */
void cm_create_qp(struct conn *c, struct rdma_cm_id *id, struct ibv_pd *pd);

#define CM_PARAM (&(struct rdma_conn_param){ .retry_count = 7, .rnr_retry_count = 7 })

#endif /* BENCH_CM_H */
