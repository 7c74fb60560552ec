// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/pins.h"
#include "damage.h"
#include "registrar.h"

static int write_ledger(struct pool_registrar *registrar)
{
	const struct pool_offer *offer = &registrar->source.offer;
	struct pool_ledger_data *data = &registrar->ledger.data;

	data->id = offer->more.id;
	data->generation = registrar->label.generation;
	data->length = offer->msg.length;
	data->file_dev = offer->msg.file_dev;
	data->file_ino = offer->msg.file_ino;
	data->access = offer->msg.access;
	data->growing_to = 0;
	for (unsigned int i = 0; i < data->nr_records; i++)
		data->records[i].current = false;
	for_each_adapter(&registrar->source) {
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
			pool_ledger_add(&registrar->ledger, &record);
	}
	if (pool_ledger_write(&registrar->ledger))
		return -1;
	/* Whatever fails from here on, the next server will expect those pages. */
	if (registrar->flags & RDMA_SHARE_POOL_RECLAIMED)
		pool_holes_forget(&registrar->holes);
	return 0;
}

static int make_label(struct pool_registrar *registrar)
{
	struct pool_source *source = &registrar->source;
	struct pool_label *label = &registrar->label;
	int fd;

	label->msg = source->offer.msg;
	label->msg.flags &= POOL_MSG_AUDIBLE;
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

int pool_registrar_record(struct pool_registrar *registrar)
{
	pool_source_describe(&registrar->source);
	registrar->label.generation++;
	return write_ledger(registrar) ?: make_label(registrar);
}

/* A domain keeps its directory mounted. Other memory can come only from a holder in sight. */
int pool_registrar_open_domain(struct pool_registrar *registrar, bool same)
{
	if (!registrar->source.config->attr.file)
		return 0;
	return pool_ledger_open_domain(&registrar->ledger, same, &registrar->source.domain_fd);
}

int pool_registrar_restore(struct pool_registrar *registrar, const struct pool_claim *claim)
{
	struct pool_ledger ledger;

	registrar->label.dir_dev = claim->dir_stat.st_dev;
	registrar->source.changed = true;
	if (!pool_ledger_removed(&registrar->ledger))
		return 0;
	pool_ledger_init(&ledger);
	if (pool_ledger_open(&ledger, claim->dir_fd, claim->name)) {
		pool_ledger_close(&ledger);
		return -1;
	}
	ledger.data = registrar->ledger.data;
	pool_ledger_close(&registrar->ledger);
	registrar->ledger = ledger;
	return pool_registrar_open_domain(registrar, true);
}

void pool_registrar_commit(struct pool_registrar *registrar)
{
	pool_holes_forget(&registrar->holes);
	registrar->origin = POOL_FILE_FOUND;
}

static bool is_damaged(const struct pool_registrar *registrar)
{
	return registrar->source.offer.msg.flags & POOL_MSG_DAMAGED;
}

void pool_registrar_set_limit(struct pool_registrar *registrar, uint64_t length)
{
	struct pool_offer *offer = &registrar->source.offer;
	uint64_t page = pool_hugetlb_size(offer->fds[POOL_FD_FILE]) ?: 1;

	length = MAX(registrar->source.config->attr.max_size, length);
	offer->more.max_length = roundup(length, page);
}

void pool_registrar_begin(struct pool_registrar *registrar, uint64_t id)
{
	const struct pool_config *config = registrar->source.config;
	struct pool_offer *offer = &registrar->source.offer;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	offer->more = (struct pool_more){
		.id = id ?: MAX(now.tv_sec * UINT64_C(1000000) + now.tv_nsec / 1000,
				registrar->ledger.data.id + 1),
		.page_size = pool_hugetlb_size(offer->fds[POOL_FD_FILE]),
		.epoch = registrar->label.generation,
	};
	memcpy(offer->more.nodes, config->nodes, sizeof(config->nodes));
	registrar->label.asked_size = offer->msg.length;
	pool_registrar_set_limit(registrar, offer->msg.length);
}

/* Each adapter with a PD gets a new MR. */
static int register_all(struct pool_registrar *registrar, const struct pool_msg *msg)
{
	struct pool_source *source = &registrar->source;
	int64_t stamp = pool_before_registering(source, msg->length);
	struct pool_keys keys[POOL_MAX_DEVICES];

	for (unsigned int i = 0; i < source->nr_adapters; i++) {
		struct pool_adapter *adapter = &source->adapters[i];

		keys[i] = (struct pool_keys){ .fd = -1 };
		if (!adapter->pd || !pool_keys_make(&keys[i], adapter, source->map.addr, msg))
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
		registrar->source.registrations++;
	}
	pool_all_registered(source, stamp);
	return 0;
}

static int check_memlock(struct pool_registrar *registrar, uint64_t length)
{
	uint64_t bytes = 0, minimum;

	for_each_adapter(&registrar->source)
		bytes += adapter->pd ? length : 0;
	if (pool_pins_minimum(&minimum) && minimum && length >= minimum)
		bytes = MIN(bytes, length);
	return pool_check_memlock(bytes);
}

static int move_pages(struct pool_registrar *registrar, const struct pool_fill *fill)
{
	if (!pool_move_pages(fill))
		return 0;
	if (errno != EIO || !(registrar->flags & RDMA_SHARE_POOL_RECLAIMED))
		return -1;
	pool_notice(registrar->source.config, POOL_KEEPS_NODES);
	return 0;
}

static int allocate(struct pool_registrar *registrar, struct pool_fill *fill)
{
	struct pool_offer *offer = fill->offer;
	int fd = offer->fds[POOL_FD_FILE];
	uint64_t hugetlb = pool_hugetlb_size(fd), huge = offer->more.huge_length;
	/* Nobody else has a new memfd or a nameless file, and closing it frees it. */
	bool is_new = registrar->origin == POOL_FILE_NAMELESS ||
		      (!fill->from && !(registrar->label.flags & POOL_LABEL_FILE) &&
		       !is_damaged(registrar));

	if (pool_check_room(offer, fill->to) || check_memlock(registrar, fill->to) ||
	    (!is_new && pool_holes_note(&registrar->holes, fd, fill->from, fill->to)) ||
	    pool_extend_file(fd, fill->to))
		return -1;

	/* Huge pages need an aligned mapping, which pool_map() makes for an offer with some. */
	offer->more.huge_length |= fill->collapse;
	if (pool_map(&registrar->source.map, offer, fill->to))
		return hugetlb && errno == ENOMEM ? pool_no_huge_pages(fill->to, hugetlb) : -1;
	offer->more.huge_length = huge;
	fill->addr = registrar->source.map.addr;
	return pool_fill(fill) ?: fill->move && !is_new ? move_pages(registrar, fill) : 0;
}

static int name_file(struct pool_registrar *registrar)
{
	struct pool_source *source = &registrar->source;

	if (registrar->origin != POOL_FILE_NAMELESS)
		return 0;
	if (!pool_name_file(&source->offer.fds[POOL_FD_FILE], source->config->attr.file)) {
		registrar->origin = POOL_FILE_MADE;
		return 0;
	}
	for_each_adapter(source)
		pool_keys_drop(&adapter->keys);
	return -1;
}

/* A file that the user sized has the pages that the user chose. */
static bool wants_collapse(const struct pool_registrar *registrar)
{
	const struct pool_config *config = registrar->source.config;

	if (!config->attr.file)
		return !(registrar->label.flags & (POOL_LABEL_HUGEPAGES | POOL_LABEL_SMALL_PAGES));
	return config->attr.size && !config->small_pages &&
	       !pool_hugetlb_size(registrar->source.offer.fds[POOL_FD_FILE]);
}

/* The offer stays as it is until all is done, as @progress may be answering clients. */
static int refill(struct pool_registrar *registrar, struct pool_fill fill)
{
	struct pool_offer *offer = &registrar->source.offer, next = *offer;
	size_t mapped = registrar->source.map.length;

	next.msg.length = fill.to;
	fill.offer = &next;
	if (allocate(registrar, &fill) || register_all(registrar, &next.msg) ||
	    name_file(registrar)) {
		pool_holes_restore(&registrar->holes, offer->fds[POOL_FD_FILE]);
		/* A later try must map the file again, which reserves huge pages. */
		registrar->source.map.length = mapped;
		return -1;
	}
	offer->msg.length = next.msg.length;
	offer->msg.flags &= ~POOL_MSG_DAMAGED;
	offer->more.page_size = next.more.page_size;
	offer->more.huge_length = next.more.huge_length;
	registrar->source.changed = true;
	return 0;
}

int pool_registrar_grow(struct pool_registrar *registrar, uint64_t length,
			pool_progress *progress, void *arg)
{
	uint64_t from = registrar->source.offer.msg.length;

	return refill(registrar, (struct pool_fill){
		.from = from,
		.to = length,
		.collapse = wants_collapse(registrar),
		.move = !from && (registrar->label.flags & POOL_LABEL_FILE),
		.progress = progress,
		.arg = arg,
	});
}

/* If this server is killed, the next must not take the file's size for the pool's. */
static int note_growth(struct pool_registrar *registrar, uint64_t size)
{
	if (!registrar->source.config->attr.file)
		return 0;
	registrar->ledger.data.growing_to = size;
	return pool_ledger_write(&registrar->ledger);
}

int pool_registrar_resize(struct pool_registrar *registrar, uint64_t size,
			  pool_progress *progress, void *arg)
{
	const struct pool_offer *offer = &registrar->source.offer;

	if (pool_check_size(size) ||
	    (is_damaged(registrar) && pool_offer_usable(offer, registrar->label.name)))
		return -1;
	size = roundup(size, pool_hugetlb_size(offer->fds[POOL_FD_FILE]) ?: 1);
	if (size < offer->msg.length)
		return pool_fail(EINVAL, "pool '%s' has %ju bytes, and can only grow",
				 registrar->label.name, (uintmax_t)offer->msg.length);
	if (size > offer->more.max_length)
		return pool_blame("max_size", EFBIG,
				  "pool '%s' can have at most %ju bytes; restart its server with a larger maximum",
				  registrar->label.name, (uintmax_t)offer->more.max_length);
	if (size > offer->msg.length &&
	    (note_growth(registrar, size) || pool_registrar_grow(registrar, size, progress, arg)))
		return -1;
	pool_registrar_commit(registrar);
	return 0;
}

/* The file that has the path now becomes another pool, which is damaged until it is registered. */
static int take_new_file(struct pool_registrar *registrar)
{
	struct pool_source *source = &registrar->source;
	const struct pool_config *config = source->config;
	struct pool_offer next = { .fds[POOL_FD_FILE] = -1 };
	int origin;

	if (!(config->attr.flags & RDMA_SHARE_SERVE_NO_HOLD))
		return pool_fail(EBUSY,
				 "the program that serves pool '%s' uses the file that has gone; restart it",
				 registrar->label.name);
	origin = pool_open_file(&next, config);
	if (origin < 0 || pool_check_slice(&config->attr, next.msg.length)) {
		pool_close(&next.fds[POOL_FD_FILE]);
		return -1;
	}
	pool_source_forget_file(source);
	pool_move_fd(&source->offer.fds[POOL_FD_FILE], &next.fds[POOL_FD_FILE]);
	source->offer.msg = next.msg;
	source->offer.msg.flags = POOL_MSG_DAMAGED;
	source->changed = true;
	registrar->origin = origin;
	registrar->flags = 0;
	pool_ledger_drop_marks(&registrar->ledger);
	pool_registrar_begin(registrar, 0);
	return 0;
}

static int mend(struct pool_registrar *registrar)
{
	struct pool_fill all = { .move = pool_file_has_gone(&registrar->source) };

	if (all.move && take_new_file(registrar))
		return -1;
	all.collapse = all.move && wants_collapse(registrar);
	all.to = registrar->source.offer.msg.length;
	if (refill(registrar, all))
		return -1;
	pool_registrar_commit(registrar);
	return 0;
}

int pool_registrar_rekey(struct pool_registrar *registrar)
{
	struct pool_offer *offer = &registrar->source.offer;

	if (is_damaged(registrar) ? mend(registrar) :
	    pool_offer_usable(offer, registrar->label.name) ?:
	    register_all(registrar, &offer->msg))
		return -1;
	offer->more.epoch = registrar->label.generation + 1;
	registrar->source.changed = true;
	return 0;
}

void pool_registrar_close(struct pool_registrar *registrar)
{
	for_each_adapter(&registrar->source)
		pool_adapter_close(adapter);
	pool_unmap(&registrar->source.map);
	pool_holes_restore(&registrar->holes, registrar->source.offer.fds[POOL_FD_FILE]);
	if (registrar->origin == POOL_FILE_MADE && !pool_file_has_gone(&registrar->source))
		unlink(registrar->source.config->attr.file);
	/* A successor must not find the marks once the file has gone. */
	pool_ledger_close(&registrar->ledger);
	pool_source_close(&registrar->source);
}
