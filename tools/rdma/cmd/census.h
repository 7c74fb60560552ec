/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The shared MRs that this user can see, with their names and holders. A census
 * lasts until the command exits.
 */
#ifndef CMD_CENSUS_H
#define CMD_CENSUS_H

#include "../pool/label.h"

struct holder {
	struct holder *next;
	pid_t pid;
	unsigned int fds;
	unsigned int handles;
	unsigned int views;
	unsigned int access;	/* all the rights that its holds give */
};

struct region {
	struct region *next;
	struct proc_hold id;
	bool has_keys;
	uint32_t lkey;
	uint32_t rkey;
	struct holder *holders;	/* highest pid first */
	unsigned int nr_holders;
	bool named;
};

/* A name, or a region that has none. */
struct entry {
	struct entry *next;
	const char *name;
	const char *dir;
	const char *state;
	struct region *region;	/* NULL if unknown, or if the pool is not shared */
	bool has_msg;
	struct pool_msg msg;
};

/* Every entry, sorted by name; or, given a @name, those that have it. */
struct entry *census_take(const char *name);

/* Ask RDMA netlink, which tells only those with CAP_NET_ADMIN. */
bool keys_query(const char *device, uint32_t mrn, uint32_t *lkey, uint32_t *rkey);

#endif /* CMD_CENSUS_H */
