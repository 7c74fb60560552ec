// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What /proc tells: fdinfo shows who holds what, and labels and tags give it names. */
#include <string.h>
#include <sys/param.h>

#include "../pool/fd.h"
#include "census.h"

/* A whole MR that the process has an export fd for */
struct export {
	struct export *next;
	struct proc_hold hold;
	struct region *region;
};

struct scan {
	struct census *census;
	int64_t deadline;	/* if the census is brief */
	pid_t pid;
	struct export *exports;
	bool has_label;
};

static void note_tag(struct census *census, const struct proc_hold *hold, struct region *region)
{
	uint64_t tag = hold->tag & POOL_TAG_OFFER;

	for (struct tagged *tagged = census->tagged; tagged; tagged = tagged->next) {
		if ((tag != tagged->tags[POOL_SEED_DIR] && tag != tagged->tags[POOL_SEED_PATH]) ||
		    (hold->revoked && !census->only))
			continue;
		tagged->grant = hold->grant;
		census_link(census, &tagged->links, region);
	}
}

static int count_hold(const struct proc_hold *hold, void *arg)
{
	const struct proc_range *range = hold->view.length ? &hold->view :
					 hold->grant.length ? &hold->grant : &hold->mr;
	const struct rdma_share_holder one = {
		.pid = ((struct scan *)arg)->pid,
		.flags = hold->revoked ? RDMA_SHARE_LIST_REVOKED : 0,
		.access = range->access,
		.offset = range->offset,
		.length = range->length,
		.fds = !hold->view.length && !hold->is_handle,
		.handles = !hold->view.length && hold->is_handle,
		.views = !!hold->view.length,
	};
	struct scan *scan = arg;
	struct census *census = scan->census;
	struct region *region = census_region(census, hold);
	struct rdma_share_holder *holder;
	struct export *export;

	if (!region)
		return -1;
	if (hold->tag)
		note_tag(census, hold, region);
	export = one.fds && !hold->grant.length ? census_alloc(census, sizeof(*export)) : NULL;
	if (export) {
		*export = (struct export){ scan->exports, *hold, region };
		scan->exports = export;
	}

	if (region->holders && region->holders->pid == scan->pid) {
		census_merge_holder(region->holders, &one);
		return 0;
	}
	holder = census_alloc(census, sizeof(*holder));
	if (!holder)
		return -1;
	*holder = one;
	holder->next = region->holders;
	region->holders = holder;
	return 0;
}

void census_merge_holder(struct rdma_share_holder *to, const struct rdma_share_holder *from)
{
	uint64_t end = MAX(to->offset + to->length, from->offset + from->length);
	struct rdma_share_holder *next = to->next;

	/* What was revoked is described only if there is nothing else. */
	if ((to->flags ^ from->flags) & RDMA_SHARE_LIST_REVOKED) {
		if (to->flags & RDMA_SHARE_LIST_REVOKED)
			*to = *from;
		to->next = next;
		return;
	}
	to->flags |= from->flags;
	to->access |= from->access;
	to->offset = MIN(to->offset, from->offset);
	to->length = end - to->offset;
	to->fds += from->fds;
	to->handles += from->handles;
	to->views += from->views;
}

static int count_fd(const struct proc_fd *fd, void *arg)
{
	struct scan *scan = arg;

	if (scan->census->counting_ms && !pool_ms_left(scan->deadline))
		return -1;
	scan->has_label |= !strcmp(fd->link, POOL_LABEL_LINK);
	return proc_each_hold(fd, count_hold, scan);
}

/* The server may be using a directory other than this user's. */
static bool has_socket(const struct pool_label *label)
{
	char path[PATH_MAX + POOL_NAME_MAX + 2];

	snprintf(path, sizeof(path), "%s/%s", label->dir, label->name);
	return !access(path, F_OK);
}

static int read_label(const struct proc_fd *from, void *arg)
{
	struct scan *scan = arg;
	struct census *census = scan->census;
	struct pool_label label;
	struct row *entry;
	uid_t author;
	scoped_fd fd = pool_label_open(from, &label, &author);

	if (fd < 0 || !census_wants(census, label.name))
		return 0;
	/* How far a brief census gets must not decide which pools it has. */
	if (census->counting_ms && !census_has_name(census, label.name, label.dir))
		return 0;
	entry = census_entry(census, label.name, label.dir, label.more.id, label.msg.file_ino);
	if (!entry)
		return -1;
	if (!entry->has_socket && has_socket(&label))
		entry->pub.state = "elsewhere";
	if (label.generation >= entry->generation) {
		label.msg.flags = label.flags & POOL_LABEL_RESTRICTED ? POOL_MSG_GRANTED : 0;
		census_describe(entry, &label.msg, &label.more);
		entry->generation = label.generation + 1;
	}

	for (struct export *export = scan->exports; export; export = export->next) {
		int i = pool_label_device_of(&label, author, &export->hold);
		struct region *region = export->region;

		if (i < 0 ||
		    (!label.devices[i].mr_id && strcmp(label.devices[i].name, export->hold.device)))
			continue;
		census_link(census, &entry->links, region);
		for (unsigned int reg = 0; !region->has_keys && reg < label.more.nr_regs; reg++) {
			region->has_keys = !strcmp(label.more.regs[reg].device,
						   label.devices[i].name);
			region->lkey = label.more.regs[reg].lkey;
			region->rkey = label.more.regs[reg].rkey;
		}
	}
	return 0;
}

static int read_process(pid_t pid, void *blank)
{
	struct scan scan = *(struct scan *)blank;
	struct census *census = scan.census;

	scan.pid = pid;
	census->saw_all = census->saw_all && !proc_is_hidden(pid);
	return proc_each_fd(pid, count_fd, &scan) ?:
	       scan.has_label ? proc_each_fd(pid, read_label, &scan) : 0;
}

void census_read_processes(struct census *census)
{
	struct scan blank = { .census = census, .deadline = pool_deadline(census->counting_ms) };

	census->saw_all = proc_shows_all();
	/* A brief census counts all of the holders, or none. */
	if (census->counting_ms && !census->saw_all)
		return;
	if (proc_each_process(read_process, &blank))
		census->saw_all = false;
}
