// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The named pools that the run has joined. */
#include <sys/stat.h>

#include "../pool/fd.h"
#include "../pool/offer.h"
#include "shim.h"

/* For a process that has closed the inherited fd. It may have outlived the keeper too. */
static int fetch(const struct run_pool *pool, enum pool_fd which)
{
	const struct handover *h = shim_handover();
	int fd = link_ask(&h->runs[pool->run],
			  which == POOL_FD_FILE ? LINK_POOL_FILE : LINK_POOL_EXPORT,
			  pool - h->pools);
	struct pool_offer offer;

	if (fd >= 0 || pool_offer_fetch(pool->name, 0, &offer))
		return fd;
	fd = offer.fds[which];
	offer.fds[which] = -1;
	pool_offer_close(&offer);
	return fd;
}

bool pool_is_mapped(const struct run_pool *pool, int maps, const struct mapping *map)
{
	return map->file_dev == pool->file_dev && map->file_ino == pool->file_ino &&
	       !mapping_is_system_v(maps, map);
}

enum outcome pool_view(struct request *req, const struct run_pool *pool, uint64_t offset)
{
	scoped_fd fd = -1;
	int err;

	if (pool->export_fd < 0)
		return POOL_NOT_REGISTERED;
	if (offset < pool->offset || req->length > pool->length ||
	    offset - pool->offset > pool->length - req->length)
		return LEAVES_POOL;

	offset -= pool->offset;
	/* Whatever has that number now, the kernel makes no view of the wrong pages. */
	err = method_view(req, pool->export_fd, offset);
	if (err) {
		fd = fetch(pool, POOL_FD_EXPORT);
		if (fd >= 0)
			err = method_view(req, fd, offset);
	}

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

/* Nothing would show that the inherited number had come to hold another PD. */
int pool_import_pd(const struct call *call, const struct run_pool *pool, uint32_t *pd)
{
	scoped_fd fd = pool->export_fd < 0 ? -1 : fetch(pool, POOL_FD_EXPORT);

	return fd < 0 ? -1 : method_import_pd(call, fd, pd);
}

static bool is_pool_file(const struct run_pool *pool, int fd)
{
	struct stat st;

	return !fstat(fd, &st) && st.st_dev == pool->file_dev && st.st_ino == pool->file_ino;
}

void pool_restore_file(const struct run_pool *pool)
{
	scoped_fd fd = -1;
	int copy = -1;

	if (pool->file_fd < 0 || is_pool_file(pool, pool->file_fd))
		return;
	fd = fetch(pool, POOL_FD_FILE);
	if (is_pool_file(pool, fd))
		copy = fcntl(fd, F_DUPFD, pool->file_fd);
	/* The old path must not lead to some other file. */
	handover_name_file(shim_handover(), pool, copy);
}
