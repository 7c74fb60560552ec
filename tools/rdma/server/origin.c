// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../pool/device.h"
#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/pool.h"
#include "damage.h"
#include "devices.h"
#include "origin.h"
#include "reclaim.h"

#define LOST_PAGES	"its file has been resized or has lost pages"

/*
 * A pool that is @resumed as it was goes on without a device that fails, as it
 * would have under its last server. Anything new is all or nothing.
 */
static int fill_to(struct pool_registrar *registrar, uint64_t length, bool resumed)
{
	struct pool_source *source = &registrar->source;
	const struct rdma_share_serve_attr *attr = &source->config->attr;

	if (!resumed && pool_devices_open(source, registrar->flags & RDMA_SHARE_POOL_RECLAIMED))
		return -1;
	if (length > source->offer.msg.length &&
	    pool_registrar_grow(registrar, length, attr->progress, attr->progress_arg))
		return -1;
	return resumed ? pool_devices_resume(source) : 0;
}

/* @id is 0 unless the file is that of a pool whose holders cannot be seen. */
static int create(struct pool_registrar *registrar, uint64_t id)
{
	const struct pool_config *config = registrar->source.config;
	struct pool_offer *offer = &registrar->source.offer;
	uint64_t length;

	if (!config->attr.file && pool_make_file(offer, config, registrar->label.name))
		return -1;
	registrar->source.audible = registrar->source.named || !config->attr.file;
	length = offer->msg.length;
	if (pool_check_slice(&config->attr, length) || pool_registrar_open_domain(registrar, id))
		return -1;

	pool_registrar_begin(registrar, id);
	offer->msg.length = 0;
	return fill_to(registrar, length, id && length == registrar->ledger.data.length);
}

/* The adapter that is to have the label's device @i, or NULL */
static struct pool_adapter *heir(struct pool_registrar *registrar, const struct pool_survivor *old,
				 unsigned int i)
{
	const struct pool_label_device *device = &old->label.devices[i];
	const char *name = old->exports[i] >= 0 ? old->holds[i].device : device->name;

	for_each_adapter(&registrar->source)
		if (!adapter->context && !strcmp(adapter->asked, name))
			return adapter;
	for_each_adapter(&registrar->source)
		if (!adapter->context && !strcmp(adapter->asked, device->asked))
			return adapter;
	return NULL;
}

/* If the user has named none, or all. Then a restart is how to forget one that has gone. */
static void add_devices_of(struct pool_registrar *registrar, const struct pool_survivor *old)
{
	struct pool_source *source = &registrar->source;

	if (source->nr_adapters && !source->all_devices)
		return;
	for (unsigned int i = 0; i < old->label.nr_devices; i++)
		if (!heir(registrar, old, i))
			pool_source_add_spare(source, old->label.devices[i].asked);
}

static bool is_on_other_devices(struct pool_registrar *registrar, const struct pool_survivor *old)
{
	bool lives = false;

	for (unsigned int i = 0; i < old->label.nr_devices; i++) {
		if (heir(registrar, old, i))
			return false;
		lives |= old->exports[i] >= 0;
	}
	return lives;
}

/* Why the surviving pool, of @length bytes, is not the one asked for; or NULL if it is. */
static const char *mismatch(struct pool_registrar *registrar, const struct pool_survivor *old,
			    uint64_t length, uint64_t asked)
{
	const struct rdma_share_serve_attr *attr = &registrar->source.config->attr;
	const struct pool_msg *msg = &old->label.msg, *file = &registrar->source.offer.msg;
	uint64_t page = pool_hugetlb_size(old->file) ?: (uint64_t)getpagesize();
	bool ordering = msg->access & IBV_ACCESS_RELAXED_ORDERING;
	bool peers_write = msg->access & IBV_ACCESS_REMOTE_WRITE;

	if (is_on_other_devices(registrar, old))
		return "it is on another device";
	if (((old->label.flags ^ registrar->label.flags) &
	     (POOL_LABEL_FILE | POOL_LABEL_HUGEPAGES)) ||
	    (attr->page_size && attr->page_size != page))
		return "it was served with another kind of memory";
	if (attr->file && (file->file_dev != msg->file_dev || file->file_ino != msg->file_ino))
		return "its file has been replaced";
	if (attr->file && asked < length)
		return LOST_PAGES;
	if (asked < old->label.asked_size)
		return "it is larger, and a pool can only grow";
	if (!pool_writable(msg) && !(attr->flags & RDMA_SHARE_SERVE_READ_ONLY))
		return "it was registered read-only";
	if (pool_writable(msg) && peers_write == !!(attr->flags & RDMA_SHARE_SERVE_REMOTE_READ))
		return peers_write ? "its peers can write" : "its peers can only read";
	if (ordering != !!(attr->flags & RDMA_SHARE_SERVE_RELAXED_ORDERING))
		return ordering ? "it was registered with relaxed ordering" :
				  "it was registered without relaxed ordering";
	return NULL;
}

static int refuse(const struct pool_survivor *old, const char *why)
{
	char from[32] = "inherited fds";

	if (old->pid != getpid())
		snprintf(from, sizeof(from), "process %d", old->pid);
	return pool_blame("reclaim", ESTALE,
			  "cannot take pool '%s' back from %s: %s; its data is kept: serve it as before, or stop %s to start afresh",
			  old->label.name, from, why,
			  old->pid == getpid() ? "the service and its holders" : "its holders");
}

/* Memory with no path would be out of reach if refused, so it is kept for a rekey. */
static int lost_pages(struct pool_registrar *registrar, const struct pool_survivor *old)
{
	const struct rdma_share_serve_attr *attr = &registrar->source.config->attr;

	if (attr->file || !(attr->flags & RDMA_SHARE_SERVE_NO_HOLD))
		return refuse(old, LOST_PAGES);
	pool_source_damaged(&registrar->source, old->label.name);
	return 0;
}

static bool lacks_pages(int fd, uint64_t length)
{
	struct stat st;

	return !fstat(fd, &st) && pool_lacks_pages(&st, length);
}

static bool has_holes(int fd, uint64_t length)
{
	return lacks_pages(fd, length) || (uint64_t)lseek(fd, 0, SEEK_HOLE) < length ||
	       lseek(fd, 0, SEEK_SET);
}

/* Whether keys that a label names have since been replaced */
static bool is_outdated(const struct pool_registrar *registrar, const struct pool_adapter *adapter)
{
	const struct pool_ledger_data *data = &registrar->ledger.data;

	for (const struct pool_record *r = data->records; r < data->records + data->nr_records; r++)
		if (r->serial == adapter->reg.serial && r->mrn == adapter->keys.hold.mrn)
			return !r->current && r->pool == data->id;
	return false;
}

static int inherit(struct pool_registrar *registrar, const struct pool_survivor *old,
		   unsigned int i)
{
	const struct pool_label_device *device = &old->label.devices[i];
	struct pool_adapter *adapter = heir(registrar, old, i);
	struct pool_reg reg = {};
	int err;

	if (!adapter)
		return 0;
	if (old->exports[i] < 0) {
		memcpy(adapter->reg.device, device->name, POOL_DEVICE_MAX);
		return 0;
	}
	memcpy(reg.device, old->holds[i].device, POOL_DEVICE_MAX);
	if (pool_adapter_open(adapter, pool_device_open_reg(&reg)) ||
	    pool_adapter_import(adapter, old->exports[i])) {
		pool_adapter_close(adapter);
		return 0;
	}

	if (is_outdated(registrar, adapter)) {
		pool_keys_drop(&adapter->keys);
		return 0;
	}
	err = pool_compare_pages(&registrar->source, adapter);
	if (err == ESTALE && device->mr_id)
		return lost_pages(registrar, old);
	/* Without an id, this may be some other MR that has come to have the number. */
	if (err && !device->mr_id) {
		pool_notice(registrar->source.config,
			    "warning: the registration that was found on %s is not known to be of this pool's pages; making a new one",
			    reg.device);
		pool_adapter_close(adapter);
	} else if (err || adapter->keys.hold.mr.length != registrar->source.offer.msg.length) {
		pool_keys_drop(&adapter->keys);
	}
	return 0;
}

static int take_back(struct pool_registrar *registrar, struct pool_survivor *old)
{
	const struct pool_config *config = registrar->source.config;
	struct pool_ledger_data *data = &registrar->ledger.data;
	struct pool_offer *offer = &registrar->source.offer;
	bool recorded = data->id == old->label.more.id && data->file_ino == old->label.msg.file_ino;
	uint64_t length = old->label.msg.length, asked;
	const char *why;

	/* Holders that cannot be seen may have moved on. */
	if (recorded)
		length = MAX(length, data->length);
	asked = config->attr.file ? offer->msg.length :
		roundup(config->attr.size, pool_hugetlb_size(old->file) ?: 1);
	add_devices_of(registrar, old);
	why = mismatch(registrar, old, length, asked);
	if (why)
		return refuse(old, why);
	if (pool_check_slice(&config->attr, MAX(length, asked)) ||
	    pool_registrar_open_domain(registrar, true))
		return -1;

	registrar->source.audible = registrar->source.named ||
				    (old->label.msg.flags & POOL_MSG_AUDIBLE);
	offer->msg = old->label.msg;
	offer->msg.length = length;
	offer->more = old->label.more;
	offer->more.page_size = offer->more.page_size ?: pool_hugetlb_size(old->file) ?:
				(uint64_t)getpagesize();
	pool_move_fd(&offer->fds[POOL_FD_FILE], &old->file);
	registrar->flags |= RDMA_SHARE_POOL_RECLAIMED;
	/* The label has shown that version 1.1's last server had this path. */
	while (data->version == 1 && data->nr_unplaced &&
	       pool_label_places(&old->label, data, &data->records[data->nr_unplaced - 1]))
		data->nr_unplaced--;
	/* There may have been a rekey since. */
	if (old->label.generation < registrar->label.generation)
		offer->more.epoch = registrar->label.generation;
	registrar->label.generation = MAX(registrar->label.generation, old->label.generation);
	registrar->label.asked_size = asked;
	if (old->label.version == 1)
		memcpy(offer->more.nodes, config->nodes, sizeof(config->nodes));
	else if (memcmp(offer->more.nodes, config->nodes, sizeof(config->nodes)))
		pool_notice(config, POOL_KEEPS_NODES);

	/* A server that was killed while it grew the pool had offered none of that. */
	if (recorded && !config->attr.file)
		pool_free_tail(offer->fds[POOL_FD_FILE], length);
	pool_registrar_set_limit(registrar, MAX(length, asked));
	if ((has_holes(offer->fds[POOL_FD_FILE], length) && lost_pages(registrar, old)) ||
	    pool_map(&registrar->source.map, offer, length))
		return -1;
	for (unsigned int i = 0; i < old->label.nr_devices; i++)
		if (inherit(registrar, old, i))
			return -1;
	if (offer->msg.flags & POOL_MSG_DAMAGED)
		return 0;
	if (fill_to(registrar, MAX(length, asked), asked <= length))
		return -1;
	errno = old->error;
	if (old->refused && registrar->source.registrations)
		pool_notice(config,
			    "the pool has new keys, as the old ones could not be copied from process %d: %m; that needs the right to ptrace it",
			    old->refused);
	return 0;
}

static bool has_record(const struct pool_ledger_data *data, uint64_t id)
{
	for (unsigned int i = 0; i < data->nr_records; i++)
		if (data->records[i].pool == id)
			return true;
	return false;
}

/* The pool that was served last lives, and no holder has given it back. */
static int refuse_unseen(const char *name, unsigned int marks)
{
	bool own = marks & (1U << POOL_MARK_OWN);
	pid_t hidden = own || (marks & (1U << POOL_MARK_ROOT)) ? pool_find_hidden() : 0;
	char suspect[48] = "";

	if (hidden)
		snprintf(suspect, sizeof(suspect), " (process %d, perhaps)", hidden);
	if (own || hidden)
		return pool_blame("reclaim", EPERM,
				  "pool '%s' still lives in a process that this server cannot look into%s: one that called setuid(), is not dumpable, or is in another PID namespace; serve as one who can see it, stop it, or choose not to take the pool back",
				  name, suspect);
	return pool_blame("reclaim", EPERM,
			  "pool '%s' still lives, but only in other users' processes or restricted clients, which cannot give it back; stop or revoke them, or choose not to take the pool back",
			  name);
}

static bool is_last_file(const struct pool_registrar *registrar)
{
	const struct pool_ledger_data *data = &registrar->ledger.data;
	const struct pool_msg *file = &registrar->source.offer.msg;

	return registrar->source.config->attr.file && file->file_dev == data->file_dev &&
	       file->file_ino == data->file_ino;
}

static int choose(struct pool_registrar *registrar, struct pool_survivor *old)
{
	const struct pool_config *config = registrar->source.config;
	const struct pool_ledger_data *data = &registrar->ledger.data;
	const struct pool_msg *file = &registrar->source.offer.msg;
	unsigned int marks = pool_ledger_marks(registrar->ledger.fd, data->id);
	bool lives = marks || has_record(data, data->id);
	bool same_file = is_last_file(registrar);

	if (config->attr.reclaim == RDMA_SHARE_RECLAIM_NEVER) {
		if (lives || old->pid) {
			pool_notice(config,
				    "warning: an earlier pool '%s' lives on in its holders; making a new one, as asked",
				    registrar->label.name);
			registrar->flags |= RDMA_SHARE_POOL_REPLACING;
		}
		/* They may be all that keeps its memory. */
		pool_survivor_close(old);
		return create(registrar, 0);
	}
	if (old->pid && ((!lives && !same_file) || old->label.more.id >= data->id))
		return take_back(registrar, old);

	/* Whoever holds it has this very memory. */
	if (lives && same_file && file->length >= data->length &&
	    !lacks_pages(registrar->source.offer.fds[POOL_FD_FILE], data->length)) {
		if (file->access != data->access)
			return pool_blame("reclaim", ESTALE,
					  "pool '%s' still lives, with other rights or ordering; serve it as before, or stop its holders",
					  registrar->label.name);
		registrar->flags |= RDMA_SHARE_POOL_RECLAIMED;
		return create(registrar, data->id);
	}
	if (lives && same_file)
		return pool_blame("reclaim", ESTALE,
				  "pool '%s' still lives, but " LOST_PAGES "; stop its holders, or choose not to take the pool back",
				  registrar->label.name);
	if (lives && config->attr.file)
		return pool_blame("reclaim", ESTALE,
				  "pool '%s' still lives, in other memory than %s; serve it as before, stop its holders, or choose not to take the pool back",
				  registrar->label.name, config->attr.file);
	if (!old->pid && old->refused)
		return pool_blame("reclaim", old->error,
				  "cannot take pool '%s' back from process %d: %m; stop its holders, or use systemd's fd store",
				  registrar->label.name, old->refused);
	return lives ? refuse_unseen(registrar->label.name, marks) : create(registrar, 0);
}

/* A server that was killed while it grew the file had offered none of that. */
static void undo_growth(struct pool_registrar *registrar, struct stat *st)
{
	const struct pool_ledger_data *data = &registrar->ledger.data;
	struct pool_offer *offer = &registrar->source.offer;

	if (!is_last_file(registrar) || !data->growing_to ||
	    data->growing_to != (uint64_t)st->st_size)
		return;
	pool_holes_cut(offer->fds[POOL_FD_FILE], data->length, st->st_size);
	if (!fstat(offer->fds[POOL_FD_FILE], st))
		pool_describe_memory(offer, registrar->source.config, st, offer->msg.access);
}

static int open_file(struct pool_registrar *registrar)
{
	struct pool_source *source = &registrar->source;
	const struct rdma_share_serve_attr *attr = &source->config->attr;
	int origin = pool_open_file(&source->offer, source->config);
	int fd = source->offer.fds[POOL_FD_FILE];
	struct stat st;

	if (origin < 0)
		return -1;
	registrar->origin = origin;
	source->named = origin == POOL_FILE_NAMELESS || pool_is_named(fd, attr->file);
	if (attr->size && !fstat(fd, &st) && st.st_size) {
		registrar->flags = RDMA_SHARE_POOL_FOUND;
		undo_growth(registrar, &st);
	}
	return 0;
}

int pool_registrar_open(struct pool_registrar *registrar, const struct pool_config *config,
			const struct pool_claim *claim)
{
	struct pool_ledger_data *data = &registrar->ledger.data;
	struct pool_label *label = &registrar->label;
	struct pool_survivor old;
	int ret;

	pool_source_init(&registrar->source, config);
	pool_ledger_init(&registrar->ledger);
	label->dir_dev = claim->dir_stat.st_dev;
	strcpy(label->name, claim->name);
	strcpy(label->dir, claim->dir);
	if (config->attr.file)
		label->flags = POOL_LABEL_FILE;
	else if (config->hugetlb)
		label->flags = POOL_LABEL_HUGEPAGES;
	else if (config->small_pages)
		label->flags = POOL_LABEL_SMALL_PAGES;

	if (pool_devices_parse(&registrar->source) ||
	    pool_ledger_open(&registrar->ledger, claim->dir_fd, claim->name) ||
	    (config->attr.file && open_file(registrar)))
		return -1;
	if (!data->nr_records || !data->seeds[POOL_SEED_DIR])
		memcpy(data->seeds, claim->seeds, sizeof(data->seeds));
	data->restricted = pool_is_restricted(&config->attr);
	label->flags |= data->restricted ? POOL_LABEL_RESTRICTED : 0;
	label->more.id = data->id;
	label->generation = data->generation;
	pool_find_survivor(label, &old);
	ret = choose(registrar, &old);
	pool_survivor_close(&old);
	return ret;
}
