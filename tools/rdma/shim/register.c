// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Which registrations become views, and of which pool. */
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

/*
 * A range that starts in other memory cannot be shared. What else is in it changes
 * only the reason, so the time to look is spent only for --strict and --verbose.
 */
static bool touches_a_pool(const struct request *req, int maps, struct mapping map, uint64_t end)
{
	while (map.start < end) {
		if (any_pool(pool_may_be_mapped, req, &map))
			return true;
		if (map.end >= end || !shim_run(RUN_SUMMARY) ||
		    mapping_find(maps, map.end, &map))
			break;
	}
	return false;
}

/* Several pools may offer parts of one file. */
static enum outcome view_of_a_pool(struct request *req, const struct mapping *map)
{
	uint64_t offset = map->offset + (req->address - map->start);
	enum outcome gravest = NOT_POOL_MEMORY;
	const struct run_env *env = shim_env();

	for (unsigned int i = env->nr_pools; i--;) {
		enum outcome next;

		if (!pool_may_be_mapped(req, &env->pools[i], map))
			continue;
		next = pool_view(req, &env->pools[i], offset);
		if (next == VIEW)
			return VIEW;
		if (next > gravest)
			gravest = next;
	}

	/* The keeper may be behind the server. One who is revoked stays so. */
	if (gravest < LEAVES_POOL || req->error == EKEYREVOKED)
		return gravest;
	for (unsigned int i = env->nr_pools; i--;)
		if (pool_may_be_mapped(req, &env->pools[i], map) &&
		    pool_view_newest(req, &env->pools[i], offset))
			return VIEW;
	return gravest;
}

enum outcome register_view(struct request *req)
{
	uint64_t end = req->address + req->length;
	enum outcome outcome;
	scoped_fd maps = -1;
	struct mapping map;

	if (end <= req->address || !shim_env()->nr_pools)
		return NOT_POOL_MEMORY;

	maps = mapping_open();
	if (maps < 0 || mapping_find(maps, req->address, &map)) {
		if (maps >= 0 && errno == ENOENT)
			return NOT_POOL_MEMORY;
		if (errno == ENOTTY)
			return NO_KERNEL;
		req->error = errno;
		return NO_PROC;
	}
	if (!touches_a_pool(req, maps, map, end))
		return NOT_POOL_MEMORY;

	mapping_extend(maps, &map, end);
	if (req->odd)
		outcome = ODD_REQUEST;
	else if (!map.file_dev || map.start > req->address || map.end < end)
		outcome = NOT_ONE_FILE;
	else
		outcome = view_of_a_pool(req, &map);
	return outcome != VIEW && any_pool(pool_is_mimicked, req, &map) ? NOT_POOL_MEMORY : outcome;
}
