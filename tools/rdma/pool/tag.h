/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The tag of a client's grant. rdma-share-protocol(7) describes it. */
#ifndef POOL_TAG_H
#define POOL_TAG_H

#include <stdint.h>

#define POOL_TAG_USER	UINT64_C(0xffffffff)
#define POOL_TAG_MAPPED	(UINT64_C(1) << 32)
#define POOL_TAG_OFFER	(~(POOL_TAG_MAPPED | POOL_TAG_USER))

/* The POOL_TAG_OFFER bits, which are never 0. The last part of @dir may have gone. */
uint64_t pool_offer_tag(const char *dir, const char *name);

#endif /* POOL_TAG_H */
