// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <search.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../pool/error.h"
#include "census.h"

#define SILENCE_MS	5000

struct block {
	struct block *next;
	max_align_t bytes[];
};

struct census *census_new(const char *only)
{
	struct census *census;

	if (only && pool_name_check(only))
		return NULL;
	census = calloc(1, sizeof(*census));
	if (pool_no_memory(census))
		return NULL;
	census->only = only;
	census->silence_ms = SILENCE_MS;
	census->last_entry = &census->entries;
	census->last_region = &census->regions;
	return census;
}

static void keep(void *node)
{
	(void)node;
}

void census_free(struct census *census)
{
	tdestroy(census->region_tree, keep);
	tdestroy(census->domain_tree, keep);
	for (struct block *block = census->blocks, *next; block; block = next) {
		next = block->next;
		free(block);
	}
	free(census);
}

void *census_alloc(struct census *census, size_t size)
{
	struct block *block = census->failed ? NULL : calloc(1, sizeof(*block) + size);

	census->failed = !block;
	if (!block)
		return NULL;
	block->next = census->blocks;
	census->blocks = block;
	return block->bytes;
}

const char *census_strdup(struct census *census, const char *text)
{
	char *copy = text ? census_alloc(census, strlen(text) + 1) : NULL;

	return copy ? strcpy(copy, text) : NULL;
}

bool census_wants(const struct census *census, const char *name)
{
	return pool_name_valid(name) && (!census->only || !strcmp(census->only, name));
}

static int by_mrn(const void *left, const void *right)
{
	const struct proc_hold *a = left, *b = right;

	return (a->mrn > b->mrn) - (a->mrn < b->mrn) ?: strcmp(a->device, b->device);
}

static int by_pdn(const void *left, const void *right)
{
	const struct proc_hold *a = ((const struct domain *)left)->id;
	const struct proc_hold *b = ((const struct domain *)right)->id;

	return (a->pdn > b->pdn) - (a->pdn < b->pdn) ?: strcmp(a->device, b->device);
}

struct region *census_find_region(struct census *census, const struct proc_hold *hold)
{
	char **id = tfind(hold, &census->region_tree, by_mrn);

	return id ? (struct region *)(*id - offsetof(struct region, id)) : NULL;
}

static struct domain *domain_of(struct census *census, const struct proc_hold *id)
{
	struct domain **found = tfind(&(struct domain){ .id = id }, &census->domain_tree, by_pdn);
	struct domain *domain = found ? *found : census_alloc(census, sizeof(*domain));

	if (domain && !found) {
		domain->id = id;
		census->failed |= !tsearch(domain, &census->domain_tree, by_pdn);
	}
	return domain;
}

static void join_domain(struct region *region)
{
	if (!region->of_pool || !region->domain)
		return;
	region->next_in_domain = region->domain->registrations;
	region->domain->registrations = region;
}

struct region *census_region(struct census *census, const struct proc_hold *hold)
{
	struct region *region = census_find_region(census, hold);

	if (!region) {
		region = census_alloc(census, sizeof(*region));
		if (!region)
			return NULL;
		region->id = *hold;
		census->failed |= !tsearch(&region->id, &census->region_tree, by_mrn);
		*census->last_region = region;
		census->last_region = &region->next;
	}
	if (!region->domain && !hold->revoked) {
		region->id = *hold;
		region->domain = domain_of(census, &region->id);
		join_domain(region);
	}
	return region;
}

void census_link(struct census *census, struct link **list, struct region *region)
{
	while (*list && (*list)->region != region)
		list = &(*list)->next;
	if (*list || !region)
		return;
	*list = census_alloc(census, sizeof(**list));
	if (*list)
		(*list)->region = region;
	if (!region->of_pool) {
		region->of_pool = true;
		join_domain(region);
	}
}

struct row *census_add(struct census *census, const char *name, const char *dir,
		       const char *state)
{
	struct rdma_share_entry pub = {
		.name = census_strdup(census, name),
		.directory = census_strdup(census, dir),
		.state = state,
	};
	struct row *entry = census_alloc(census, sizeof(*entry));

	if (!entry)
		return NULL;
	*entry = (struct row){ .pub = pub, .census = census, .order = census->nr_entries++ };
	*census->last_entry = entry;
	census->last_entry = &entry->next;
	return entry;
}

bool census_is_named(const struct row *entry, const char *name, const char *dir)
{
	return entry->pub.name && !strcmp(entry->pub.name, name) &&
	       !strcmp(entry->pub.directory, dir);
}

bool census_has_name(const struct census *census, const char *name, const char *dir)
{
	for (const struct row *entry = census->entries; entry; entry = entry->next)
		if (census_is_named(entry, name, dir))
			return true;
	return false;
}

struct row *census_entry(struct census *census, const char *name, const char *dir, uint64_t id,
			 uint64_t file_ino)
{
	struct row *entry, *blank = NULL;

	for (entry = census->entries; entry; entry = entry->next) {
		if (!census_is_named(entry, name, dir))
			continue;
		/* Only the pools of the first release have no id. */
		if (entry->file_ino && entry->id == id &&
		    (id || entry->file_ino == file_ino || file_ino == UINT64_MAX))
			return entry;
		if (!entry->file_ino && !entry->links)
			blank = entry;
	}
	entry = blank ?: census_add(census, name, dir, "no-server");
	if (entry) {
		entry->id = id;
		entry->file_ino = file_ino;
	}
	return entry;
}

void census_describe(struct row *entry, const struct pool_msg *msg, const struct pool_more *more)
{
	struct rdma_share_entry *pub = &entry->pub;
	uint32_t *nodes = NULL;

	pub->flags = RDMA_SHARE_LIST_HAS_RANGE |
		     (msg->flags & POOL_MSG_GRANTED ? RDMA_SHARE_LIST_RESTRICTED : 0);
	pub->access = msg->access;
	pub->offset = msg->offset;
	pub->length = msg->length;
	pub->device = *msg->device ? census_strdup(entry->census, msg->device) : NULL;
	if (!more)
		return;
	pub->max_length = more->max_length;
	pub->page_size = more->page_size;
	pub->huge_length = more->huge_length;
	pub->nr_numa_nodes = 0;
	for (uint32_t node = 0; node < POOL_MAX_NODES; node++) {
		if (!(more->nodes[node / 64] >> node % 64 & 1))
			continue;
		nodes = nodes ?: census_alloc(entry->census, POOL_MAX_NODES * sizeof(*nodes));
		if (nodes)
			nodes[pub->nr_numa_nodes++] = node;
	}
	pub->numa_nodes = nodes;
}

void census_watch_tag(struct census *census, const char *name, const char *dir,
		      const uint32_t seeds[POOL_NR_SEEDS])
{
	struct tagged tagged = {
		.next = census->tagged,
		.name = census_strdup(census, name),
		.dir = census_strdup(census, dir),
	};
	struct tagged *copy = census_alloc(census, sizeof(*copy));

	for (int i = 0; i < POOL_NR_SEEDS; i++)
		tagged.tags[i] = pool_offer_tag(seeds[i], name);
	if (copy) {
		*copy = tagged;
		census->tagged = copy;
	}
}
