/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A server's exclusive right to a name, and the socket that bears it. */
#ifndef POOL_CLAIM_H
#define POOL_CLAIM_H

#include <sys/queue.h>
#include <sys/stat.h>
#include <rdma-share/pool.h>

#include "name.h"

struct pool_claim {
	LIST_ENTRY(pool_claim) link;
	char name[POOL_NAME_MAX + 1];
	char lock_name[POOL_NAME_MAX + 8];
	char new_name[POOL_NAME_MAX + 8];
	char dir[PATH_MAX];	/* with symbolic links resolved */
	struct stat dir_stat;
	int dir_fd;
	int lock_fd;
	int sock;
	bool made_dir;
	bool published;
};

/* Clients see nothing until pool_claim_publish(). */
int pool_claim_take(struct pool_claim *claim, const char *name,
		    const struct rdma_share_serve_attr *attr);
int pool_claim_publish(struct pool_claim *claim);
/* Follows every pool_claim_take(), failed or not. Keeps errno. */
void pool_claim_drop(struct pool_claim *claim);

#endif /* POOL_CLAIM_H */
