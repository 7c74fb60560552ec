// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>
#include <sys/param.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "devices.h"
#include "owner.h"

static int write_ledger(struct pool_owner *owner)
{
	const struct pool_offer *offer = &owner->source.offer;
	struct pool_ledger_data *data = &owner->ledger.data;

	data->id = offer->more.id;
	data->generation = owner->label.generation;
	data->length = offer->msg.length;
	data->file_dev = offer->msg.file_dev;
	data->file_ino = offer->msg.file_ino;
	data->access = offer->msg.access;
	for (unsigned int i = 0; i < data->nr_records; i++)
		data->records[i].current = false;
	for_each_adapter(&owner->source) {
		const struct pool_record record = {
			.pool = data->id,
			.length = data->length,
			.serial = adapter->reg.serial,
			.uverbs = adapter->reg.uverbs,
			.mrn = adapter->keys.hold.mrn,
			.pdn = adapter->keys.hold.pdn,
			.current = true,
		};

		if (adapter->keys.mr)
			pool_ledger_add(&owner->ledger, &record);
	}
	if (pool_ledger_write(&owner->ledger))
		return -1;
	/* Whatever fails from here on, the next server will expect those pages. */
	if (owner->flags & RDMA_SHARE_POOL_RECLAIMED)
		pool_holes_forget(&owner->holes);
	return 0;
}

static int make_label(struct pool_owner *owner)
{
	struct pool_source *source = &owner->source;
	struct pool_label *label = &owner->label;
	int fd;

	label->msg = source->offer.msg;
	label->msg.flags = 0;
	label->more = source->offer.more;
	label->nr_devices = 0;
	for_each_adapter(source) {
		struct pool_label_device *device = &label->devices[label->nr_devices++];
		const struct pool_keys *keys = &adapter->keys;

		memcpy(device->asked, adapter->asked, POOL_DEVICE_MAX);
		memcpy(device->name, adapter->reg.device, POOL_DEVICE_MAX);
		device->shared = !!keys->mr;
		device->mr_id = keys->hold.mr_id;
		device->mrn = keys->hold.mrn;
	}
	fd = pool_label_make(label);
	if (fd < 0)
		return -1;
	pool_move_fd(&source->offer.fds[POOL_FD_LABEL], &fd);
	return 0;
}

int pool_owner_record(struct pool_owner *owner)
{
	pool_source_describe(&owner->source);
	owner->label.generation++;
	return write_ledger(owner) ?: make_label(owner);
}

int pool_owner_restore(struct pool_owner *owner, const struct pool_claim *claim)
{
	struct pool_ledger ledger;

	owner->label.dir_dev = claim->dir_stat.st_dev;
	owner->source.changed = true;
	if (!pool_ledger_removed(&owner->ledger))
		return 0;
	pool_ledger_init(&ledger);
	if (pool_ledger_open(&ledger, claim->dir_fd, claim->name)) {
		pool_ledger_close(&ledger);
		return -1;
	}
	ledger.data = owner->ledger.data;
	pool_ledger_close(&owner->ledger);
	owner->ledger = ledger;
	return 0;
}

static bool is_damaged(const struct pool_owner *owner)
{
	return owner->source.offer.msg.flags & POOL_MSG_DAMAGED;
}

void pool_owner_check(struct pool_owner *owner, bool tick)
{
	pool_source_check(&owner->source, owner->label.name);
	/* Registering would fill the holes with zeros, and hide them. */
	if (!is_damaged(owner))
		pool_devices_rescan(&owner->source, tick);
}

/* Each adapter with a PD gets a new MR if @renew, or if it has none. */
static int register_all(struct pool_owner *owner, const struct pool_msg *msg, bool renew)
{
	struct pool_source *source = &owner->source;
	struct pool_keys keys[POOL_MAX_DEVICES];

	for (unsigned int i = 0; i < source->nr_adapters; i++) {
		struct pool_adapter *adapter = &source->adapters[i];

		keys[i] = (struct pool_keys){ .fd = -1 };
		if (!adapter->pd || (adapter->keys.mr && !renew) ||
		    !pool_keys_make(&keys[i], adapter, owner->source.map.addr, msg))
			continue;
		while (i--)
			pool_keys_drop(&keys[i]);
		return -1;
	}
	for (unsigned int i = 0; i < source->nr_adapters; i++) {
		if (!keys[i].mr)
			continue;
		pool_keys_drop(&source->adapters[i].keys);
		source->adapters[i].keys = keys[i];
		owner->source.registrations++;
	}
	return 0;
}

static int check_memlock(struct pool_owner *owner, uint64_t length)
{
	uint64_t bytes = 0;

	for_each_adapter(&owner->source)
		bytes += adapter->pd ? length : 0;
	return pool_check_memlock(bytes);
}

static int allocate(struct pool_owner *owner, struct pool_fill *fill)
{
	struct pool_offer *offer = fill->offer;
	int fd = offer->fds[POOL_FD_FILE];
	uint64_t hugetlb = pool_hugetlb_size(fd), huge = offer->more.huge_length;
	/* Nobody else has a new memfd, and closing it frees it. */
	bool is_new = !fill->from && !(owner->label.flags & POOL_LABEL_FILE) && !is_damaged(owner);

	if (pool_check_room(offer, fill->to) || check_memlock(owner, fill->to) ||
	    (!is_new && pool_holes_note(&owner->holes, fd, fill->from, fill->to)) ||
	    pool_extend_file(fd, fill->to))
		return -1;

	/* Huge pages need an aligned mapping, which pool_map() makes for an offer with some. */
	offer->more.huge_length |= fill->collapse;
	if (pool_map(&owner->source.map, offer, fill->to))
		return hugetlb && errno == ENOMEM ? pool_no_huge_pages(fill->to, hugetlb) : -1;
	offer->more.huge_length = huge;
	fill->addr = owner->source.map.addr;
	return pool_fill(fill);
}

/* The offer stays as it is until all is done, as @progress may be answering clients. */
static int refill(struct pool_owner *owner, struct pool_fill fill)
{
	struct pool_offer *offer = &owner->source.offer, next = *offer;
	size_t mapped = owner->source.map.length;

	next.msg.length = fill.to;
	fill.offer = &next;
	if ((fill.from < fill.to && allocate(owner, &fill)) ||
	    register_all(owner, &next.msg, fill.from < fill.to)) {
		pool_holes_restore(&owner->holes, offer->fds[POOL_FD_FILE]);
		/* A later try must map the file again, which reserves huge pages. */
		owner->source.map.length = mapped;
		return -1;
	}
	offer->msg.length = next.msg.length;
	offer->msg.flags &= ~POOL_MSG_DAMAGED;
	offer->more.page_size = next.more.page_size;
	offer->more.huge_length = next.more.huge_length;
	owner->source.changed = true;
	return 0;
}

int pool_owner_grow(struct pool_owner *owner, uint64_t length, pool_progress *progress, void *arg)
{
	uint64_t from = owner->source.offer.msg.length;
	uint32_t kind = owner->label.flags;

	return refill(owner, (struct pool_fill){
		.from = from,
		.to = length,
		.collapse = !(kind & (POOL_LABEL_FILE | POOL_LABEL_HUGEPAGES |
				      POOL_LABEL_SMALL_PAGES)),
		.move = !from && (kind & POOL_LABEL_FILE),
		.progress = progress,
		.arg = arg,
	});
}

int pool_owner_resize(struct pool_owner *owner, uint64_t size, pool_progress *progress, void *arg)
{
	const struct pool_offer *offer = &owner->source.offer;

	if (pool_check_size(size) ||
	    (is_damaged(owner) && pool_offer_usable(offer, owner->label.name)))
		return -1;
	size = roundup(size, pool_hugetlb_size(offer->fds[POOL_FD_FILE]) ?: 1);
	if (size < offer->msg.length)
		return pool_fail(EINVAL, "pool '%s' has %ju bytes, and can only grow",
				 owner->label.name, (uintmax_t)offer->msg.length);
	if (size > offer->more.max_length)
		return pool_blame("max_size", EFBIG,
				  "pool '%s' can have at most %ju bytes; restart its server with a larger maximum",
				  owner->label.name, (uintmax_t)offer->more.max_length);
	if (size > offer->msg.length && pool_owner_grow(owner, size, progress, arg))
		return -1;
	pool_holes_forget(&owner->holes);
	return 0;
}

int pool_owner_rekey(struct pool_owner *owner)
{
	const struct pool_offer *offer = &owner->source.offer;
	bool shared = false;

	if (is_damaged(owner)) {
		const struct pool_fill all = { .to = offer->msg.length };

		if (refill(owner, all))
			return -1;
		pool_holes_forget(&owner->holes);
		return 0;
	}
	if (pool_offer_usable(offer, owner->label.name))
		return -1;
	for_each_adapter(&owner->source)
		shared |= !!adapter->pd;
	if (!shared)
		return pool_fail(EOPNOTSUPP, "pool '%s' is not shared, so its keys are its clients' own",
				 owner->label.name);
	if (register_all(owner, &offer->msg, true))
		return -1;
	owner->source.changed = true;
	return 0;
}

void pool_owner_close(struct pool_owner *owner)
{
	for_each_adapter(&owner->source)
		pool_adapter_close(adapter);
	pool_unmap(&owner->source.map);
	pool_holes_restore(&owner->holes, owner->source.offer.fds[POOL_FD_FILE]);
	/* A successor must not find the marks once the file has gone. */
	pool_ledger_close(&owner->ledger);
	pool_source_close(&owner->source);
}
