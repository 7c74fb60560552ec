// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Starting and stopping a server. */
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "dispatch.h"
#include "events.h"
#include "origin.h"
#include "publish.h"

static int open_events(struct rdma_share_server *server)
{
	const struct itimerspec each_second = { .it_interval.tv_sec = 1, .it_value.tv_sec = 1 };

	server->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	server->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (server->epoll_fd < 0 || server->timer_fd < 0 ||
	    timerfd_settime(server->timer_fd, 0, &each_second, NULL) ||
	    pool_watch(server->epoll_fd, server->timer_fd, POOL_EVENT_TICK))
		return pool_fail(errno, "cannot watch the pool's devices: %m");
	return 0;
}

static int open_source(struct rdma_share_server *server)
{
	if (pool_is_relayed(&server->config.attr)) {
		server->relay = calloc(1, sizeof(*server->relay));
		if (pool_no_memory(server->relay))
			return -1;
		server->source = &server->relay->source;
		return pool_relay_open(server->relay, &server->config, server->epoll_fd,
				       server->hop);
	}
	server->registrar = calloc(1, sizeof(*server->registrar));
	if (pool_no_memory(server->registrar))
		return -1;
	server->source = &server->registrar->source;
	return pool_registrar_open(server->registrar, &server->config, &server->claim);
}

static int take_hold(struct rdma_share_server *server)
{
	const struct rdma_share_serve_attr *attr = &server->config.attr;
	const struct rdma_share_join_attr join = {
		.flags = RDMA_SHARE_JOIN_FALLBACK,
		.context = attr->context,
	};

	if (attr->pool || (attr->flags & RDMA_SHARE_SERVE_NO_HOLD))
		return 0;
	server->hold = pool_hold(server->dir, server->name, &server->full, &join);
	if (!server->hold)
		return -1;
	server->hold->pub.flags |= server->info.flags & ~RDMA_SHARE_POOL_PRIVATE;
	return 0;
}

/* Neither a slice nor revoking it means much to one who can open the file. */
static void warn_of_open_file(const struct rdma_share_server *server)
{
	const struct rdma_share_serve_attr *attr = &server->config.attr;
	struct stat st;

	if (!(attr->comp_mask & RDMA_SHARE_SERVE_ATTR_SLICE) ||
	    fstat(server->full.fds[POOL_FD_FILE], &st) || !st.st_nlink)
		return;
	if (st.st_mode & 0044)
		pool_notice(&server->config,
			    "warning: the pool's file has mode %03o, so a client may be able to read beyond its slice; chmod it to 600",
			    st.st_mode & 0777);
	else if ((attr->comp_mask & RDMA_SHARE_SERVE_ATTR_OWNER) && attr->owner == st.st_uid)
		pool_notice(&server->config,
			    "warning: the slice's user owns the pool's file, and can read all of it");
}

static int start(struct rdma_share_server *server, const struct rdma_share_serve_attr *attr)
{
	if (pool_config_read(&server->config, attr) ||
	    pool_claim_take(&server->claim, NULL, server->name, &server->config.attr))
		return -1;
	strcpy(server->dir, server->claim.dir);
	server->clients.tag = pool_claim_tag(&server->claim);
	server->hop = server->clients.tag >> 32;
	server->clients.uid = geteuid();
	if (open_events(server) || open_source(server) || pool_publish(server) ||
	    take_hold(server) || pool_open_doors(server))
		return -1;
	if (server->registrar)
		pool_registrar_commit(server->registrar);
	warn_of_open_file(server);
	return 0;
}

static void close_source(struct rdma_share_server *server)
{
	pool_clients_close(&server->clients);
	pool_bell_ring(&server->bell);
	pool_close(&server->restricted.fds[POOL_FD_FILE]);
	if (server->registrar)
		pool_registrar_close(server->registrar);
	if (server->relay)
		pool_relay_close(server->relay);
	free(server->registrar);
	free(server->relay);
	pool_close(&server->timer_fd);
	pool_close(&server->epoll_fd);
}

struct rdma_share_server *rdma_share_serve(const char *name,
					   const struct rdma_share_serve_attr *attr)
{
	struct rdma_share_server *server;
	int err;

	if (pool_name_check(name))
		return NULL;
	server = malloc(sizeof(*server));
	if (pool_no_memory(server))
		return NULL;
	*server = (struct rdma_share_server){
		.claim = { .dir_fd = -1, .lock.fd = -1, .sock.fd = -1, .control.fd = -1 },
		.bell.fd = -1,
		.epoll_fd = -1,
		.timer_fd = -1,
	};
	strcpy(server->name, name);
	memset(server->restricted.fds, -1, sizeof(server->restricted.fds));
	if (!start(server, attr))
		return server;

	err = errno;
	if (server->hold)
		rdma_share_leave(&server->hold->pub);
	close_source(server);
	pool_claim_drop(&server->claim);
	free(server);
	errno = err;
	return NULL;
}

struct rdma_share_pool *rdma_share_server_pool(struct rdma_share_server *server)
{
	return server->hold ? &server->hold->pub : server->config.attr.pool;
}

const struct rdma_share_server_info *rdma_share_server_info(struct rdma_share_server *server)
{
	return &server->info;
}

int rdma_share_server_fd(struct rdma_share_server *server)
{
	return server->epoll_fd;
}

/* A store that has room for only the first three still keeps a pool on one device. */
int rdma_share_server_state(struct rdma_share_server *server, const int **fds)
{
	const struct pool_offer *offer = &server->full;
	int count = 0;

	*fds = server->state;
	if (!server->registrar)
		return 0;
	server->state[count++] = offer->fds[POOL_FD_FILE];
	server->state[count++] = offer->fds[POOL_FD_LABEL];
	for_each_adapter(server->source)
		if (adapter->keys.fd >= 0)
			server->state[count++] = adapter->keys.fd;
	if (offer->fds[POOL_FD_MARK] >= 0)
		server->state[count++] = offer->fds[POOL_FD_MARK];
	return count;
}

int rdma_share_server_close(struct rdma_share_server *server)
{
	/* The name goes first, as unpinning takes time. */
	pool_claim_drop(&server->claim);
	if (server->hold && rdma_share_leave(&server->hold->pub))
		return -1;
	close_source(server);
	free(server);
	return 0;
}
