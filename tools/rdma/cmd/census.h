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
	uint64_t start, end;	/* the first byte of the MR that they reach, and past the last */
	bool revoked;		/* it has only revoked holds, which the above then describe */
};

struct region {
	struct region *next;
	struct proc_hold id;	/* a revoked one, if no other was seen */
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

/* The processes that hold shared memory which nobody serves, or "". */
const char *census_strays(void);

/* netlink.c. It tells the keys only to those with CAP_NET_ADMIN. */
bool netlink_keys(const char *device, uint32_t mrn, uint32_t *lkey, uint32_t *rkey);
/* It may visit one twice. Returns 0, or -1 with errno set: EBUSY if they keep changing. */
int netlink_each_mr(const char *device, void (*visit)(uint32_t mrn, void *arg), void *arg);

#endif /* CMD_CENSUS_H */
