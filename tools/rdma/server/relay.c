// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <string.h>

#include "../pool/device.h"
#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/pool.h"
#include "events.h"
#include "relay.h"

#define ANSWER_TICKS	5

/* Takes @fd. Without it in the set, the next tick asks again. */
static void wait_on(struct pool_relay *relay, int fd, bool asked)
{
	pool_unwatch(relay->epoll_fd, relay->waiting);
	pool_move_fd(&relay->waiting, &fd);
	relay->asked = asked;
	if (relay->waiting >= 0 && pool_watch(relay->epoll_fd, relay->waiting, POOL_EVENT_PARENT))
		pool_close(&relay->waiting);
}

static int check_terms(const struct pool_relay *relay, const struct pool_offer *offer)
{
	const struct rdma_share_serve_attr *attr = &relay->source.config->attr;

	if ((offer->msg.flags & POOL_MSG_GRANTED) || offer->fds[POOL_FD_FILE] < 0)
		return pool_blame("from", EINVAL,
				  "a restricted pool cannot be offered again; name the full pool");
	for (unsigned int i = 0; i < POOL_MAX_HOPS; i++)
		if (offer->via[i] == relay->hop)
			return pool_blame("from", ELOOP,
					  "'%s' gets its pool from this very name; serve this one as it was first served",
					  relay->name);
	if (offer->via[POOL_MAX_HOPS - 1])
		return pool_blame("from", ELOOP,
				  "'%s' has passed through %d servers; name one nearer to the pool's own",
				  relay->name, POOL_MAX_HOPS);
	for (unsigned int i = 0; i < offer->more.nr_regs; i++)
		if (offer->fds[pool_export_slot(i)] < 0 &&
		    !(attr->flags & RDMA_SHARE_SERVE_FALLBACK))
			return pool_blame("fallback", EINVAL,
					  "that pool has no shared registration; offer it whole, with the fallback");
	return pool_check_slice(attr, offer->msg.length);
}

/* Returns how many of the registrations could not be had, and the last one's error. */
static unsigned int adopt(struct pool_relay *relay, struct pool_offer *offer)
{
	struct pool_source *source = &relay->source;
	struct pool_offer *own = &source->offer;
	unsigned int missing = 0;

	pool_source_close(source);
	own->msg = offer->msg;
	own->more = offer->more;
	memcpy(own->via, offer->via, sizeof(own->via));
	source->named = offer->msg.flags & POOL_MSG_NAMED;
	source->uninformed = !(offer->msg.flags & POOL_MSG_MISSING);
	source->audible = offer->msg.flags & POOL_MSG_AUDIBLE;
	pool_move_fd(&own->fds[POOL_FD_FILE], &offer->fds[POOL_FD_FILE]);
	pool_move_fd(&own->fds[POOL_FD_LABEL], &offer->fds[POOL_FD_LABEL]);
	pool_move_fd(&own->fds[POOL_FD_MARK], &offer->fds[POOL_FD_MARK]);
	for (unsigned int i = 0; i < offer->more.nr_regs; i++) {
		struct pool_adapter *adapter = pool_source_add(source, offer->more.regs[i].device);
		int fd = offer->fds[pool_export_slot(i)];

		if (pool_adapter_open(adapter, pool_device_open_reg(&offer->more.regs[i])) ||
		    (fd >= 0 && (pool_map(&source->map, own, own->msg.length) ||
				 pool_adapter_import(adapter, fd)))) {
			pool_adapter_close(adapter);
			missing++;
		}
	}
	for (unsigned int i = 0; i < offer->missing.count; i++)
		pool_source_add(source, offer->missing.devices[i]);
	source->changed = true;
	return missing;
}

static void wait_for_bell(struct pool_relay *relay, struct pool_offer *offer)
{
	wait_on(relay, offer->fds[POOL_FD_BELL], false);
	offer->fds[POOL_FD_BELL] = -1;
}

int pool_relay_open(struct pool_relay *relay, const struct pool_config *config, int epoll_fd,
		    uint32_t hop)
{
	struct pool *pool = to_pool(config->attr.pool);
	struct pool_offer offer;
	int ret;

	pool_source_init(&relay->source, config);
	relay->epoll_fd = epoll_fd;
	relay->hop = hop;
	relay->waiting = -1;
	if (pool) {
		relay->dir = strdup(pool->dir);
		ret = pool_no_memory(relay->dir) ?: pool_offer_copy(&offer, &pool->offer);
	} else {
		ret = pool_offer_find(config->attr.from, pool_deadline(0), &offer, &relay->dir);
	}
	if (ret)
		return -1;
	strcpy(relay->name, pool ? pool->name : config->attr.from);

	ret = check_terms(relay, &offer);
	if (!ret) {
		unsigned int missing = adopt(relay, &offer);

		if (!missing)
			wait_for_bell(relay, &offer);
		ret = missing && missing == offer.more.nr_regs ? -1 : 0;
	}
	pool_offer_close(&offer);
	return ret;
}

static void follow(struct pool_relay *relay, struct pool_offer *offer)
{
	const struct pool_config *config = relay->source.config;
	bool replaced = !pool_same_memory(&relay->source.offer, offer);
	bool failed = check_terms(relay, offer);

	if (!failed && replaced)
		pool_notice(config, "warning: '%s' is now another pool, and is offered as that",
			    relay->name);
	if (!failed)
		failed = adopt(relay, offer);
	if (failed && !relay->failures)
		pool_notice(config, "cannot follow '%s' for now: %s", relay->name, pool_error());
	relay->pause = failed ? pool_pause(relay->failures) : 0;
	relay->failures = failed ? relay->failures + 1 : 0;
	wait_for_bell(relay, offer);
}

static void take_answer(struct pool_relay *relay)
{
	const struct pool *pool = to_pool(relay->source.config->attr.pool);
	struct pool_offer offer;
	int ret = pool_offer_receive(relay->waiting, relay->name, 0, &offer);

	wait_on(relay, -1, false);
	relay->pause = 0;
	/* A restricted server of this program's has more than its socket gives. */
	if (!ret && (offer.msg.flags & POOL_MSG_GRANTED) && pool && pool->served) {
		pool_offer_close(&offer);
		ret = pool_offer_copy(&offer, pool->served);
	}
	if (!ret)
		follow(relay, &offer);
	pool_offer_close(&offer);
}

void pool_relay_check(struct pool_relay *relay, bool ready, bool tick)
{
	bool due = tick && (relay->pause ? !--relay->pause : relay->waiting < 0);

	if (ready && relay->asked) {
		take_answer(relay);
	} else if (ready || due) {
		wait_on(relay, pool_offer_ask(relay->dir, relay->name), true);
		relay->pause = relay->waiting < 0 ? 0 : ANSWER_TICKS;
	}
}

void pool_relay_close(struct pool_relay *relay)
{
	pool_close(&relay->waiting);
	pool_source_close(&relay->source);
	free(relay->dir);
}
