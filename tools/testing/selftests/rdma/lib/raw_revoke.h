/* SPDX-License-Identifier: GPL-2.0 */
/* Revocation, in the manner of raw.h. A call that revokes returns its count. */
#ifndef RDMA_LIB_RAW_REVOKE_H
#define RDMA_LIB_RAW_REVOKE_H

#include "raw_view.h"

#define MATCH(tag, mask) (&(struct ib_uverbs_share_match){ tag, mask })
#define ANY_TAG MATCH(0, 0)

/* @grant may be NULL. */
int raw_tagged_grant_mr(const struct raw *ctx, uint32_t mr,
			const struct ib_uverbs_share_range *grant, uint64_t tag);

/* Each pointer that is not NULL becomes an attribute. */
int raw_revoke(const struct raw *ctx, const uint32_t *mr, const uint32_t *id, const int *fd,
	       const struct ib_uverbs_share_match *match);

static inline int raw_revoke_fd(const struct raw *ctx, uint32_t mr, int fd)
{
	return raw_revoke(ctx, &mr, NULL, &fd, NULL);
}

static inline int raw_revoke_match(const struct raw *ctx, uint32_t mr,
				   const struct ib_uverbs_share_match *match)
{
	return raw_revoke(ctx, &mr, NULL, NULL, match);
}

static inline int raw_revoke_id(const struct raw *ctx, uint32_t id)
{
	return raw_revoke(ctx, NULL, &id, NULL, ANY_TAG);
}

/* The number after @key in the fdinfo of @fd */
long fdinfo_number(int fd, const char *key);

#endif /* RDMA_LIB_RAW_REVOKE_H */
