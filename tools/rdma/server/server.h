/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A server makes one offer of one pool under one name. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "../pool/pool.h"
#include "bell.h"
#include "clients.h"
#include "registrar.h"
#include "relay.h"

/**
 * struct rdma_share_server - A server
 * @config: Its attributes. What they point to, but the file, is valid only while it starts.
 * @name: Its name
 * @dir: Where that is
 * @hop: What stands for those in an offer's via
 * @claim: Its right to them
 * @clients: Its connections
 * @bell: Rung at each change to the offer
 * @registrar: Where the pool comes from, unless that is @relay
 * @relay: See @registrar
 * @source: In one of those
 * @full: The source's offer, with the bell. It owns no fd.
 * @restricted: What clients get instead, if the offer is restricted. It owns its file.
 * @hold: The program's own, or NULL
 * @info: For the program
 * @devices: What @info points to
 * @state: For the program too
 * @epoll_fd: Has all that the server waits for
 * @timer_fd: Ticks once a second
 * @accept_error: Why the last accept() failed, or 0
 * @paused: The listener is out of the set until the next tick
 * @ticks_missing: For how long its files have been gone
 * @behind: The last change could not be published in full
 * @displaced: Another server has the name
 */
struct rdma_share_server {
	struct pool_config config;
	char name[POOL_NAME_MAX + 1];
	char dir[PATH_MAX];
	uint32_t hop;
	struct pool_claim claim;
	struct pool_clients clients;
	struct pool_bell bell;
	struct pool_registrar *registrar;
	struct pool_relay *relay;
	struct pool_source *source;
	struct pool_offer full;
	struct pool_offer restricted;
	struct pool *hold;
	struct rdma_share_server_info info;
	char devices[POOL_MAX_DEVICES * POOL_DEVICE_MAX];
	int state[POOL_NR_FDS];
	int epoll_fd;
	int timer_fd;
	int accept_error;
	bool paused;
	unsigned int ticks_missing;
	bool behind;
	bool displaced;
};

#endif /* SERVER_SERVER_H */
