/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Looking after named pools from outside their servers. See rdma_share_list(3).
 * Failures are reported as in <rdma-share/pool.h>.
 */
#ifndef RDMA_SHARE_ADMIN_H
#define RDMA_SHARE_ADMIN_H

#include <rdma-share/pool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum rdma_share_list_flags {
	/* Of an entry or a registration: the fields that the comments below tie to these */
	RDMA_SHARE_LIST_HAS_RANGE = 1 << 0,
	RDMA_SHARE_LIST_HAS_KEYS = 1 << 1,
	/* An entry whose clients get grants */
	RDMA_SHARE_LIST_RESTRICTED = 1 << 2,
	/* A holder that has only revoked holds, or a registration known only from those */
	RDMA_SHARE_LIST_REVOKED = 1 << 3,
	/* A registration that is no longer offered, or a holder of one */
	RDMA_SHARE_LIST_OUTDATED = 1 << 4,
	/* An entry whose holders are all in its list: no process was out of sight */
	RDMA_SHARE_LIST_ALL_HOLDERS = 1 << 5,
};

/* The library allocates the structures in this file, and may add fields. */
struct rdma_share_holder {
	struct rdma_share_holder *next;	/* in order of pid */
	const char *command;		/* any bytes; NULL, with no uid, if it has exited */
	pid_t pid;
	uid_t uid;
	uint32_t flags;
	uint32_t access;		/* IBV_ACCESS_*: all that its holds give */
	uint64_t offset;		/* of the bytes that they reach */
	uint64_t length;
	uint32_t fds;
	uint32_t handles;
	uint32_t views;
};

struct rdma_share_registration {
	struct rdma_share_registration *next;	/* the outdated ones are last */
	const char *device;
	uint64_t length;
	uid_t uid;			/* who is charged */
	uint32_t flags;
	uint32_t mrn;
	uint32_t pdn;
	uint32_t lkey;			/* RDMA_SHARE_LIST_HAS_KEYS */
	uint32_t rkey;
};

struct rdma_share_entry {
	struct rdma_share_entry *next;	/* in order of name, then those that have none */
	const char *name;
	const char *directory;
	const char *state;		/* as in rdma-share(1) */
	struct rdma_share_registration *registrations;
	struct rdma_share_holder *holders;
	uint32_t flags;
	uint32_t access;		/* RDMA_SHARE_LIST_HAS_RANGE */
	uint64_t offset;
	uint64_t length;

	/* Each of the rest is 0 or NULL if it is not known. */
	const char *device;		/* the first, or the last that it had */
	const char *file;		/* NULL too if no path leads to it */
	pid_t server;
	uint32_t nr_numa_nodes;
	const uint32_t *numa_nodes;
	uint64_t max_length;
	uint64_t page_size;
	uint64_t huge_length;		/* bytes in huge pages */
	/* Where its server offers it, and where it should but does not. Each ends with NULL. */
	const char *const *devices;
	const char *const *missing;
};

/* All that the caller can see or, if @name is not NULL, all that has that name. */
int rdma_share_list(const char *name, struct rdma_share_entry **list);
void rdma_share_free_list(struct rdma_share_entry *list);

struct rdma_share_device {
	struct rdma_share_device *next;	/* in order of name */
	const char *name;
	uint64_t caps;			/* as from rdma_share_query() */
	/* Each is NULL, or one line with the cause and the remedy. */
	const char *why_no_caps;
	const char *why_no_pins;	/* if NULL, what is registered twice is pinned once */
	const char *why_unknown;	/* if not NULL, the three above mean nothing */
};

enum rdma_share_status_flags {
	RDMA_SHARE_STATUS_HAS_BYTES = 1 << 0,
};

struct rdma_share_status {
	struct rdma_share_device *devices;
	struct rdma_share_entry *pools;	/* those that are, or should be, served here */
	uint64_t registered;		/* RDMA_SHARE_STATUS_HAS_BYTES: on the whole host */
	uint64_t pinned;
	uint32_t flags;
};

/* Quicker than a list. @name may be NULL, and @timeout_ms 0. Returns NULL on failure. */
struct rdma_share_status *rdma_share_status(const char *name, uint32_t timeout_ms);
void rdma_share_free_status(struct rdma_share_status *status);

/* Each asks the pool's server, and returns when the new registrations are on offer. */
int rdma_share_resize(const char *name, uint64_t size);
int rdma_share_rekey(const char *name);

#define RDMA_SHARE_ANY_USER ((uid_t)-1)

/*
 * Cut off those clients of a restricted offer who joined as @user. Even on failure,
 * *@clients says how many were, and *@mapped how many of those got a mapping.
 */
int rdma_share_revoke(const char *name, uid_t user, unsigned int *clients, unsigned int *mapped);

#ifdef __cplusplus
}
#endif

#endif /* RDMA_SHARE_ADMIN_H */
