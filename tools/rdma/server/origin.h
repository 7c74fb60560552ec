/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Where a registrar's pool comes from: an earlier server, or nowhere. */
#ifndef SERVER_ORIGIN_H
#define SERVER_ORIGIN_H

#include "registrar.h"

/* Make the pool, or take it back. pool_registrar_close() follows even a failure. */
int pool_registrar_open(struct pool_registrar *registrar, const struct pool_config *config,
			const struct pool_claim *claim);

#endif /* SERVER_ORIGIN_H */
