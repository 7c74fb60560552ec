// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/ledger.h"
#include "trail.h"

static void add_tag(struct trail *trail, uint64_t tag)
{
	for (unsigned int i = 0; i < trail->nr_tags; i++)
		if (trail->tags[i] == tag)
			return;
	if (trail->nr_tags < TRAIL_MAX_TAGS)
		trail->tags[trail->nr_tags++] = tag;
	else
		trail->more_tags = true;
}

static void add_seeds(struct trail *trail, const uint32_t seeds[POOL_NR_SEEDS])
{
	for (int i = 0; i < POOL_NR_SEEDS; i++)
		add_tag(trail, pool_offer_tag(seeds[i], trail->name));
}

static struct suspect *add_suspect(struct trail *trail, const char *device, uint32_t mrn,
				   uid_t user)
{
	struct suspect *all = trail->suspects;

	for (size_t i = 0; i < trail->nr_suspects; i++)
		if (all[i].mrn == mrn && !strcmp(all[i].device, device))
			return &all[i];
	all = reallocarray(all, trail->nr_suspects + 1, sizeof(*all));
	trail->failed |= !all;
	if (!all)
		return NULL;
	trail->suspects = all;
	all += trail->nr_suspects++;
	*all = (struct suspect){ .mrn = mrn, .user = user };
	snprintf(all->device, sizeof(all->device), "%s", device);
	return all;
}

/* A label that version 1.1 made has the path that its tags are of. */
struct label_search {
	struct trail *trail;
	const struct pool_ledger_file *file;
	const struct pool_record *record;
};

static int try_label(const struct proc_fd *from, void *arg)
{
	const struct label_search *search = arg;
	struct pool_label label;
	uid_t author;
	scoped_fd fd = pool_label_open(from, &label, &author);

	if (fd < 0 || author != search->file->user || label.more.id != search->record->pool ||
	    label.generation > search->file->data.unplaced_generation)
		return 0;
	add_tag(search->trail,
		pool_offer_tag(pool_path_seed(label.dir_dev, label.dir, ""), search->trail->name));
	return pool_label_places(&label, &search->file->data, search->record);
}

static int try_process(pid_t pid, void *search)
{
	return proc_each_fd(pid, try_label, search);
}

static void add_ledger(struct trail *trail, const struct pool_ledger_file *file)
{
	const struct pool_ledger_data *data = &file->data;
	char device[POOL_DEVICE_MAX];

	for (unsigned int i = 0; i < data->nr_records; i++) {
		struct label_search search = { trail, file, &data->records[i] };
		struct suspect *suspect = NULL;

		if (pool_record_lives(search.record, device))
			suspect = add_suspect(trail, device, search.record->mrn, file->user);
		if (suspect && i < data->nr_unplaced && !proc_each_process(try_process, &search))
			suspect->unplaced = true;
	}
	if (data->seeds[POOL_SEED_DIR])
		add_seeds(trail, data->seeds);
}

static void add_own_ledger(const struct pool_ledger_file *file, void *arg)
{
	struct trail *trail = arg;

	trail->has_ledger = true;
	trail->in_full |= file->data.seeds[POOL_SEED_DIR] && !file->data.restricted;
	add_ledger(trail, file);
}

/* A relay has the grants of its parent's pool. If it has stopped, that may be any. */
static void add_if_parent(const struct pool_ledger_file *file, void *arg)
{
	const struct pool_ledger_data *data = &file->data;
	struct trail *trail = arg;
	bool parent = !trail->answered && !trail->has_ledger;

	for (unsigned int i = 0; trail->answered && i < data->nr_records; i++)
		parent |= data->records[i].pool == ((const struct row *)trail->offer)->id;
	if (parent && strcmp(file->name, trail->name))
		add_ledger(trail, file);
}

static bool is_in(const struct pool_dirs *dirs, const char *dir)
{
	for (unsigned int i = 0; i < dirs->count; i++)
		if (!strcmp(dirs->path[i], dir))
			return true;
	return false;
}

int trail_find(struct trail *trail, const char *name, struct pool_dirs *dirs)
{
	uint32_t seeds[POOL_NR_SEEDS];

	*trail = (struct trail){ .name = name };
	if (census_list(name, dirs, &trail->entries))
		return -1;
	for (const struct rdma_share_entry *entry = trail->entries; entry; entry = entry->next) {
		const struct rdma_share_registration *reg = entry->registrations;
		const struct row *row = (const struct row *)entry;

		if (!is_in(dirs, entry->directory))
			continue;
		if (!trail->offer) {
			trail->offer = entry;
			trail->answered = row->generation == UINT64_MAX;
		}
		if (row->tag)
			add_tag(trail, row->tag);
		for (; reg; reg = reg->next)
			if (!(reg->flags & RDMA_SHARE_LIST_REVOKED))
				add_suspect(trail, reg->device, reg->mrn, reg->uid);
	}

	/* That directory may have gone, and XDG_RUNTIME_DIR with it. */
	if (!dirs->chosen && geteuid() && access(secure_getenv("XDG_RUNTIME_DIR") ?: "", F_OK))
		add_tag(trail, pool_offer_tag(pool_user_seed(geteuid()), name));
	for (unsigned int i = 0; i < dirs->count; i++) {
		pool_dir_seeds(dirs->path[i], seeds);
		add_seeds(trail, seeds);
		pool_each_ledger(dirs->path[i], name, add_own_ledger, trail);
	}
	for (unsigned int i = 0; i < dirs->count; i++)
		trail->barred |= !pool_each_ledger(dirs->path[i], NULL, add_if_parent, trail);
	return trail->failed ? pool_no_memory(NULL) : 0;
}

static int count_dir(int count, char first[PATH_MAX], const char *dir)
{
	if (count)
		return strcmp(first, dir) ? 2 : count;
	snprintf(first, PATH_MAX, "%s", dir);
	return 1;
}

int trail_elsewhere(const struct trail *trail, char dir[PATH_MAX])
{
	char pattern[2 * POOL_NAME_MAX + 64];
	glob_t found = {};
	int count = 0;

	for (const struct rdma_share_entry *entry = trail->entries; entry; entry = entry->next)
		if (!strcmp(entry->state, "elsewhere"))
			count = count_dir(count, dir, entry->directory);

	/* A relay has no label, nor has a server that has gone. */
	snprintf(pattern, sizeof(pattern), "/run/user/*/rdma-share/{%s,.%s.*.ledger}", trail->name,
		 trail->name);
	if (!glob(pattern, GLOB_BRACE, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc; i++)
			count = count_dir(count, dir, dirname(found.gl_pathv[i]));
	globfree(&found);
	return count;
}

void trail_free(struct trail *trail)
{
	rdma_share_free_list(trail->entries);
	free(trail->suspects);
}
