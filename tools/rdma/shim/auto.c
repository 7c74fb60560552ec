// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * --auto. The first process to ask for some shared memory registers it in a
 * shareable PD and gives the export fd to the keeper. It then has only a view,
 * as do all who later ask for the same bytes with the same rights.
 *
 * A view keeps all of its parent. So only an exact match will do: a larger one
 * would keep pages and rights after those who asked for them had let go.
 */
#include <sys/random.h>

#include "../pool/fd.h"
#include "shim.h"

#define LARGEST_PAGE	(UINT64_C(1) << 30)

/* The program may want to export this MR, which a view cannot be. */
static bool in_own_pd(const struct request *req)
{
	scoped_fd fd = handles_is_own_pd(req->call.fd, req->pd) ?
		       method_export_pd(&req->call, req->pd) : -1;

	return fd >= 0;
}

/*
 * With --one-pd, any peer of the run can use this MR's key, which the program has
 * given to nobody. An address that nobody knows guards it. That keeps the offset
 * in a huge page, or an adapter could not use one.
 */
static int export_piece(const struct request *req, uint32_t pd, const struct piece *piece)
{
	struct ib_uverbs_reg_mr cmd = {
		.start = req->address,
		.length = req->length,
		.pd_handle = pd,
		.access_flags = req->access & (ACCESS_RIGHTS | IB_UVERBS_ACCESS_RELAXED_ORDERING),
	};
	uint64_t secret;

	if (getrandom(&secret, sizeof(secret), 0) < 0)
		return -1;
	cmd.hca_va = (secret >> 1) / LARGEST_PAGE * LARGEST_PAGE + piece->offset % LARGEST_PAGE;
	return method_export_memory(&req->call, &cmd);
}

static enum outcome refused(struct request *req, int err)
{
	req->error = err;
	return KERNEL_REFUSED;
}

/* Returns an export fd, or -1. */
static int register_first(const struct request *req, const struct piece *piece)
{
	const struct call *call = &req->call;
	uint32_t pd;
	int fd;

	if ((!shim_run(RUN_ONE_PD) || one_pd_import(call, &pd) != SHARED) &&
	    method_alloc_pd(call, &pd))
		return -1;
	fd = export_piece(req, pd, piece);
	/* What a process had when it died may still be using up the memlock allowance. */
	if (fd < 0 && errno == ENOMEM) {
		link_ask(shim_run(RUN_AUTO), LINK_RELEASE, 0);
		fd = export_piece(req, pd, piece);
	}
	method_destroy_pd(call, pd);
	return fd;
}

enum outcome auto_view(struct request *req, const struct mapping *map)
{
	const struct piece piece = {
		.device = method_device(&req->call),
		.file_dev = map->file_dev,
		.file_ino = map->file_ino,
		.offset = map->offset + (req->address - map->start),
		.length = req->length,
		.access = req->access & ACCESS_RIGHTS,
	};
	struct link_msg msg = { .op = LINK_FIND, .piece = piece };
	const struct run *run = shim_run(RUN_AUTO);
	scoped_link sock = -1;
	scoped_fd fd = -1;
	int err, none;

	if (in_own_pd(req))
		return OWN_SHAREABLE_PD;

	for (sock = link_connect(run);; pool_close(&fd)) {
		if (sock < 0 || link_call(run, sock, &msg, -1, &fd)) {
			req->error = errno;
			return NO_KEEPER;
		}
		if (fd < 0)
			break;
		err = method_view(req, fd, 0);
		if (!err) {
			req->release = msg.id;
			return SHARED;
		}
		/* These mean only that it is not the fd that we are looking for. */
		if (err != ESTALE && err != EXDEV && err != EIO)
			return refused(req, err);
	}

	fd = register_first(req, &piece);
	if (fd < 0) {
		req->error = errno;
		return CANNOT_PIN;
	}
	err = method_view(req, fd, 0);
	if (err)
		return refused(req, err);

	/* If this fails, the view is still good, and the next process registers again. */
	msg = (struct link_msg){ .op = LINK_PUBLISH, .piece = piece };
	if (!link_call(run, sock, &msg, fd, &none))
		req->release = msg.id;
	return SHARED;
}
