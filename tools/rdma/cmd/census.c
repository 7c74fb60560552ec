// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Sockets name the pools that have a server, labels name those that have lost
 * it, tags name a restricted offer that has, and fdinfo shows who holds what.
 */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <rdma-share/pool.h>

#include "../pool/tag.h"
#include "census.h"
#include "cmd.h"

#define ANSWER_TIMEOUT_MS	5000

struct census {
	const char *only;
	struct pool_dirs dirs;
	uint64_t tags[2];	/* of an offer named @only, in each of @dirs */
	struct entry *entries;
	struct region *regions;
	pid_t pid;		/* of the process being read */
};

static void *need(void *allocated)
{
	if (!allocated)
		cmd_die("out of memory");
	return allocated;
}

static struct region *region_of(struct census *census, const struct proc_hold *hold)
{
	struct region *region;

	for (region = census->regions; region; region = region->next) {
		if (region->id.mrn != hold->mrn || strcmp(region->id.device, hold->device))
			continue;
		if (region->id.revoked)
			region->id = *hold;
		return region;
	}
	region = need(calloc(1, sizeof(*region)));
	region->id = *hold;
	region->next = census->regions;
	census->regions = region;
	return region;
}

/* Unnamed entries go last, and equal names stay in the order they came. */
static struct entry *add_entry(struct census *census, const char *name, const char *dir,
			       const char *state)
{
	struct entry *entry = need(calloc(1, sizeof(*entry)));
	struct entry **at = &census->entries;

	entry->name = name ? need(strdup(name)) : NULL;
	entry->dir = dir ? need(strdup(dir)) : NULL;
	entry->state = state;
	while (*at && (*at)->name && (!name || strcmp((*at)->name, name) <= 0))
		at = &(*at)->next;
	entry->next = *at;
	*at = entry;
	return entry;
}

static void describe(struct entry *entry, const struct pool_msg *msg, struct region *region)
{
	entry->has_msg = true;
	entry->msg = *msg;
	entry->region = region;
	if (!region)
		return;
	region->named = true;
	if (!(msg->flags & POOL_MSG_GRANTED)) {
		region->has_keys = true;
		region->lkey = msg->lkey;
		region->rkey = msg->rkey;
	}
}

static void ask_server(struct census *census, const char *dir, const char *name)
{
	struct region *region = NULL;
	struct pool_offer offer;
	struct proc_hold hold;
	const char *state;

	if (pool_offer_fetch_at(dir, name, ANSWER_TIMEOUT_MS, &offer)) {
		if (errno == ENOENT)
			return;
		state = errno == ECONNREFUSED ? "no-server" :
			errno == EACCES ? "no-permission" : "no-answer";
		add_entry(census, name, dir, state);
		return;
	}

	if (offer.fds[POOL_FD_EXPORT] < 0) {
		state = "not-shared";
	} else if (proc_own_export_hold(offer.fds[POOL_FD_EXPORT], &hold)) {
		state = "serving";
		region = region_of(census, &hold);
	} else {
		state = "no-device";
	}
	describe(add_entry(census, name, dir, state), &offer.msg, region);
	pool_offer_close(&offer);
}

static bool wanted(const struct census *census, const char *name)
{
	return pool_name_valid(name) && (!census->only || !strcmp(census->only, name));
}

static void ask_servers(struct census *census, const char *path)
{
	char real[PATH_MAX];
	DIR *dir = realpath(path, real) ? opendir(real) : NULL;
	struct dirent *file;
	struct stat st;

	if (!dir && errno == ENOENT)
		return;
	if (!dir)
		cmd_die("cannot read %s: %m; check its permissions and RDMA_SHARE_DIR", path);
	while ((file = readdir(dir)))
		if (wanted(census, file->d_name) && !fstatat(dirfd(dir), file->d_name, &st, 0) &&
		    S_ISSOCK(st.st_mode))
			ask_server(census, real, file->d_name);
	closedir(dir);
}

/* An offer that has stopped is known only by its clients' grants. */
static void name_by_tag(struct census *census, const struct proc_hold *hold, struct region *region)
{
	const struct pool_msg msg = {
		.flags = POOL_MSG_GRANTED,
		.offset = hold->grant.offset,
		.length = hold->grant.length,
		.access = hold->grant.access,
	};

	for (unsigned int i = 0; census->only && i < census->dirs.count; i++) {
		char dir[PATH_MAX];
		struct entry *entry = census->entries;

		if ((hold->tag & POOL_TAG_OFFER) != census->tags[i])
			continue;
		if (!realpath(census->dirs.path[i], dir))
			strcpy(dir, census->dirs.path[i]);
		while (entry &&
		       (strcmp(entry->dir, dir) || (entry->has_msg && entry->region != region)))
			entry = entry->next;
		entry = entry ?: add_entry(census, census->only, dir, "no-server");
		if (!entry->has_msg)
			describe(entry, &msg, region);
	}
}

static int count_hold(const struct proc_hold *hold, void *arg)
{
	struct census *census = arg;
	struct region *region = region_of(census, hold);
	const struct proc_range *range = hold->view.length ? &hold->view :
					 hold->grant.length ? &hold->grant : &hold->mr;
	struct holder *holder = region->holders;

	name_by_tag(census, hold, region);
	if (!holder || holder->pid != census->pid) {
		holder = need(calloc(1, sizeof(*holder)));
		holder->next = region->holders;
		region->holders = holder;
		region->nr_holders++;
	}
	if (!holder->end || (holder->revoked && !hold->revoked))
		*holder = (struct holder){ .next = holder->next, .pid = census->pid,
					   .start = range->offset, .revoked = hold->revoked };
	if (hold->revoked != holder->revoked)
		return 0;

	if (hold->view.length)
		holder->views++;
	else if (hold->is_handle)
		holder->handles++;
	else
		holder->fds++;
	holder->access |= range->access;
	holder->start = MIN(holder->start, range->offset);
	holder->end = MAX(holder->end, range->offset + range->length);
	return 0;
}

static int count_fd(const struct proc_fd *fd, void *census)
{
	return proc_each_hold(fd, count_hold, census);
}

static void name_region(struct census *census, const struct pool_label *label,
			struct region *region)
{
	struct entry *entry;

	for (entry = census->entries; entry; entry = entry->next)
		if (!strcmp(entry->name, label->name) && !strcmp(entry->dir, label->dir) &&
		    (!entry->has_msg || entry->region == region))
			break;
	if (!entry) {
		char path[PATH_MAX + POOL_NAME_MAX + 2];

		/* The server may be using a directory other than this user's. */
		snprintf(path, sizeof(path), "%s/%s", label->dir, label->name);
		entry = add_entry(census, label->name, label->dir,
				  access(path, F_OK) ? "no-server" : "elsewhere");
	}
	if (!entry->has_msg)
		describe(entry, &label->msg, region);
}

static int read_label(const struct proc_fd *from, void *arg)
{
	struct census *census = arg;
	struct pool_label label;
	uid_t author;
	int fd = pool_label_open(from, &label, &author);

	if (fd < 0)
		return 0;
	close(fd);
	if (!wanted(census, label.name))
		return 0;
	for (struct region *region = census->regions; region; region = region->next)
		if (!region->id.revoked && pool_label_names(&label, author, &region->id))
			name_region(census, &label, region);
	return 0;
}

static int read_process(pid_t pid, void *arg)
{
	struct census *census = arg;

	census->pid = pid;
	if (pid == getpid())
		return 0;
	proc_each_fd(pid, count_fd, census);
	/* Only a holder has a label that names anything. */
	for (struct region *region = census->regions; region; region = region->next)
		if (region->holders && region->holders->pid == pid)
			return proc_each_fd(pid, read_label, census);
	return 0;
}

struct entry *census_take(const char *name)
{
	struct census census = { .only = name };
	struct pool_dirs *dirs = &census.dirs;

	if ((name && pool_name_check(name)) || pool_dirs_get(dirs))
		cmd_die("%s", rdma_share_last_error());
	for (unsigned int i = 0; i < dirs->count; i++) {
		ask_servers(&census, dirs->path[i]);
		census.tags[i] = name ? pool_offer_tag(dirs->path[i], name) : 0;
	}
	proc_each_process(read_process, &census);

	for (struct region *region = census.regions; region; region = region->next) {
		if (!region->named && (name || region->id.revoked))
			continue;
		if (!region->named)
			add_entry(&census, NULL, NULL, "unnamed")->region = region;
		if (!region->has_keys)
			region->has_keys = netlink_keys(region->id.device, region->id.mrn,
							&region->lkey, &region->rkey);
	}
	return census.entries;
}

static bool is_served(const struct entry *entries, const struct region *region)
{
	for (; entries; entries = entries->next)
		if (entries->region == region && !strcmp(entries->state, "serving"))
			return true;
	return false;
}

const char *census_strays(void)
{
	struct entry *entries = census_take(NULL);
	static char text[512];
	size_t used = 0;

	for (struct entry *entry = entries; entry; entry = entry->next) {
		if (!entry->region || is_served(entries, entry->region))
			continue;
		for (struct holder *holder = entry->region->holders; holder; holder = holder->next)
			if (!holder->revoked && holder->fds + holder->views && used < sizeof(text))
				used += snprintf(text + used, sizeof(text) - used, "%s%d",
						 used ? ", " : "", holder->pid);
	}
	if (used >= sizeof(text))
		strcpy(strrchr(text, ','), "");
	return text;
}
