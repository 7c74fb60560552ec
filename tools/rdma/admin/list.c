// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* From a census to the list that a caller gets. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "../pool/error.h"
#include "census.h"

/* Older than any pool that has an id */
#define UNKNOWN_ID	1

static bool has_domain_of(const struct row *entry, const struct region *region)
{
	for (const struct link *link = entry->links; link; link = link->next)
		if (link->region == region ||
		    (region->domain && link->region->domain == region->domain))
			return true;
	return false;
}

/* An offer that has stopped, or whose pool was replaced, is known only by its clients' grants. */
static void name_by_tag(struct census *census, const struct tagged *tagged)
{
	const struct pool_msg msg = {
		.flags = POOL_MSG_GRANTED,
		.offset = tagged->grant.offset,
		.length = tagged->grant.length,
		.access = tagged->grant.access,
	};
	struct row *made = NULL, *entry;

	for (const struct link *link = tagged->links; link; link = link->next) {
		struct region *region = link->region;

		for (entry = census->entries; entry; entry = entry->next)
			if (census_is_named(entry, tagged->name, tagged->dir) &&
			    (region->id.revoked || has_domain_of(entry, region)))
				break;
		if (!entry && !made)
			made = census_entry(census, tagged->name, tagged->dir, UNKNOWN_ID, 0);
		entry = entry ?: made;
		if (!entry)
			return;
		census_link(census, &entry->links, region);
		if (!(entry->pub.flags & RDMA_SHARE_LIST_HAS_RANGE))
			census_describe(entry, &msg, NULL);
	}
}

/* Of the pools that have one name, that of its server is current, or else the newest. */
static bool is_replaced(const struct census *census, const struct row *entry)
{
	if (entry->generation == UINT64_MAX)
		return false;
	for (const struct row *other = census->entries; other; other = other->next)
		if (census_is_named(other, entry->pub.name, entry->pub.directory) &&
		    (other->generation == UINT64_MAX || other->id > entry->id))
			return true;
	return false;
}

static bool is_outdated(const struct row *entry, const struct region *region)
{
	unsigned int place = 0;

	for (const struct link *link = entry->links; link; link = link->next, place++) {
		const struct region *other = link->region;

		if (entry->nr_current && other == region)
			return place >= entry->nr_current;
		/* Within a PD, a later MR has a higher number. */
		if (!entry->nr_current && other->domain && other->domain == region->domain &&
		    other->id.mrn > region->id.mrn)
			return true;
	}
	return false;
}

static int by_pid(const void *left, const void *right)
{
	const struct rdma_share_holder *a = left, *b = right;

	return a->pid - b->pid;
}

static void gather_holders(struct row *entry)
{
	struct rdma_share_holder *all, *holder, *last = NULL;
	char command[PROC_COMMAND_MAX];
	const struct link *link;
	size_t count = 0;

	for (link = entry->links; link; link = link->next)
		for (holder = link->region->holders; holder; holder = holder->next)
			count++;
	all = census_alloc(entry->census, count * sizeof(*all));
	if (!all)
		return;
	count = 0;
	for (link = entry->links; link; link = link->next) {
		for (holder = link->region->holders; holder; holder = holder->next) {
			all[count] = *holder;
			if (is_outdated(entry, link->region))
				all[count].flags |= RDMA_SHARE_LIST_OUTDATED;
			all[count++].next = NULL;
		}
	}

	qsort(all, count, sizeof(*all), by_pid);
	for (holder = all; holder < all + count; holder++) {
		if (last && last->pid == holder->pid) {
			census_merge_holder(last, holder);
			continue;
		}
		*(last ? &last->next : &entry->pub.holders) = holder;
		last = holder;
	}
	if (entry->census->counting_ms)
		return;
	for (holder = entry->pub.holders; holder; holder = holder->next)
		if (proc_status(holder->pid, command, &holder->uid))
			holder->command = census_strdup(entry->census, command);
}

static struct rdma_share_registration *registration_of(struct row *entry, struct region *region)
{
	struct rdma_share_registration *reg = census_alloc(entry->census, sizeof(*reg));
	bool restricted = entry->pub.flags & RDMA_SHARE_LIST_RESTRICTED;

	if (!reg)
		return NULL;
	if (!region->has_keys && !restricted && !region->id.revoked && !entry->census->counting_ms)
		region->has_keys = netlink_keys(region->id.device, region->id.mrn, &region->lkey,
						&region->rkey);
	*reg = (struct rdma_share_registration){
		.device = region->id.device,
		.length = region->id.mr.length,
		.uid = region->id.uid,
		.flags = (region->id.revoked ? RDMA_SHARE_LIST_REVOKED : 0) |
			 (is_outdated(entry, region) ? RDMA_SHARE_LIST_OUTDATED : 0),
		.mrn = region->id.mrn,
		.pdn = region->id.pdn,
	};
	if (region->has_keys && !restricted) {
		reg->flags |= RDMA_SHARE_LIST_HAS_KEYS;
		reg->lkey = region->lkey;
		reg->rkey = region->rkey;
	}
	return reg;
}

static void fill_in(struct row *entry)
{
	struct rdma_share_entry *pub = &entry->pub;
	struct rdma_share_registration **tail = &pub->registrations;
	const struct link *link;

	for (int outdated = 0; outdated < 2; outdated++) {
		for (link = entry->links; link; link = link->next) {
			if (is_outdated(entry, link->region) != outdated)
				continue;
			*tail = registration_of(entry, link->region);
			tail = *tail ? &(*tail)->next : tail;
		}
	}
	gather_holders(entry);
	if (!pub->registrations)
		return;
	/* The clients of a server that has not answered may hold what nothing has named. */
	if (entry->census->saw_all && (entry->generation || !entry->has_socket))
		pub->flags |= RDMA_SHARE_LIST_ALL_HOLDERS;
	pub->device = pub->registrations->device;
	if (!(pub->flags & RDMA_SHARE_LIST_HAS_RANGE)) {
		pub->flags |= RDMA_SHARE_LIST_HAS_RANGE;
		pub->length = pub->registrations->length;
		pub->access = entry->links->region->id.mr.access;
	}
}

/* A pool's PD stands for the pool, so its workers' own buffers get no entry. */
static void claim_domains(struct row *entry)
{
	for (const struct link *link = entry->links; link; link = link->next) {
		struct domain *domain = link->region->domain;

		if (!domain)
			continue;
		domain->named = true;
		for (struct region *other = domain->registrations; other;
		     other = other->next_in_domain)
			census_link(entry->census, &entry->links, other);
	}
}

static void add_unnamed(struct census *census)
{
	for (struct region *region = census->regions; region; region = region->next) {
		struct row *entry;

		if (!region->domain || region->domain->named)
			continue;
		entry = census_add(census, NULL, NULL, "unnamed");
		if (entry)
			census_link(census, &entry->links, region);
	}
}

static int by_name(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

	return !a->pub.name - !b->pub.name ?:
	       (a->pub.name ? strcmp(a->pub.name, b->pub.name) : 0) ?:
	       !strcmp(a->pub.state, "replaced") - !strcmp(b->pub.state, "replaced") ?:
	       (int)(a->order - b->order);
}

static struct rdma_share_entry *conclude(struct census *census)
{
	struct rdma_share_entry *list = NULL;
	struct row *entry, **sorted;
	size_t count = 0;

	for (const struct tagged *tagged = census->tagged; tagged; tagged = tagged->next)
		name_by_tag(census, tagged);
	for (entry = census->entries; entry; entry = entry->next) {
		claim_domains(entry);
		if (is_replaced(census, entry))
			entry->pub.state = "replaced";
	}
	if (!census->only)
		add_unnamed(census);

	sorted = census_alloc(census, census->nr_entries * sizeof(*sorted));
	if (!sorted)
		return NULL;
	for (entry = census->entries; entry; entry = entry->next) {
		fill_in(entry);
		sorted[count++] = entry;
	}
	qsort(sorted, count, sizeof(*sorted), by_name);
	while (count--) {
		sorted[count]->pub.next = list;
		list = &sorted[count]->pub;
	}
	return list;
}

int census_take(struct census *census, struct pool_dirs *dirs, struct rdma_share_entry **list)
{
	char real[PATH_MAX];

	for (unsigned int i = 0; i < dirs->count; i++) {
		if (realpath(dirs->path[i], real))
			strcpy(dirs->path[i], real);
		if (census_ask_servers(census, dirs->path[i]))
			return -1;
	}
	census_read_processes(census);
	for (unsigned int i = 0; i < dirs->count; i++)
		census_read_ledgers(census, dirs->path[i]);
	*list = conclude(census);
	if (!census->failed)
		return 0;
	*list = NULL;
	return pool_no_memory(NULL);
}

int census_list(const char *name, struct pool_dirs *dirs, struct rdma_share_entry **list)
{
	struct census *census = census_new(name);
	int ret;

	*list = NULL;
	if (!census)
		return -1;
	ret = census_take(census, dirs, list);
	if (!*list)
		census_free(census);
	return ret;
}

int rdma_share_list(const char *name, struct rdma_share_entry **list)
{
	struct pool_dirs dirs;

	*list = NULL;
	return pool_dirs_get(&dirs) ?: census_list(name, &dirs, list);
}

void rdma_share_free_list(struct rdma_share_entry *list)
{
	if (list)
		census_free(((struct row *)list)->census);
}
