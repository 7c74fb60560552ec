// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A server at work. Nothing that goes wrong here ends it: it may be all that keeps the pool. */
#include <string.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "control.h"
#include "damage.h"
#include "devices.h"
#include "dispatch.h"
#include "events.h"
#include "publish.h"

/* Someone who removes the files in order to start another server gets this long. */
#define GRACE_TICKS	10

int pool_open_doors(struct rdma_share_server *server)
{
	struct pool_claim *claim = &server->claim;

	server->paused = false;
	if (pool_watch(server->epoll_fd, claim->sock.fd, POOL_EVENT_LISTENER) ||
	    pool_watch(server->epoll_fd, claim->control.fd, POOL_EVENT_CONTROL))
		return pool_fail(errno, "cannot watch the pool's sockets: %m");
	return pool_claim_publish(claim);
}

static void close_doors(struct rdma_share_server *server)
{
	pool_unwatch(server->epoll_fd, server->claim.sock.fd);
	pool_unwatch(server->epoll_fd, server->claim.control.fd);
	server->paused = false;
	pool_claim_drop(&server->claim);
}

static void keep_name(struct rdma_share_server *server)
{
	enum pool_claim_state state = pool_claim_check(&server->claim);
	struct pool_registrar *registrar = server->registrar;

	if (state == POOL_CLAIM_LOST) {
		pool_notice(&server->config,
			    "another server has taken the name '%s'; this one now only holds its pool, and can be stopped",
			    server->name);
		close_doors(server);
		server->displaced = true;
		server->source->changed = true;
		return;
	}
	if (state == POOL_CLAIM_HELD && !(registrar && pool_ledger_removed(&registrar->ledger))) {
		server->ticks_missing = 0;
		return;
	}
	if (++server->ticks_missing % GRACE_TICKS)
		return;

	close_doors(server);
	if (pool_claim_take(&server->claim, server->dir, server->name, &server->config.attr) ||
	    (registrar && pool_registrar_restore(registrar, &server->claim)) ||
	    pool_open_doors(server)) {
		if (server->ticks_missing == GRACE_TICKS)
			pool_notice(&server->config, "its files were removed, and for now: %s",
				    pool_error());
		close_doors(server);
		strcpy(server->claim.dir, server->dir);
	} else {
		server->clients.tag = pool_claim_tag(&server->claim);
		pool_notice(&server->config, "its files in %s were removed, and have been made again",
			    server->dir);
	}
}

static void accept_clients(struct rdma_share_server *server)
{
	if (!pool_clients_accept(&server->clients, server->claim.sock.fd)) {
		server->accept_error = 0;
		return;
	}
	if (errno != server->accept_error)
		pool_notice(&server->config, "cannot accept a client: %m; trying again each second");
	server->accept_error = errno;
	pool_unwatch(server->epoll_fd, server->claim.sock.fd);
	server->paused = true;
}

static void settle(struct rdma_share_server *server, bool tick)
{
	bool failed;

	if (!server->source->changed && !(tick && server->behind))
		return;
	failed = pool_publish(server);
	if (failed && !server->behind)
		pool_notice(&server->config, "warning: %s; trying again each second", pool_error());
	server->behind = failed;
}

/* Clients that have connected must get neither lost pages nor a device that has gone. */
static void look_around(struct rdma_share_server *server, bool parent, bool tick, bool exact)
{
	struct pool_source *source = server->source;

	if (server->relay)
		pool_relay_check(server->relay, parent, tick);
	pool_source_check(source);
	if (!server->displaced && pool_finds_damage(source, exact))
		pool_source_damaged(source, server->relay ? server->relay->name : server->name);
	/* Registering would fill the holes with zeros, and hide them. */
	if (server->registrar && !server->displaced &&
	    !(source->offer.msg.flags & POOL_MSG_DAMAGED))
		pool_devices_rescan(source, tick);
	settle(server, tick);
	pool_clients_greet(&server->clients, source->unchecked);
}

static int obey(void *arg, const struct pool_request *request)
{
	struct rdma_share_server *server = arg;

	switch (request->op) {
	case POOL_OP_RESIZE:
		return rdma_share_server_resize(server, request->size);
	case POOL_OP_REKEY:
		return rdma_share_server_rekey(server);
	default:
		return pool_fail(EOPNOTSUPP, "the server of '%s' is too old for that; restart it",
				 server->name);
	}
}

int rdma_share_server_dispatch(struct rdma_share_server *server)
{
	struct epoll_event events[POOL_NR_EVENTS];
	int count = epoll_wait(server->epoll_fd, events, POOL_NR_EVENTS, 0);
	bool ready[POOL_NR_EVENTS] = {}, tick;
	uint64_t ticks;

	for (int i = 0; i < count; i++)
		ready[events[i].data.u64] = true;
	tick = ready[POOL_EVENT_TICK] && read(server->timer_fd, &ticks, sizeof(ticks)) > 0;
	if (tick)
		pool_clients_sweep(&server->clients, 0);
	if (tick && !server->displaced)
		keep_name(server);
	if (tick && server->paused)
		server->paused = pool_watch(server->epoll_fd, server->claim.sock.fd,
					    POOL_EVENT_LISTENER);
	if (ready[POOL_EVENT_LISTENER] && server->claim.published)
		accept_clients(server);
	look_around(server, ready[POOL_EVENT_PARENT], tick, server->clients.nr_waiting);
	if (ready[POOL_EVENT_CONTROL] && server->claim.published)
		pool_control(server->claim.control.fd, obey, server);
	return 0;
}

static int begin_change(struct rdma_share_server *server)
{
	if (server->relay)
		return pool_fail(EOPNOTSUPP, "'%s' only offers pool '%s' again; name that one",
				 server->name, server->relay->name);
	if (server->displaced)
		return pool_fail(EADDRINUSE, "another server has taken the name '%s'",
				 server->name);
	look_around(server, false, false, true);
	return 0;
}

/* Allocating can take minutes, during which clients get the pool as it was. */
static int answer_meanwhile(void *arg, uint64_t done, uint64_t total)
{
	struct rdma_share_server *server = arg;

	(void)done;
	(void)total;
	pool_clients_accept(&server->clients, server->claim.sock.fd);
	if (server->clients.nr_waiting && pool_finds_damage(server->source, true))
		return -1;
	pool_clients_greet(&server->clients, server->source->unchecked);
	return 0;
}

int rdma_share_server_resize(struct rdma_share_server *server, uint64_t size)
{
	if (begin_change(server))
		return -1;
	if (pool_registrar_resize(server->registrar, size, answer_meanwhile, server)) {
		if (errno != ECANCELED)
			return -1;
		look_around(server, false, false, true);
		return pool_offer_usable(&server->full, server->name) ?: -1;
	}
	if (server->source->changed)
		pool_notice(&server->config, "the pool has grown to %ju bytes",
			    (uintmax_t)server->source->offer.msg.length);
	settle(server, false);
	return 0;
}

int rdma_share_server_rekey(struct rdma_share_server *server)
{
	int ret = begin_change(server) ?: pool_registrar_rekey(server->registrar), err = errno;

	if (!ret)
		pool_notice(&server->config, "the pool has new keys");
	/* Even a failure may have changed the file. */
	settle(server, false);
	errno = err;
	return ret;
}
