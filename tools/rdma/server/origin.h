/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Where an owner's pool comes from: an earlier server, or nowhere. */
#ifndef SERVER_ORIGIN_H
#define SERVER_ORIGIN_H

#include "owner.h"

/* Make the pool, or take it back. pool_owner_close() follows even a failure. */
int pool_owner_open(struct pool_owner *owner, const struct pool_config *config,
		    const struct pool_claim *claim);

#endif /* SERVER_ORIGIN_H */
