// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Cut off the clients of a restricted offer. A client can hide from /proc, and the
 * server may have gone, so the offer's tag is tried on every MR of every device.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <rdma-share/verbs.h>

#include "../pool/tag.h"
#include "census.h"
#include "cmd.h"

/**
 * struct revocation - What to revoke, and what came of it
 * @name: Of the offer
 * @entries: What the census has by that name. Anyone can add to it, so it only
 *	suggests more MRs to try, and explains a failure.
 * @tags: Of such an offer in each directory, with the user
 * @nr_tags: How many
 * @mask: The bits of those that count
 * @context: On the device that is being searched
 * @clients: Revoked so far
 * @mapped: Those of them that got a mapping
 * @failed: Something has been reported that may have left a client
 */
struct revocation {
	const char *name;
	struct entry *entries;
	uint64_t tags[2];
	unsigned int nr_tags;
	uint64_t mask;
	struct ibv_context *context;
	int clients;
	int mapped;
	bool failed;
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
			cmd_note("cannot revoke a client of '%s': %s; try again", r->name,
				 rdma_share_strerror(errno));
			r->failed = true;
		}
	}
}

static void revoke_on_device(struct revocation *r, struct ibv_device *device)
{
	const char *name = ibv_get_device_name(device);
	uint64_t caps = 0;

	r->context = ibv_open_device(device);
	if (!r->context) {
		cmd_note("cannot look for clients on %s: %m; check access to /dev/infiniband/%s",
			 name, device->dev_name);
		return;
	}
	if (!rdma_share_query(r->context, &caps) && (caps & RDMA_SHARE_CAP_REVOKE)) {
		/* Netlink hides the MRs that were made in another PID namespace. */
		for (const struct entry *entry = r->entries; entry; entry = entry->next)
			if (entry->region && !strcmp(entry->region->id.device, name))
				revoke_on_mr(entry->region->id.mrn, r);
		if (netlink_each_mr(name, revoke_on_mr, r)) {
			cmd_note("cannot list all the MRs of %s, so a client may be left: %m; try again",
				 name);
			r->failed = true;
		}
	} else if (caps & RDMA_SHARE_CAP_VIEW) {
		cmd_note("this kernel cannot revoke on %s; boot one with the current rdma-share patches",
			 name);
		r->failed = true;
	}
	ibv_close_device(r->context);
}

/* Having revoked nobody is success only if there was nobody left. */
static void explain_nobody(const struct revocation *r)
{
	const struct entry *offer = r->entries;

	if (!offer)
		cmd_die("no offer is named '%s', and none of that name has clients left that you may revoke; see 'rdma-share list'",
			r->name);
	if (offer->has_msg && !(offer->msg.flags & POOL_MSG_GRANTED))
		cmd_die("'%s' is offered in full, and its clients cannot be revoked; only those of --read-only and --slice can",
			r->name);
	if (geteuid() && offer->region && offer->region->id.uid != getuid())
		cmd_die("the pool behind '%s' was registered by user %u; revoke as that user or as root",
			r->name, offer->region->id.uid);
	if (!strcmp(offer->state, "no-permission"))
		cmd_die("'%s' has no clients that you may revoke; revoke as the user who registered its pool, or as root",
			r->name);
}

static int revoke_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "user", required_argument, NULL, 'u' },
		CMD_OPTION_HELP,
		{}
	};
	struct revocation r = { .mask = POOL_TAG_OFFER };
	struct ibv_device **devices;
	struct pool_dirs dirs;
	uid_t user = 0;

	while (cmd_getopt(argc, argv, "u:", options) != -1) {
		if (r.mask & POOL_TAG_USER)
			cmd_usage("give one --user at a time");
		user = cmd_user_arg(optarg);
		r.mask |= POOL_TAG_USER;
	}
	if (argc - optind != 1)
		cmd_usage("give the name of one offer");
	r.name = argv[optind];

	r.entries = census_take(r.name);
	pool_dirs_get(&dirs);
	for (; r.nr_tags < dirs.count; r.nr_tags++)
		r.tags[r.nr_tags] = pool_offer_tag(dirs.path[r.nr_tags], r.name) | user;
	devices = ibv_get_device_list(NULL);
	for (int i = 0; devices && devices[i]; i++)
		revoke_on_device(&r, devices[i]);
	if (!r.clients && !r.failed)
		explain_nobody(&r);

	printf("revoked %d client%s of %s\n", r.clients, r.clients == 1 ? "" : "s", r.name);
	fflush(stdout);
	if (r.mapped)
		cmd_note("%d of them got a mapping, which cannot be revoked; end them, and serve with --no-mapping",
			 r.mapped);
	if (r.entries && !strcmp(r.entries->state, "serving"))
		cmd_note("'%s' is still served, and those whom its socket admits can join again",
			 r.name);
	return r.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command cmd_revoke = {
	.name = "revoke",
	.synopsis = "OFFER [--user USER]",
	.summary = "Cut off the clients of a read-only or sliced offer",
	.options = "  -u, --user USER  only those that joined as this user\n",
	.main = revoke_main,
};
