// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What a pool directory tells: sockets name the pools that have a server, ledgers the rest. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/ledger.h"
#include "census.h"

/* This many servers are asked side by side. */
#define BATCH	256

struct questions {
	struct row *entries[BATCH];
	struct pollfd socks[BATCH];
	unsigned int count;
};

static const char *path_of(struct census *census, int fd)
{
	char link[32], path[PATH_MAX] = "";
	struct stat st;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (fstat(fd, &st) || !st.st_nlink || readlink(link, path, sizeof(path) - 1) < 0)
		return NULL;
	return census_strdup(census, path);
}

static const char *const *list_names(struct census *census, const char *first, size_t stride,
				     unsigned int count)
{
	const char **names = census_alloc(census, (count + 1) * sizeof(*names));

	for (unsigned int i = 0; names && i < count; i++)
		names[i] = census_strdup(census, first + i * stride);
	return names;
}

static void read_offer(struct row *entry, const struct pool_offer *offer)
{
	struct census *census = entry->census;
	bool shared = !offer->more.nr_regs;
	struct region *region;
	struct proc_hold hold;

	census_describe(entry, &offer->msg, &offer->more);
	entry->pub.file = path_of(census, offer->fds[POOL_FD_FILE]);
	entry->pub.devices = list_names(census, offer->more.regs->device, sizeof(struct pool_reg),
					offer->more.nr_regs);
	if (offer->msg.flags & POOL_MSG_MISSING)
		entry->pub.missing = list_names(census, *offer->missing.devices, POOL_DEVICE_MAX,
						offer->missing.count);
	entry->id = offer->more.id;
	entry->file_ino = offer->msg.file_ino;
	entry->generation = UINT64_MAX;

	for (unsigned int i = 0; i < offer->more.nr_regs; i++) {
		int fd = offer->fds[pool_export_slot(i)];

		shared |= fd >= 0;
		region = fd >= 0 && proc_own_export_hold(fd, &hold) ? census_region(census, &hold) :
								      NULL;
		if (!region)
			continue;
		census_link(census, &entry->links, region);
		entry->nr_current++;
		entry->tag = hold.tag & POOL_TAG_OFFER;
		if (!(offer->msg.flags & POOL_MSG_GRANTED)) {
			region->has_keys = true;
			region->lkey = offer->more.regs[i].lkey;
			region->rkey = offer->more.regs[i].rkey;
		}
	}
	if (offer->msg.flags & POOL_MSG_DAMAGED)
		entry->pub.state = "damaged";
	else if (offer->more.nr_regs && offer->missing.count)
		entry->pub.state = "degraded";
	else
		entry->pub.state = entry->links ? "serving" : shared ? "no-device" : "not-shared";
}

/* Closes @sock. Returns whether the server was busy. */
static bool take_answer(struct row *entry, int *sock)
{
	struct pool_offer offer;
	int ret = pool_offer_receive(*sock, entry->pub.name, 0, &offer);

	pool_close(sock);
	if (ret)
		return errno == EAGAIN;
	read_offer(entry, &offer);
	pool_offer_close(&offer);
	return false;
}

static void ask_again(struct row *entry, int64_t deadline)
{
	struct pool_offer offer;

	if (!pool_offer_fetch_at(entry->pub.directory, entry->pub.name, deadline, &offer))
		read_offer(entry, &offer);
	pool_offer_close(&offer);
}

/* While some answer, the others may only be waiting for a CPU. */
static void take_answers(struct census *census, struct questions *questions)
{
	int64_t deadline = pool_deadline(census->silence_ms);
	struct pollfd *socks = questions->socks;
	unsigned int left = questions->count;
	bool busy[BATCH] = {};

	while (left && (poll(socks, questions->count, pool_ms_left(deadline)) > 0 ||
			pool_ms_left(deadline))) {
		for (unsigned int i = 0; i < questions->count; i++) {
			if (socks[i].fd < 0 || !socks[i].revents)
				continue;
			busy[i] = take_answer(questions->entries[i], &socks[i].fd);
			deadline = pool_deadline(census->silence_ms);
			left--;
		}
	}
	for (unsigned int i = 0; i < questions->count; i++) {
		pool_close(&socks[i].fd);
		if (busy[i])
			ask_again(questions->entries[i], deadline);
	}
	questions->count = 0;
}

static void ask(struct census *census, struct questions *questions, const char *dir,
		const char *name)
{
	scoped_fd sock = pool_offer_ask(dir, name);
	socklen_t size = sizeof(struct ucred);
	struct ucred server;
	struct row *entry;

	if (sock < 0 && errno == ENOENT)
		return;
	entry = census_add(census, name, dir, sock >= 0 ? "no-answer" :
			   errno == ECONNREFUSED ? "no-server" :
			   errno == EACCES ? "no-permission" : "no-answer");
	if (!entry)
		return;
	entry->has_socket = true;
	if (sock < 0)
		return;
	if (!getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &server, &size))
		entry->pub.server = server.pid;
	questions->entries[questions->count] = entry;
	questions->socks[questions->count++] = (struct pollfd){ .fd = sock, .events = POLLIN };
	sock = -1;
	if (questions->count == BATCH)
		take_answers(census, questions);
}

int census_ask_servers(struct census *census, const char *path)
{
	struct questions questions = {};
	uint32_t seeds[POOL_NR_SEEDS];
	struct dirent *file;
	struct stat st;
	DIR *dir;

	pool_dir_seeds(path, seeds);
	if (census->only)
		census_watch_tag(census, census->only, path, seeds);
	dir = opendir(path);
	if (!dir && errno == ENOENT)
		return 0;
	if (!dir)
		return pool_fail(errno,
				 "cannot read %s: %m; check its permissions and RDMA_SHARE_DIR",
				 path);
	while ((file = readdir(dir))) {
		if (!census_wants(census, file->d_name) ||
		    fstatat(dirfd(dir), file->d_name, &st, 0) || !S_ISSOCK(st.st_mode))
			continue;
		ask(census, &questions, path, file->d_name);
		if (!census->only)
			census_watch_tag(census, file->d_name, path, seeds);
	}
	closedir(dir);
	take_answers(census, &questions);
	return 0;
}

/* Quicker than asking whether it lives, which opens the device */
static bool is_seen(struct census *census, const struct pool_record *record, struct proc_hold *hold)
{
	return census->saw_all && pool_record_device(record, hold->device) &&
	       census_find_region(census, hold);
}

static void read_record(struct census *census, const char *name, const char *dir, uid_t owner,
			const struct pool_record *record)
{
	struct proc_hold hold = {
		.mrn = record->mrn,
		.pdn = record->pdn,
		.uid = owner,
		.mr.length = record->length,
	};
	struct region *region;
	struct row *entry;

	if (census->counting_ms && census_has_name(census, name, dir) ?
	    !is_seen(census, record, &hold) : !pool_record_lives(record, hold.device))
		return;
	region = census_region(census, &hold);
	if (!region || region->id.uid != owner)
		return;
	entry = census_entry(census, name, dir, record->pool, UINT64_MAX);
	if (entry)
		census_link(census, &entry->links, region);
}

static bool is_described(struct census *census, const char *name, const char *dir, uint64_t id)
{
	for (struct row *entry = census->entries; entry; entry = entry->next)
		if (census_is_named(entry, name, dir) && entry->id == id && entry->generation)
			return true;
	return false;
}

static void read_ledger(const struct pool_ledger_file *file, void *census)
{
	const struct pool_ledger_data *data = &file->data;

	if (pool_ledger_marks(file->fd, data->id))
		census_entry(census, file->name, file->dir, data->id, data->file_ino);
	for (const struct pool_record *r = data->records; r < data->records + data->nr_records; r++)
		if (!r->current || !is_described(census, file->name, file->dir, data->id))
			read_record(census, file->name, file->dir, file->user, r);
}

void census_read_ledgers(struct census *census, const char *dir)
{
	pool_each_ledger(dir, census->only, read_ledger, census);
}
