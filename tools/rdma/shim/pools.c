// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The named pools that the run has joined. */
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "../pool/fd.h"
#include "../pool/offer.h"
#include "shim.h"

/* A registration must not hang on a server that is stopped. */
#define SERVER_TIMEOUT_MS	5000

/* For a process that has closed the inherited fd */
static int ask_keeper(const struct run_pool *pool, enum link_op op)
{
	const struct run_env *env = shim_env();

	return link_ask(&env->runs[pool->run], op, pool - env->pools);
}

/* For one that has outlived the keeper too, or the registration that the run began with */
static bool ask_server(const struct run_pool *pool, struct pool_offer *offer)
{
	if (pool_offer_fetch(pool->name, SERVER_TIMEOUT_MS, offer))
		return false;
	if (offer->msg.file_dev == pool->file_dev && offer->msg.file_ino == pool->file_ino)
		return true;
	pool_offer_close(offer);
	return false;
}

static bool is_within(const struct request *req, uint64_t offset, uint64_t start, uint64_t length)
{
	return offset >= start && req->length <= length && offset - start <= length - req->length;
}

static enum outcome outcome_of(int err, struct request *req, const struct run_pool *pool,
			       uint64_t offset)
{
	switch (err) {
	case 0:
		req->pool = pool;
		req->pool_offset = offset;
		return SHARED;
	case ESTALE:
		return PAGES_DISCARDED;
	case EXDEV:
		return OTHER_DEVICE;
	case EACCES:
		return BEYOND_GRANT;
	case EBADF:
		return NO_KEEPER;
	default:
		req->error = err;
		return KERNEL_REFUSED;
	}
}

enum outcome pool_view(struct request *req, const struct run_pool *pool, uint64_t offset)
{
	scoped_fd fd = -1;
	int err;

	if (pool->export_fd < 0)
		return POOL_NOT_REGISTERED;
	if (!is_within(req, offset, pool->offset, pool->length))
		return LEAVES_POOL;

	offset -= pool->offset;
	/* Whatever has that number now, the kernel makes no view of the wrong pages. */
	err = method_view(req, pool->export_fd, offset);
	if (err && err != EXDEV) {
		fd = ask_keeper(pool, LINK_POOL_EXPORT);
		if (fd >= 0)
			err = method_view(req, fd, offset);
	}
	return outcome_of(err, req, pool, offset);
}

bool pool_view_newest(struct request *req, const struct run_pool *pool, uint64_t offset)
{
	struct pool_offer offer;
	int err = EXDEV;

	if (pool->export_fd < 0 || !ask_server(pool, &offer))
		return false;
	if (is_within(req, offset, offer.msg.offset, offer.msg.length))
		for (unsigned int i = 0; err && i < offer.more.nr_regs; i++)
			err = method_view(req, offer.fds[pool_export_slot(i)],
					  offset - offer.msg.offset);
	pool_offer_close(&offer);
	return !err && outcome_of(0, req, pool, offset - offer.msg.offset) == SHARED;
}

/* Nothing would show that the inherited number had come to hold another PD. */
int pool_import_pd(const struct call *call, const struct run_pool *pool, uint32_t *pd)
{
	scoped_fd fd = pool->export_fd < 0 ? -1 : ask_keeper(pool, LINK_POOL_EXPORT);
	int ret = fd < 0 ? -1 : method_import_pd(call, fd, pd);
	struct pool_offer offer;

	if (!ret || pool->export_fd < 0 || (fd >= 0 && errno != EIO) || !ask_server(pool, &offer))
		return ret;
	for (unsigned int i = 0; ret && i < offer.more.nr_regs; i++)
		ret = method_import_pd(call, offer.fds[pool_export_slot(i)], pd);
	pool_offer_close(&offer);
	return ret;
}

static bool is_pool_file(const struct run_pool *pool, int fd)
{
	struct stat st;

	return !fstat(fd, &st) && st.st_dev == pool->file_dev && st.st_ino == pool->file_ino;
}

/* Whether @address maps the pool's page for @offset in its file. The view is not kept. */
static enum outcome probe(const struct request *req, const struct run_pool *pool,
			  uint64_t address, uint64_t offset)
{
	struct request byte = {
		.call = req->call,
		.pd = req->pd,
		.address = address,
		.length = 1,
		.iova = address,
	};
	enum outcome outcome = pool_view(&byte, pool, offset);

	if (outcome == SHARED)
		method_destroy_mr(&byte.call, byte.mr.mr_handle);
	return outcome;
}

/* Probes the byte of the pool that is nearest to the request, and sets @offset to that. */
static enum outcome probe_mapping(const struct request *req, const struct run_pool *pool,
				  const struct mapping *map, uint64_t *offset)
{
	*offset = map->offset + (MAX(req->address, map->start) - map->start);
	*offset = MAX(MIN(*offset, pool->offset + pool->length - 1), pool->offset);
	if (!map->shared || *offset - map->offset >= map->end - map->start)
		return LEAVES_POOL;
	return probe(req, pool, map->start + (*offset - map->offset), *offset);
}

/*
 * Numbers prove nothing. A System V segment can have those of a memfd, and the pool's
 * file has others if it is mapped through overlayfs.
 */
static bool has_numbers_of(const struct mapping *map, const struct run_pool *pool)
{
	return map->file_dev == pool->file_dev && map->file_ino == pool->file_ino;
}

bool pool_may_be_mapped(const struct request *req, const struct run_pool *pool,
			const struct mapping *map)
{
	uint64_t offset;

	return has_numbers_of(map, pool) || probe_mapping(req, pool, map, &offset) == SHARED;
}

/* If the pool's own file still has the page that @map lacks, then none was discarded. */
bool pool_is_mimicked(const struct request *req, const struct run_pool *pool,
		      const struct mapping *map)
{
	uint64_t offset, skip;
	scoped_fd file = -1;
	struct stat st;
	bool intact;
	void *own;

	if (!has_numbers_of(map, pool) || probe_mapping(req, pool, map, &offset) != PAGES_DISCARDED)
		return false;
	file = ask_keeper(pool, LINK_POOL_FILE);
	if (fstat(file, &st))
		return false;
	/* On hugetlbfs a block is a huge page, and only whole ones can be mapped. */
	skip = offset % st.st_blksize;
	own = mmap(NULL, st.st_blksize, PROT_READ, MAP_SHARED | MAP_NORESERVE, file, offset - skip);
	if (own == MAP_FAILED)
		return false;
	intact = probe(req, pool, (uintptr_t)own + skip, offset) == SHARED;
	munmap(own, st.st_blksize);
	return intact;
}

void pool_restore_file(const struct run_pool *pool)
{
	struct pool_offer offer;
	scoped_fd fd = -1;
	int copy = -1;

	if (pool->file_fd < 0 || is_pool_file(pool, pool->file_fd))
		return;
	fd = ask_keeper(pool, LINK_POOL_FILE);
	if (fd < 0 && ask_server(pool, &offer)) {
		pool_move_fd(&fd, &offer.fds[POOL_FD_FILE]);
		pool_offer_close(&offer);
	}
	if (is_pool_file(pool, fd))
		copy = fcntl(fd, F_DUPFD, pool->file_fd);
	/* The old path must not lead to some other file. */
	run_env_name_file(shim_env(), pool, copy);
}
