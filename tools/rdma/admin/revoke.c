// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Cut off the clients of a restricted offer. A client can hide from /proc, and the
 * server may have gone, so the offer's tags are tried on every MR of every device.
 * It is a failure if an MR that may have such grants was out of reach.
 */
#include <errno.h>
#include <glob.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <rdma-share/verbs.h>

#include "../pool/device.h"
#include "../pool/error.h"
#include "../server/thread.h"
#include "trail.h"

/* An MR that is being destroyed gives EPERM for a moment. */
#define DYING_MS	200

struct tally {
	unsigned int clients;
	unsigned int mapped;	/* those of them that got a mapping */
};

/* A device that is being searched. @tally is what has been revoked there. */
struct site {
	struct site *next;
	struct ibv_context *context;
	char device[POOL_DEVICE_MAX];
	struct tally tally;
};

/*
 * The kernel kills a call's keys at once, and then waits for views that are being made,
 * over which a client can take seconds. So each call has a thread, and holds up no other.
 */
struct call {
	struct call *next;
	struct site *site;
	uint32_t mrn;
	uint64_t tag;
	uint64_t mask;
	int result;	/* a count, or a negative errno */
	bool threaded;
	pthread_t thread;
};

/**
 * struct revocation - What to revoke, and what came of it
 * @trail: Of the offer
 * @user: Whose grants, or RDMA_SHARE_ANY_USER
 * @sites: The first is the one that new calls are made on
 * @calls: Those that have yet to be counted
 * @most: On any one device, as a client has a grant on each of the pool's
 * @devices: How many have been opened
 * @error: That of the last error, if something may have left a client
 */
struct revocation {
	struct trail trail;
	uid_t user;
	struct site *sites;
	struct call *calls;
	struct tally most;
	size_t devices;
	int error;
};

static void call_failed(struct revocation *r, int err)
{
	r->error = err;
	pool_fail(err, "cannot revoke a client of '%s': %s; try again", r->trail.name,
		  rdma_share_strerror(err));
}

static void *make_call(void *arg)
{
	struct call *call = arg;
	int count = rdma_share_revoke_id(call->site->context, call->mrn, call->tag, call->mask);

	call->result = count < 0 ? -errno : count;
	return NULL;
}

static void start_call(struct revocation *r, uint32_t mrn, uint64_t tag)
{
	uint64_t user = r->user == RDMA_SHARE_ANY_USER ? 0 : POOL_TAG_USER;
	struct call *call = malloc(sizeof(*call));

	if (!call) {
		call_failed(r, ENOMEM);
		return;
	}
	*call = (struct call){
		.next = r->calls,
		.site = r->sites,
		.mrn = mrn,
		.tag = tag | (r->user & user),
		.mask = POOL_TAG_OFFER | POOL_TAG_MAPPED | user,
	};
	r->calls = call;
	call->threaded = pool_start_thread(&call->thread, make_call, call);
	if (!call->threaded)
		make_call(call);
}

static void count_call(struct revocation *r, const struct call *call)
{
	struct tally *tally = &call->site->tally;

	/* What was allowed once is refused only if revoking has freed the MR. */
	if (call->result < 0 && call->result != -EPERM && call->result != -ENOENT)
		call_failed(r, -call->result);
	if (call->result <= 0)
		return;
	for (size_t i = 0; i < r->trail.nr_suspects; i++) {
		struct suspect *suspect = &r->trail.suspects[i];

		if (suspect->mrn == call->mrn && !strcmp(suspect->device, call->site->device))
			suspect->unplaced = false;
	}
	tally->clients += call->result;
	tally->mapped += call->tag & POOL_TAG_MAPPED ? call->result : 0;
	r->most.clients = MAX(r->most.clients, tally->clients);
	r->most.mapped = MAX(r->most.mapped, tally->mapped);
}

static void end_calls(struct revocation *r, int (*join)(pthread_t thread, void **result))
{
	for (struct call **at = &r->calls, *call; (call = *at);) {
		if (call->threaded && join(call->thread, NULL)) {
			at = &call->next;
			continue;
		}
		count_call(r, call);
		*at = call->next;
		free(call);
	}
}

/* Returns false if the kernel does not let the caller revoke this MR's grants. */
static bool revoke_on_mr(struct revocation *r, uint32_t mrn)
{
	/* No client is that user, so this only asks. */
	if (rdma_share_revoke_id(r->sites->context, mrn, r->trail.tags[0] | POOL_TAG_USER,
				 UINT64_MAX) < 0 && (errno == EPERM || errno == ENOENT))
		return errno == ENOENT;
	end_calls(r, pthread_tryjoin_np);
	for (unsigned int i = 0; i < r->trail.nr_tags; i++) {
		start_call(r, mrn, r->trail.tags[i]);
		start_call(r, mrn, r->trail.tags[i] | POOL_TAG_MAPPED);
	}
	return true;
}

static void try_mr(uint32_t mrn, void *arg)
{
	revoke_on_mr(arg, mrn);
}

static void revoke_on_suspect(struct revocation *r, const struct suspect *suspect)
{
	int64_t deadline = pool_deadline(DYING_MS);

	while (!revoke_on_mr(r, suspect->mrn)) {
		if (r->error != EPERM && pool_ms_left(deadline)) {
			poll(NULL, 0, DYING_MS / 10);
			continue;
		}
		r->error = EPERM;
		pool_fail(EPERM,
			  "a client of '%s' may be left on a pool that was registered by user %u; revoke as that user, in the server's PID namespace or above it, or with CAP_SYS_ADMIN",
			  r->trail.name, suspect->user);
		return;
	}
}

static void revoke_on_context(struct revocation *r, const char *device)
{
	uint64_t caps = 0;

	if (rdma_share_query(r->sites->context, &caps) || !(caps & RDMA_SHARE_CAP_REVOKE))
		return;
	for (size_t i = 0; i < r->trail.nr_suspects; i++) {
		struct suspect *suspect = &r->trail.suspects[i];

		if (strcmp(suspect->device, device))
			continue;
		suspect->searched = true;
		revoke_on_suspect(r, suspect);
	}
	if (netlink_each_mr(device, try_mr, r)) {
		r->error = errno;
		pool_fail(errno, "cannot list all the MRs of %s, so a client may be left: %m; try again",
			  device);
	}
}

static void revoke_on_devices(struct revocation *r)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	r->devices = 0;
	for (int i = 0; list && list[i]; i++) {
		struct site *site = alloca(sizeof(*site));

		*site = (struct site){ .next = r->sites, .context = pool_device_open(list[i]) };
		if (!site->context)
			continue;
		r->sites = site;
		r->devices++;
		revoke_on_context(r, pool_device_name(list[i], site->device));
	}
	end_calls(r, pthread_join);
	for (; r->sites; r->sites = r->sites->next)
		ibv_close_device(r->sites->context);
	if (list)
		ibv_free_device_list(list);
}

static size_t count_all_devices(void)
{
	glob_t found = {};
	size_t count = glob(POOL_UVERBS_PATH "*", 0, NULL, &found) ? 0 : found.gl_pathc;

	globfree(&found);
	return count;
}

static int check_devices(const struct revocation *r)
{
	const struct trail *trail = &r->trail;
	bool located = trail->answered || trail->nr_suspects;

	for (size_t i = 0; i < trail->nr_suspects; i++)
		if (!trail->suspects[i].searched)
			return pool_fail(ENODEV,
					 "a client of '%s' may be left, as nothing can be revoked on %s from here; check access to /dev/infiniband",
					 trail->name, trail->suspects[i].device);
	if (!located && (!r->devices || r->devices < count_all_devices()))
		return pool_fail(ENODEV,
				 "a client of '%s' may be left, as not every RDMA device can be opened; check access to /dev/infiniband",
				 trail->name);
	return 0;
}

/* Having revoked nobody is success only if there was nobody left. */
static int explain_nobody(const struct trail *trail)
{
	const struct rdma_share_entry *offer = trail->offer;
	bool restricted = offer && (offer->flags & RDMA_SHARE_LIST_RESTRICTED);

	if (!offer)
		return pool_fail(ENOENT,
				 "no offer is named '%s', and none of that name has clients left that you may revoke; see 'rdma-share list', and RDMA_SHARE_DIR",
				 trail->name);
	if (!restricted &&
	    (trail->answered || trail->in_full || (offer->registrations && !trail->has_ledger)))
		return pool_fail(EINVAL,
				 "'%s' is offered in full, and its clients cannot be revoked; only those of a restricted offer can",
				 trail->name);
	if (!trail->answered && !trail->has_ledger &&
	    (trail->barred || (!trail->nr_suspects && !strcmp(offer->state, "no-permission"))))
		return pool_fail(EPERM,
				 "'%s' has no clients that you may revoke; revoke as the user who registered its pool, or as root",
				 trail->name);
	return 0;
}

static bool may_have_other_tags(const struct trail *trail)
{
	for (size_t i = 0; i < trail->nr_suspects; i++)
		if (trail->suspects[i].unplaced)
			return true;
	return trail->more_tags;
}

static int revoke_in(struct revocation *r, const char *name, struct pool_dirs *dirs)
{
	if (trail_find(&r->trail, name, dirs))
		return -1;
	revoke_on_devices(r);
	errno = r->error;
	if (r->error || check_devices(r))
		return -1;
	if (may_have_other_tags(&r->trail) && (r->trail.offer || r->most.clients))
		return pool_fail(ESTALE,
				 "a client of '%s' may be left from an earlier release, which knew its clients by its path; set RDMA_SHARE_DIR to the path that its server used",
				 name);
	return r->most.clients ? 0 : explain_nobody(&r->trail);
}

/* Root looks after the users' pools too. */
static int revoke_elsewhere(struct revocation *r, const char *name, struct pool_dirs *dirs)
{
	int count = trail_elsewhere(&r->trail, dirs->path[0]);

	errno = ENOENT;
	if (!count)
		return -1;
	if (count > 1 || dirs->chosen || geteuid())
		return pool_fail(ENOENT,
				 "'%s' is not here, but in %s%s; set RDMA_SHARE_DIR to that",
				 name, dirs->path[0], count > 1 ? ", among others" : "");
	dirs->count = 1;
	trail_free(&r->trail);
	return revoke_in(r, name, dirs);
}

int rdma_share_revoke(const char *name, uid_t user, unsigned int *clients, unsigned int *mapped)
{
	struct revocation r = { .user = user };
	struct pool_dirs dirs;
	int ret, err;

	ret = pool_name_check(name) ?: pool_dirs_get(&dirs) ?: revoke_in(&r, name, &dirs);
	if (ret && errno == ENOENT && !r.trail.offer)
		ret = revoke_elsewhere(&r, name, &dirs);
	err = errno;
	*clients = r.most.clients;
	*mapped = r.most.mapped;
	trail_free(&r.trail);
	errno = err;
	return ret;
}
