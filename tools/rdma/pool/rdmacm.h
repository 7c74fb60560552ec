/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * librdmacm makes a QP only in a PD of its own context, and gives no reason for refusing
 * another. This library does not link it, so that other programs do not pay for it.
 */
#ifndef POOL_RDMACM_H
#define POOL_RDMACM_H

#include <infiniband/verbs.h>

#include "offer.h"

/* Whether the program or library that has this @code makes QPs with librdmacm */
bool pool_rdmacm_is_used(const void *code);
/* Its context for @reg's device, which is valid until *@loan is returned; or NULL */
struct ibv_context *pool_rdmacm_borrow(const struct pool_reg *reg, struct ibv_context ***loan);
void pool_rdmacm_return(struct ibv_context ***loan);

#endif /* POOL_RDMACM_H */
