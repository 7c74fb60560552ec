/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef SERVER_ATTR_H
#define SERVER_ATTR_H

#include <limits.h>
#include <rdma-share/pool.h>

#include "../pool/offer.h"

/*
 * A caller's attributes may be of an older release, and so shorter. This is all of
 * them, with 0 in the fields that comp_mask does not announce.
 */
struct pool_config {
	struct rdma_share_serve_attr attr;
	uint64_t nodes[POOL_MAX_NODES / 64];
	char file[PATH_MAX];	/* what attr.file points to: absolute, and the server's own */
	bool hugetlb;
	bool small_pages;
};

int pool_config_read(struct pool_config *config, const struct rdma_share_serve_attr *attr);
int pool_check_size(uint64_t size);
int pool_check_slice(const struct rdma_share_serve_attr *attr, uintmax_t size);

static inline bool pool_is_relayed(const struct rdma_share_serve_attr *attr)
{
	return attr->pool || attr->from;
}

/* Whether clients get less than the registration gives */
static inline bool pool_is_restricted(const struct rdma_share_serve_attr *attr)
{
	return (attr->flags & RDMA_SHARE_SERVE_READ_ONLY) ||
	       (attr->comp_mask & RDMA_SHARE_SERVE_ATTR_SLICE) ||
	       (pool_is_relayed(attr) && (attr->flags & RDMA_SHARE_SERVE_REMOTE_READ));
}

/* Tell the operator, if the program listens. Keeps errno. */
void pool_notice(const struct pool_config *config, const char *fmt, ...)
	__attribute__((format(printf, 2, 3)));

#endif /* SERVER_ATTR_H */
