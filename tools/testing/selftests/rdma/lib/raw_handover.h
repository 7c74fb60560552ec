/* SPDX-License-Identifier: GPL-2.0 */
/* The hand-over methods, in the manner of raw.h. */
#ifndef RDMA_LIB_RAW_HANDOVER_H
#define RDMA_LIB_RAW_HANDOVER_H

#include <stdbool.h>

#include "raw_share.h"

int raw_export_cq(const struct raw *ctx, uint32_t cq);
int raw_export_qp(const struct raw *ctx, uint32_t qp);
int raw_adopt_cq(const struct raw *ctx, uint32_t blank, int fd);
/* Returns the QP's number. */
int raw_adopt_qp(const struct raw *ctx, uint32_t blank, int fd);
/* Whether an export fd polls readable */
bool raw_is_parked(int fd);

/* Queues of rxe or siw that are never mapped. @qpn may be NULL. */
int raw_create_sized_cq(const struct raw *ctx, uint32_t size);
int raw_create_sized_qp(const struct raw *ctx, uint32_t pd, uint32_t send_cq, uint32_t recv_cq,
			uint32_t size, uint32_t *qpn);
int raw_destroy_cq(const struct raw *ctx, uint32_t cq);

#endif /* RDMA_LIB_RAW_HANDOVER_H */
