/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A server's exclusive right to a name, and the sockets that bear it. */
#ifndef SERVER_CLAIM_H
#define SERVER_CLAIM_H

#include <sys/stat.h>
#include <rdma-share/pool.h>

#include "../pool/name.h"
#include "../pool/tag.h"
#include "private.h"

/* A file in the directory. It is removed only while it is the one that was made. */
struct pool_claim_file {
	struct pool_file_name name;
	struct stat st;
	int fd;
	struct pool_private private;
};

struct pool_claim {
	LIST_ENTRY(pool_claim) link;
	char name[POOL_NAME_MAX + 1];
	char dir[PATH_MAX];	/* with symbolic links resolved */
	struct stat dir_stat;
	uint32_t seeds[POOL_NR_SEEDS];
	int dir_fd;
	struct pool_claim_file lock;
	struct pool_claim_file sock;
	struct pool_claim_file control;
	bool made_dir;
	bool published;
};

static inline uint64_t pool_claim_tag(const struct pool_claim *claim)
{
	return pool_offer_tag(claim->seeds[POOL_SEED_DIR], claim->name);
}

enum pool_claim_state {
	POOL_CLAIM_HELD,
	POOL_CLAIM_CLEANED_AWAY,
	POOL_CLAIM_LOST,	/* another server's socket has the name */
};

/* A NULL @dir is this user's. Clients see nothing until pool_claim_publish(). */
int pool_claim_take(struct pool_claim *claim, const char *dir, const char *name,
		    const struct rdma_share_serve_attr *attr);
int pool_claim_publish(struct pool_claim *claim);
enum pool_claim_state pool_claim_check(const struct pool_claim *claim);
/* Follows every pool_claim_take(), failed or not. Keeps errno. */
void pool_claim_drop(struct pool_claim *claim);

#endif /* SERVER_CLAIM_H */
