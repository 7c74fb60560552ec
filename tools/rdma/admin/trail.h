/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the pools' directories and /proc tell of an offer, whose server may have gone. */
#ifndef ADMIN_TRAIL_H
#define ADMIN_TRAIL_H

#include "census.h"

#define TRAIL_MAX_TAGS	32

/* An MR that the offer's clients may have grants of */
struct suspect {
	char device[POOL_DEVICE_MAX];
	uint32_t mrn;
	uid_t user;
	bool unplaced;	/* version 1.1 made its tags, of a path that is not known */
	bool searched;	/* for the caller */
};

/**
 * struct trail - The trail of an offer
 * @name: The offer's
 * @entries: What is listed by that name. Anyone can add to it, so it only
 *	suggests more MRs to try, and explains a failure.
 * @offer: The first of those that is in the directories, or NULL
 * @answered: Its server told of that
 * @has_ledger: A server of that name registered a pool there
 * @in_full: And the last of them offered it in full
 * @barred: There are ledgers that the caller may not read
 * @tags: The POOL_TAG_OFFER bits that its grants may have
 * @nr_tags: How many
 * @more_tags: There was no room for some
 * @suspects: As far as they are known
 * @nr_suspects: How many
 * @failed: To allocate
 */
struct trail {
	const char *name;
	struct rdma_share_entry *entries;
	const struct rdma_share_entry *offer;
	bool answered;
	bool has_ledger;
	bool in_full;
	bool barred;
	uint64_t tags[TRAIL_MAX_TAGS];
	unsigned int nr_tags;
	bool more_tags;
	struct suspect *suspects;
	size_t nr_suspects;
	bool failed;
};

/* trail_free() follows even a failure. */
int trail_find(struct trail *trail, const char *name, struct pool_dirs *dirs);
/* How many other directories have an offer of that name, up to 2. @dir is the first. */
int trail_elsewhere(const struct trail *trail, char dir[PATH_MAX]);
void trail_free(struct trail *trail);

#endif /* ADMIN_TRAIL_H */
