// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What clients are offered. */
#include <string.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "publish.h"

static int restrict_offer(struct rdma_share_server *server)
{
	const struct rdma_share_serve_attr *attr = &server->config.attr;
	struct pool_offer *offer = &server->restricted;
	const struct pool_offer *full = &server->full;
	struct pool_msg *msg = &offer->msg;

	pool_close(&offer->fds[POOL_FD_FILE]);
	*msg = full->msg;
	offer->more = full->more;
	offer->missing = full->missing;
	msg->flags |= POOL_MSG_GRANTED;
	msg->lkey = 0;
	msg->rkey = 0;
	for (unsigned int i = 0; i < offer->more.nr_regs; i++) {
		offer->more.regs[i].lkey = 0;
		offer->more.regs[i].rkey = 0;
	}
	if (attr->comp_mask & RDMA_SHARE_SERVE_ATTR_SLICE) {
		msg->offset = attr->slice_offset;
		msg->length = attr->slice_length;
		offer->more.max_length = msg->length;
	}
	if (attr->flags & RDMA_SHARE_SERVE_READ_ONLY)
		msg->access &= POOL_ACCESS_READ | IBV_ACCESS_RELAXED_ORDERING;
	if (attr->flags & RDMA_SHARE_SERVE_REMOTE_READ)
		msg->access &= ~POOL_ACCESS_PEERS_WRITE;
	offer->fds[POOL_FD_BELL] = server->bell.fd;

	/* No fd is limited to part of a file, or to the size that it has now. */
	if ((attr->comp_mask & RDMA_SHARE_SERVE_ATTR_SLICE) ||
	    (attr->flags & RDMA_SHARE_SERVE_NO_MAPPING))
		return 0;
	offer->fds[POOL_FD_FILE] = pool_reopen(full->fds[POOL_FD_FILE], pool_open_mode(msg));
	/* Another user's pool cannot be reopened, and is offered with no mapping. */
	if (offer->fds[POOL_FD_FILE] < 0 && errno != EACCES)
		return pool_fail(errno, "cannot reopen the pool's file: %m");
	/* A file with a name is found by that, and its users may lock it themselves. */
	if (!server->source->named)
		pool_mark_mapped(offer->fds[POOL_FD_FILE]);
	return 0;
}

static void update_info(struct rdma_share_server *server)
{
	struct rdma_share_server_info *info = &server->info;
	const struct pool_offer *offer = &server->full;
	char *end = server->devices;

	*end = '\0';
	info->flags = server->registrar ? server->registrar->flags : 0;
	for (unsigned int i = 0; i < offer->more.nr_regs; i++) {
		end += sprintf(end, "%s%s", i ? "," : "", offer->more.regs[i].device);
		if (offer->fds[pool_export_slot(i)] < 0)
			info->flags |= RDMA_SHARE_POOL_PRIVATE;
	}
	info->generation++;
	info->length = offer->msg.length;
	info->devices = server->devices;
	info->same_keys = (info->flags & RDMA_SHARE_POOL_RECLAIMED) && offer->more.nr_regs &&
			  !server->registrar->source.registrations;
}

int pool_publish(struct rdma_share_server *server)
{
	bool restricted = pool_is_restricted(&server->config.attr);
	struct pool_registrar *registrar = server->registrar;
	struct pool_offer *full = &server->full;
	int ret = 0, hops = 0;

	/* Whatever fails, the offer must not go on naming fds that have been closed. */
	if (registrar && !server->displaced)
		ret = pool_registrar_record(registrar);
	else
		pool_source_describe(server->source);
	if (pool_bell_renew(&server->bell))
		ret = pool_fail(errno, "cannot make a pipe: %m");

	*full = server->source->offer;
	while (full->via[hops])
		hops++;
	full->via[hops] = server->hop;
	full->fds[POOL_FD_BELL] = server->bell.fd;
	if (registrar)
		full->fds[POOL_FD_MARK] = registrar->ledger.marks[POOL_MARK_OWN];
	if (restricted && restrict_offer(server))
		ret = -1;

	server->clients.mrs = server->source->mrs;
	server->clients.marks = registrar && !restricted ? registrar->ledger.marks : NULL;
	pool_clients_offer(&server->clients, restricted ? &server->restricted : full);
	update_info(server);
	server->source->changed = false;
	return ret;
}
