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

#define ANSWER_TIMEOUT_MS	5000
/* This many servers are asked side by side. */
#define BATCH			256

struct question {
	struct row *entry;
	int sock;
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

static void read_offer(struct row *entry, const struct pool_offer *offer)
{
	struct census *census = entry->census;
	bool shared = !offer->more.nr_regs;
	struct region *region;
	struct proc_hold hold;

	census_describe(entry, &offer->msg, &offer->more);
	entry->pub.file = path_of(census, offer->fds[POOL_FD_FILE]);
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
	else
		entry->pub.state = entry->links ? "serving" : shared ? "no-device" : "not-shared";
}

static void take_answer(struct question *question, int64_t deadline)
{
	struct rdma_share_entry *pub = &question->entry->pub;
	socklen_t size = sizeof(struct ucred);
	struct pool_offer offer;
	struct ucred server;
	int ret;

	if (!getsockopt(question->sock, SOL_SOCKET, SO_PEERCRED, &server, &size))
		pub->server = server.pid;
	ret = pool_offer_receive(question->sock, pub->name, deadline, &offer);
	pool_close(&question->sock);
	if (ret && errno == EAGAIN)
		ret = pool_offer_fetch_at(pub->directory, pub->name, deadline, &offer);
	if (!ret)
		read_offer(question->entry, &offer);
	pool_offer_close(&offer);
}

static void take_answers(struct question *questions, unsigned int count)
{
	int64_t deadline = pool_deadline(ANSWER_TIMEOUT_MS);

	for (unsigned int i = 0; i < count; i++)
		take_answer(&questions[i], deadline);
}

int census_ask_servers(struct census *census, const char *path)
{
	struct question questions[BATCH], *next = questions;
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
		next->sock = pool_offer_ask(path, file->d_name);
		if (next->sock < 0 && errno == ENOENT)
			continue;
		next->entry = census_add(census, file->d_name, path,
					 next->sock >= 0 ? "no-answer" :
					 errno == ECONNREFUSED ? "no-server" :
					 errno == EACCES ? "no-permission" : "no-answer");
		if (!next->entry) {
			pool_close(&next->sock);
			break;
		}
		next->entry->has_socket = true;
		if (!census->only)
			census_watch_tag(census, file->d_name, path, seeds);
		if (next->sock >= 0 && ++next == questions + BATCH) {
			take_answers(questions, BATCH);
			next = questions;
		}
	}
	closedir(dir);
	take_answers(questions, next - questions);
	return 0;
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

	if (!pool_record_lives(record, hold.device))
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
