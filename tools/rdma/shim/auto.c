// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * --auto. The first process to ask for some shared memory registers it in a
 * shareable PD and gives the export fd to the keeper. It then has only a view,
 * as all later ones do.
 */
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/sysinfo.h>

#include "../pool/fd.h"
#include "shim.h"

/*
 * Other processes may cut a mapping into other chunks, so the first registers all
 * of it. But a huge or sparse mapping must not make a small request costly: these
 * bound the bytes pinned and allocated, as multiples of the bytes asked for.
 */
#define MAX_PINNED	1024
#define MAX_ALLOCATED	64

#define LARGEST_PAGE	(UINT64_C(1) << 30)

static atomic_bool widened;

void auto_explain_memlock(void)
{
	if (widened && shim_first(NOTICE_WIDENED))
		shim_say("a registration failed, and --auto has pinned whole mappings of which it was asked for parts; raise 'ulimit -l'");
}

/* The program may want to export this MR, which a view cannot be. */
static bool in_own_pd(const struct request *req)
{
	scoped_fd fd = handles_is_own_pd(req->call.fd, req->pd) ?
		       method_export_pd(&req->call, req->pd) : -1;

	return fd >= 0;
}

static bool lacks_at_most(const struct mapping *map, uint64_t bytes)
{
	const size_t page = getpagesize();
	unsigned char resident[4096];
	uint64_t missing = 0;

	for (uint64_t at = map->start; at < map->end && missing <= bytes;) {
		size_t pages = MIN(sizeof(resident), (map->end - at) / page);

		if (mincore((void *)(uintptr_t)at, pages * page, resident))
			return false;
		for (size_t i = 0; i < pages; i++)
			missing += resident[i] & 1 ? 0 : page;
		at += pages * page;
	}
	return missing <= bytes;
}

static bool affordable(const struct mapping *map, uint64_t asked)
{
	uint64_t budget = MAX_ALLOCATED * asked;
	struct sysinfo sys;

	if (!map->huge && !sysinfo(&sys))
		budget = MIN(budget, (uint64_t)sys.freeram * sys.mem_unit / 4);
	budget += asked;
	/* To one who may not write a file, mincore() says that all of it is resident. */
	return map->end - map->start <= budget || (map->writable && lacks_at_most(map, budget));
}

/*
 * With --one-pd, any peer of the run can use this MR's key, which has more bytes
 * and rights than the program asked for. An address that nobody knows guards it.
 * That keeps the offset in a huge page, or an adapter could not use one.
 */
static int export_piece(const struct request *req, uint32_t pd, const struct piece *piece,
			uint64_t address)
{
	struct ib_uverbs_reg_mr cmd = {
		.start = address,
		.length = piece->length,
		.pd_handle = pd,
		.access_flags = piece->access | (req->access & IB_UVERBS_ACCESS_RELAXED_ORDERING),
	};
	uint64_t secret;

	if (getrandom(&secret, sizeof(secret), 0) < 0)
		return -1;
	cmd.hca_va = (secret >> 1) / LARGEST_PAGE * LARGEST_PAGE + piece->offset % LARGEST_PAGE;
	return method_export_memory(&req->call, &cmd);
}

/* Export as much of @piece as can be pinned, down to @least, and leave that in it. */
static int export_most(const struct request *req, uint32_t pd, struct piece *piece,
		       const struct piece *least)
{
	uint64_t first_page = req->address - req->address % getpagesize();
	uint64_t rights = piece->access;
	int fd;

	for (;;) {
		fd = export_piece(req, pd, piece, first_page - (least->offset - piece->offset));
		if (fd >= 0)
			return fd;
		/* A file on a disk can be pinned only for reading. */
		if (errno == EFAULT && piece->access != least->access) {
			piece->access = least->access;
		} else if (piece->length != least->length) {
			*piece = *least;
			piece->access = rights;
		} else {
			return -1;
		}
	}
}

static enum outcome refused(struct request *req, int err)
{
	req->error = err;
	return KERNEL_REFUSED;
}

/* Returns an export fd for @piece, which it may reduce, or -1. */
static int register_first(const struct request *req, struct piece *piece,
			  const struct piece *least)
{
	const struct call *call = &req->call;
	uint32_t pd;
	int fd;

	if ((!shim_run(RUN_ONE_PD) || one_pd_import(call, &pd) != SHARED) &&
	    method_alloc_pd(call, &pd))
		return -1;
	fd = export_most(req, pd, piece, least);
	/* Memory with no view left may still be using up the memlock allowance. */
	if (fd < 0 && errno == ENOMEM) {
		link_ask(shim_run(RUN_AUTO), LINK_RELEASE, 0);
		fd = export_most(req, pd, piece, least);
	}
	method_destroy_pd(call, pd);
	return fd;
}

static void describe(struct piece *piece, const struct mapping *map)
{
	piece->file_dev = map->file_dev;
	piece->file_ino = map->file_ino;
	piece->offset = map->offset;
	piece->length = map->end - map->start;
}

/*
 * Deregistering must give memory back at once, as it does without us. A small part
 * of a mapping is the exception: a program that registers one for each message
 * would pin the whole every time.
 */
static enum outcome shared(struct request *req, const struct link_msg *msg,
			   const struct mapping *map)
{
	if (map->huge || req->length >= msg->piece.length / 2)
		req->release = msg->id;
	return SHARED;
}

enum outcome auto_view(struct request *req, int maps, const struct mapping *map)
{
	uint64_t offset = map->offset + (req->address - map->start), page = getpagesize();
	struct piece least = { .device = method_device(&req->call) }, most;
	const struct run *run = shim_run(RUN_AUTO);
	struct link_msg msg = {};
	struct mapping wide = *map;
	scoped_link sock = -1;
	scoped_fd fd = -1;
	int err, none;

	if (in_own_pd(req))
		return OWN_SHAREABLE_PD;

	describe(&least, map);
	least.offset = offset / page * page;
	least.length = roundup(offset + req->length, page) - least.offset;
	least.access = req->access & ACCESS_RIGHTS;
	most = least;
	if (mapping_widen(maps, &wide, MAX_PINNED * least.length))
		describe(&most, &wide);

	sock = link_connect(run);
	for (;;) {
		msg = (struct link_msg){ .op = LINK_FIND, .id = msg.id, .piece = least,
					 .claim = most };
		if (sock < 0 || link_call(run, sock, &msg, -1, &fd)) {
			req->error = errno;
			return NO_KEEPER;
		}
		if (fd < 0)
			break;
		err = method_view(req, fd, offset - msg.piece.offset);
		if (!err)
			return shared(req, &msg, map);
		/* These mean only that it is not the fd that we are looking for. */
		if (err != ESTALE && err != EXDEV && err != EIO)
			return refused(req, err);
		pool_close(&fd);
	}

	if (most.length != least.length && !affordable(&wide, least.length))
		most = least;
	most.access = map->writable ? ACCESS_RIGHTS : IB_UVERBS_ACCESS_REMOTE_READ;
	fd = register_first(req, &most, &least);
	if (fd < 0) {
		req->error = errno;
		return CANNOT_PIN;
	}
	if (most.length != least.length)
		widened = true;
	err = method_view(req, fd, offset - most.offset);
	if (err)
		return refused(req, err);

	/* If this fails, the view is still good, and the next process registers again. */
	msg = (struct link_msg){ .op = LINK_PUBLISH, .piece = most };
	return link_call(run, sock, &msg, fd, &none) ? SHARED : shared(req, &msg, map);
}
