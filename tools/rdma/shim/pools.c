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

#define scoped_offer __attribute__((cleanup(pool_offer_close))) struct pool_offer

static bool ask_server(const struct run_pool *pool, struct pool_offer *offer)
{
	if (pool_offer_fetch(pool->name, SERVER_TIMEOUT_MS, offer))
		return false;
	if (offer->msg.file_dev == pool->file.dev && offer->msg.file_ino == pool->file.ino)
		return true;
	pool_offer_close(offer);
	return false;
}

static int fd_of(const struct run_pool *pool, const struct run_fd *known)
{
	return shim_fd(&shim_env()->runs[pool->run], known, NULL);
}

/* The server is for a process that has closed the shelf, and cannot have it again. */
static bool find_offer(const struct run_pool *pool, struct pool_offer *offer)
{
	return !pool_offer_peek(fd_of(pool, &pool->shelf), pool->name, offer) ||
	       ask_server(pool, offer);
}

static bool is_within(const struct request *req, uint64_t offset, uint64_t start, uint64_t length)
{
	return offset >= start && req->length <= length && offset - start <= length - req->length;
}

static enum outcome view_of_offer(struct request *req, const struct run_pool *pool,
				  const struct pool_offer *offer, uint64_t offset)
{
	int err = EXDEV;

	if (!offer->more.nr_regs || offer->fds[POOL_FD_EXPORT] < 0)
		return POOL_NOT_REGISTERED;
	if (!is_within(req, offset, offer->msg.offset, offer->msg.length))
		return LEAVES_POOL;

	offset -= offer->msg.offset;
	/* A device that has gone may have been another than the caller's. */
	for (unsigned int i = 0; (err == EXDEV || err == EIO) && i < offer->more.nr_regs; i++)
		err = method_view(req, offer->fds[pool_export_slot(i)], offset);
	switch (err) {
	case 0:
		req->pool = pool;
		req->pool_offset = offset;
		req->error = 0;
		return VIEW;
	case ESTALE:
		return PAGES_DISCARDED;
	case EINVAL:
		return ODD_REQUEST;
	case EFAULT:
		return BAD_MAPPING;
	case EXDEV:
		return OTHER_DEVICE;
	case EACCES:
		return BEYOND_GRANT;
	default:
		req->error = err;
		return KERNEL_REFUSED;
	}
}

enum outcome pool_view(struct request *req, const struct run_pool *pool, uint64_t offset)
{
	scoped_offer offer;

	return find_offer(pool, &offer) ? view_of_offer(req, pool, &offer, offset) : OUT_OF_REACH;
}

bool pool_view_newest(struct request *req, const struct run_pool *pool, uint64_t offset)
{
	scoped_offer offer;

	return ask_server(pool, &offer) && view_of_offer(req, pool, &offer, offset) == VIEW;
}

static bool import_pd(const struct call *call, struct pool_offer *offer, uint32_t flags,
		      uint32_t *pd, bool *device_gone)
{
	bool done = false;

	for (unsigned int i = 0; !done && i < offer->more.nr_regs; i++) {
		done = !method_import_pd(call, offer->fds[pool_export_slot(i)], flags, pd);
		*device_gone |= !done && errno == EIO;
	}
	pool_offer_close(offer);
	return done;
}

bool pool_import_pd(const struct call *call, const struct run_pool *pool, uint32_t flags,
		    uint32_t *pd)
{
	struct pool_offer offer;
	bool device_gone = false;

	if (find_offer(pool, &offer) && import_pd(call, &offer, flags, pd, &device_gone))
		return true;
	return device_gone && ask_server(pool, &offer) &&
	       import_pd(call, &offer, flags, pd, &device_gone);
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

	if (outcome == VIEW)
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
	return map->file_dev == pool->file.dev && map->file_ino == pool->file.ino;
}

bool pool_may_be_mapped(const struct request *req, const struct run_pool *pool,
			const struct mapping *map)
{
	uint64_t offset;

	return has_numbers_of(map, pool) || probe_mapping(req, pool, map, &offset) == VIEW;
}

/* If the pool's own file still has the page that @map lacks, then none was discarded. */
bool pool_is_mimicked(const struct request *req, const struct run_pool *pool,
		      const struct mapping *map)
{
	uint64_t offset, skip;
	struct stat st;
	bool intact;
	void *own;
	int file;

	if (!has_numbers_of(map, pool) || probe_mapping(req, pool, map, &offset) != PAGES_DISCARDED)
		return false;
	file = fd_of(pool, &pool->file);
	if (fstat(file, &st))
		return false;
	/* On hugetlbfs a block is a huge page, and only whole ones can be mapped. */
	skip = offset % st.st_blksize;
	own = mmap(NULL, st.st_blksize, PROT_READ, MAP_SHARED | MAP_NORESERVE, file, offset - skip);
	if (own == MAP_FAILED)
		return false;
	intact = probe(req, pool, (uintptr_t)own + skip, offset) == VIEW;
	munmap(own, st.st_blksize);
	return intact;
}

void pool_restore_fds(const struct run_pool *pool)
{
	struct pool_offer offer;
	int file;

	fd_of(pool, &pool->shelf);
	if (pool->file.fd < 0 || run_fd_is(&pool->file, pool->file.fd))
		return;
	file = fd_of(pool, &pool->file);
	if (file < 0 && ask_server(pool, &offer)) {
		file = shim_keep_fd(&pool->file, offer.fds[POOL_FD_FILE]);
		pool_offer_close(&offer);
	}
	/* The old path must not lead to some other file. */
	run_env_name_file(shim_env(), pool, file);
}
