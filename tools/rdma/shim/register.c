// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Which registrations become views, and of what. */
#include "../pool/fd.h"
#include "shim.h"

static bool any_pool(typeof(pool_may_be_mapped) *test, const struct request *req,
		     const struct mapping *map)
{
	const struct run_env *env = shim_env();

	for (unsigned int i = 0; i < env->nr_pools; i++)
		if (test(req, &env->pools[i], map))
			return true;
	return false;
}

static bool is_automatic(const struct mapping *map)
{
	return map->shared && shim_run(RUN_AUTO);
}

/*
 * A range that starts in other memory cannot be shared. What else is in it changes
 * only the reason, so the time to look is spent only for --strict and --verbose.
 */
static bool touches_shareable(const struct request *req, int maps, struct mapping map, uint64_t end)
{
	while (map.start < end) {
		if (is_automatic(&map) || any_pool(pool_may_be_mapped, req, &map))
			return true;
		if (map.end >= end || !shim_run(RUN_STRICT | RUN_VERBOSE) ||
		    mapping_find(maps, map.end, &map))
			break;
	}
	return false;
}

/* Why a view would not behave as the registration does, or SHARED. */
static enum outcome obstacle(const struct request *req, const struct mapping *map, uint64_t end)
{
	uint32_t access = req->access & ~IB_UVERBS_ACCESS_OPTIONAL_RANGE;

	if (access & IB_UVERBS_ACCESS_ON_DEMAND)
		return ON_DEMAND;
	if (req->odd || (access & ~ACCESS_RIGHTS) ||
	    ((access & ACCESS_WRITE) && !(access & IB_UVERBS_ACCESS_LOCAL_WRITE)))
		return ODD_REQUEST;
	if (!map->file_dev || map->start > req->address || map->end < end)
		return NOT_ONE_FILE;
	if (!map->shared)
		return PRIVATE_MAPPING;
	if (!map->readable)
		return NOT_READABLE;
	if (!map->writable && (access & ACCESS_WRITE))
		return NOT_WRITABLE;
	return method_supported(&req->call, IB_UVERBS_SHARE_CAP_MAPPED_VIEW);
}

/* Several pools may offer parts of one file, each on several devices. */
static enum outcome view_of_a_pool(struct request *req, const struct mapping *map,
				   enum outcome gravest)
{
	uint64_t offset = map->offset + (req->address - map->start);
	const struct run_env *env = shim_env();
	const char *asked = "";

	for (unsigned int i = env->nr_pools; i--;) {
		enum outcome next;

		if (!pool_may_be_mapped(req, &env->pools[i], map))
			continue;
		next = pool_view(req, &env->pools[i], offset);
		if (next == SHARED)
			return SHARED;
		if (next > gravest)
			gravest = next;
	}

	/* The pool may have grown, or its device been reset. One who is revoked stays so. */
	for (unsigned int i = env->nr_pools; req->error != EKEYREVOKED && i--;) {
		if (!strcmp(asked, env->pools[i].name) ||
		    !pool_may_be_mapped(req, &env->pools[i], map))
			continue;
		asked = env->pools[i].name;
		if (pool_view_newest(req, &env->pools[i], offset))
			return SHARED;
	}
	return gravest;
}

enum outcome register_view(struct request *req)
{
	enum outcome outcome, other = shim_run(RUN_AUTO) ? PRIVATE_MEMORY : NOT_POOL_MEMORY;
	const struct run_env *env = shim_env();
	uint64_t end = req->address + req->length;
	scoped_fd maps = -1;
	struct mapping map;

	if (end <= req->address || (!env->nr_pools && !shim_run(RUN_AUTO)))
		return other;

	maps = mapping_open();
	if (maps < 0 || mapping_find(maps, req->address, &map)) {
		if (maps >= 0 && errno == ENOENT)
			return other;
		if (errno == ENOTTY)
			return NO_MAPPED_VIEWS;
		req->error = errno;
		return NO_PROC;
	}
	if (!touches_shareable(req, maps, map, end))
		return other;

	mapping_extend(maps, &map, end);
	outcome = obstacle(req, &map, end);
	if (outcome == SHARED) {
		outcome = view_of_a_pool(req, &map, other);
		if (outcome == SHARED)
			return SHARED;
		if (is_automatic(&map)) {
			req->error = 0;
			return auto_view(req, &map);
		}
	}
	return !is_automatic(&map) && any_pool(pool_is_mimicked, req, &map) ? other : outcome;
}
