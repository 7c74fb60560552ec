/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The tag of a client's grant. rdma-share-protocol(7) describes it. */
#ifndef POOL_TAG_H
#define POOL_TAG_H

#include <stdint.h>
#include <sys/types.h>

#define POOL_TAG_USER	UINT64_C(0xffffffff)
#define POOL_TAG_MAPPED	(UINT64_C(1) << 32)
#define POOL_TAG_OFFER	(~(POOL_TAG_MAPPED | POOL_TAG_USER))

/*
 * A seed stands for a directory, which may have gone. The first is the same wherever
 * that is mounted. The second, of its path, is in the grants that version 1.1 made.
 */
enum { POOL_SEED_DIR, POOL_SEED_PATH, POOL_NR_SEEDS };

void pool_dir_seeds(const char *dir, uint32_t seeds[POOL_NR_SEEDS]);
/* That of @path and then @rest, on the file system @dev */
uint32_t pool_path_seed(uint64_t dev, const char *path, const char *rest);
/* The seed of the pools in @user's runtime directory */
uint32_t pool_user_seed(uid_t user);
/* The POOL_TAG_OFFER bits, which are never 0 */
uint64_t pool_offer_tag(uint32_t seed, const char *name);

#endif /* POOL_TAG_H */
