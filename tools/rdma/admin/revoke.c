// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Cut off the clients of a restricted offer. A client can hide from /proc, and the
 * server may have gone, so the offer's tag is tried on every MR of every device.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <rdma-share/verbs.h>

#include "../pool/device.h"
#include "../pool/error.h"
#include "../pool/tag.h"
#include "census.h"

/**
 * struct revocation - What to revoke, and what came of it
 * @name: Of the offer
 * @entries: What is listed by that name. Anyone can add to it, so it only
 *	suggests more MRs to try, and explains a failure.
 * @tags: Of such an offer in each directory, with the user
 * @nr_tags: How many
 * @mask: The bits of those that count
 * @context: On the device that is being searched
 * @clients: Revoked there so far
 * @mapped: Those of them that got a mapping
 * @error: That of the last error, if something may have left a client
 */
struct revocation {
	const char *name;
	struct rdma_share_entry *entries;
	uint64_t tags[2];
	unsigned int nr_tags;
	uint64_t mask;
	struct ibv_context *context;
	unsigned int clients;
	unsigned int mapped;
	int error;
};

static void revoke_on_mr(uint32_t mrn, void *arg)
{
	struct revocation *r = arg;

	for (unsigned int i = 0; i < 2 * r->nr_tags; i++) {
		uint64_t mapped = i % 2 ? POOL_TAG_MAPPED : 0;
		int count = rdma_share_revoke_id(r->context, mrn, r->tags[i / 2] | mapped,
						 r->mask | POOL_TAG_MAPPED);

		if (count < 0 && (errno == EPERM || errno == ENOENT))
			return;
		if (count >= 0) {
			r->clients += count;
			r->mapped += mapped ? count : 0;
		} else {
			r->error = errno;
			pool_fail(errno, "cannot revoke a client of '%s': %s; try again", r->name,
				  rdma_share_strerror(errno));
		}
	}
}

static void revoke_on_context(struct revocation *r, const char *device)
{
	const struct rdma_share_registration *reg;
	uint64_t caps = 0;

	if (rdma_share_query(r->context, &caps) || !(caps & RDMA_SHARE_CAP_VIEW))
		return;
	if (!(caps & RDMA_SHARE_CAP_REVOKE)) {
		r->error = EPROTONOSUPPORT;
		pool_fail(r->error,
			  "this kernel cannot revoke on %s; boot one with the current rdma-share patches",
			  device);
		return;
	}
	/* Netlink hides the MRs that were made in another PID namespace. */
	for (const struct rdma_share_entry *entry = r->entries; entry; entry = entry->next)
		for (reg = entry->registrations; reg; reg = reg->next)
			if (!strcmp(reg->device, device))
				revoke_on_mr(reg->mrn, r);
	if (netlink_each_mr(device, revoke_on_mr, r)) {
		r->error = errno;
		pool_fail(errno, "cannot list all the MRs of %s, so a client may be left: %m; try again",
			  device);
	}
}

static void revoke_on_device(struct revocation *r, struct ibv_device *device)
{
	char name[POOL_DEVICE_MAX];

	r->clients = 0;
	r->mapped = 0;
	r->context = pool_device_open(device);
	if (!r->context) {
		r->error = errno;
		pool_fail(errno, "a client may be left: %s", pool_error());
		return;
	}
	revoke_on_context(r, pool_device_name(device, name));
	ibv_close_device(r->context);
}

/* Having revoked nobody is success only if there was nobody left. */
static int explain_nobody(const struct revocation *r)
{
	const struct rdma_share_entry *offer = r->entries;

	if (!offer)
		return pool_fail(ENOENT,
				 "no offer is named '%s', and none of that name has clients left that you may revoke; see 'rdma-share list'",
				 r->name);
	if (offer->flags == RDMA_SHARE_LIST_HAS_RANGE)
		return pool_fail(EINVAL,
				 "'%s' is offered in full, and its clients cannot be revoked; only those of a restricted offer can",
				 r->name);
	if (geteuid() && offer->registrations && offer->registrations->uid != getuid())
		return pool_fail(EPERM,
				 "the pool behind '%s' was registered by user %u; revoke as that user or as root",
				 r->name, offer->registrations->uid);
	if (!strcmp(offer->state, "no-permission"))
		return pool_fail(EPERM,
				 "'%s' has no clients that you may revoke; revoke as the user who registered its pool, or as root",
				 r->name);
	return 0;
}

int rdma_share_revoke(const char *name, uid_t user, unsigned int *clients, unsigned int *mapped)
{
	struct revocation r = { .name = name, .mask = POOL_TAG_OFFER };
	struct ibv_device **devices;
	struct pool_dirs dirs;

	*clients = 0;
	*mapped = 0;
	if (pool_name_check(name) || pool_dirs_get(&dirs) || rdma_share_list(name, &r.entries))
		return -1;
	if (user != RDMA_SHARE_ANY_USER)
		r.mask |= POOL_TAG_USER;
	for (; r.nr_tags < dirs.count; r.nr_tags++)
		r.tags[r.nr_tags] = pool_offer_tag(dirs.path[r.nr_tags], name) | (user & r.mask);

	devices = ibv_get_device_list(NULL);
	for (int i = 0; devices && devices[i]; i++) {
		revoke_on_device(&r, devices[i]);
		/* A client has a grant on each of the pool's devices. */
		*clients = MAX(*clients, r.clients);
		*mapped = MAX(*mapped, r.mapped);
	}
	if (devices)
		ibv_free_device_list(devices);
	if (!*clients && !r.error && explain_nobody(&r))
		r.error = errno;
	rdma_share_free_list(r.entries);
	errno = r.error;
	return r.error ? -1 : 0;
}
