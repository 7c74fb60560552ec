/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The shared MRs that this user can see, with their names and holders. */
#ifndef ADMIN_CENSUS_H
#define ADMIN_CENSUS_H

#include <rdma-share/admin.h>

#include "../pool/label.h"
#include "../pool/netlink.h"
#include "../pool/tag.h"

/* An MR */
struct region {
	struct region *next;
	struct proc_hold id;			/* a revoked one, if no other was seen */
	struct rdma_share_holder *holders;	/* with only what fdinfo tells */
	struct domain *domain;			/* NULL if it is revoked */
	struct region *next_in_domain;		/* among the registrations of a pool */
	bool of_pool;
	bool has_keys;
	uint32_t lkey;
	uint32_t rkey;
};

/* A PD. A pool's registrations on one device are all in one, beside its workers' buffers. */
struct domain {
	const struct proc_hold *id;
	struct region *registrations;
	bool named;
};

struct link {
	struct link *next;
	struct region *region;
};

/**
 * struct row - One pool under one name, or a region that has none
 * @pub: What the caller gets
 * @census: Which has all the memory of the list
 * @next: The one that was found after it
 * @links: Its regions. The PDs of these lead to the rest.
 * @nr_current: How many of those, from the first, are on offer; or 0 for all
 * @id: Of the pool, if @file_ino is not 0
 * @file_ino: Of its file
 * @generation: One more than that of the label that describes it; UINT64_MAX if a server does
 * @tag: The POOL_TAG_OFFER bits of the grant that its server gave, or 0
 * @has_socket: It stands for the socket that has its name
 * @order: Its place among those of that name
 */
struct row {
	struct rdma_share_entry pub;
	struct census *census;
	struct row *next;
	struct link *links;
	unsigned int nr_current;
	uint64_t id;
	uint64_t file_ino;
	uint64_t generation;
	uint64_t tag;
	bool has_socket;
	unsigned int order;
};

/* A restricted offer, and what its clients hold */
struct tagged {
	struct tagged *next;
	const char *name;
	const char *dir;
	uint64_t tags[POOL_NR_SEEDS];
	struct proc_range grant;
	struct link *links;
};

/* A failure to allocate leaves @failed set, and NULL wherever a pointer was due. */
struct census {
	const char *only;
	unsigned int silence_ms;	/* once no server has answered for this long, none will */
	unsigned int counting_ms;	/* if not 0, it is brief: /proc gets only this long */
	bool saw_all;			/* every process of the host was read */
	struct row *entries, **last_entry;
	unsigned int nr_entries;
	struct region *regions, **last_region;
	struct tagged *tagged;
	void *region_tree;
	void *domain_tree;
	struct block *blocks;
	bool failed;
};

/* census.c: the records */

/* Sets the last error if it returns NULL. */
struct census *census_new(const char *only);
void census_free(struct census *census);
/* Zeroed, and freed with the census */
void *census_alloc(struct census *census, size_t size);
const char *census_strdup(struct census *census, const char *text);
bool census_wants(const struct census *census, const char *name);

struct region *census_find_region(struct census *census, const struct proc_hold *hold);
/* The same, which is made if there is none */
struct region *census_region(struct census *census, const struct proc_hold *hold);
/* Append @region to a list, unless it is there, and count it as a pool's registration. */
void census_link(struct census *census, struct link **list, struct region *region);

struct row *census_add(struct census *census, const char *name, const char *dir,
		       const char *state);
bool census_is_named(const struct row *entry, const char *name, const char *dir);
bool census_has_name(const struct census *census, const char *name, const char *dir);
/*
 * The entry for this pool under this name. It is made, with no server, if there is
 * none. A @file_ino of UINT64_MAX is not known.
 */
struct row *census_entry(struct census *census, const char *name, const char *dir, uint64_t id,
			 uint64_t file_ino);
void census_describe(struct row *entry, const struct pool_msg *msg,
		     const struct pool_more *more);
void census_watch_tag(struct census *census, const char *name, const char *dir,
		      const uint32_t seeds[POOL_NR_SEEDS]);

/* Add what one process has of @from to what it has of @to. */
void census_merge_holder(struct rdma_share_holder *to, const struct rdma_share_holder *from);

/* Where the records come from, in this order */
int census_ask_servers(struct census *census, const char *dir);
void census_read_processes(struct census *census);
void census_read_ledgers(struct census *census, const char *dir);

/* list.c. The paths in @dirs lose their symbolic links. */
int census_take(struct census *census, struct pool_dirs *dirs, struct rdma_share_entry **list);
/* rdma_share_list() in @dirs */
int census_list(const char *name, struct pool_dirs *dirs, struct rdma_share_entry **list);

#endif /* ADMIN_CENSUS_H */
