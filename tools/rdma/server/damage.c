// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Only the kernel can tell that no page has been lost, in a time that grows with
 * the pool. Its answer holds until the file changes, and there are two signs of that.
 *
 * An inotify event is the better, as writing through a mapping makes none. But a
 * user has few inotify instances, and the fd that memfd_create() returns is mute.
 * Otherwise there is the change time, which tmpfs sets after it has taken pages out.
 * hugetlbfs does not, and is then asked about for every client.
 */
#include <sys/inotify.h>
#include <sys/stat.h>
#include <time.h>
#include <rdma-share/verbs.h>

#include "../pool/fd.h"
#include "damage.h"
#include "memory.h"

#define WORTH_A_WATCH	(64 << 20)

static int64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static int64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return nanoseconds(time);
}

int pool_compare_pages(const struct pool_source *source, const struct pool_adapter *adapter)
{
	/* With the MR's ordering it takes no translation entries, and no device refuses it. */
	struct rdma_share_range all = {
		.length = adapter->keys.hold.mr.length,
		.access = source->offer.msg.access & IBV_ACCESS_RELAXED_ORDERING,
	};
	struct ibv_mr *view;

	view = rdma_share_view_mapping(adapter->pd, adapter->keys.fd, &all, source->map.addr);
	return view ? ibv_dereg_mr(view) : errno;
}

static bool has_gone(const struct pool_source *source, const struct stat *file)
{
	const char *path = source->config->attr.file;
	struct stat st;

	if (!source->named)
		return false;
	/* A relay does not know the path. */
	if (!path || stat(path, &st))
		return !file->st_nlink;
	return st.st_dev != file->st_dev || st.st_ino != file->st_ino;
}

bool pool_file_has_gone(const struct pool_source *source)
{
	struct stat st;

	return !fstat(source->offer.fds[POOL_FD_FILE], &st) && has_gone(source, &st);
}

static void watch(struct pool_source *source, uint64_t length)
{
	char path[32];

	if (source->watch_fd >= 0 || !source->audible || length < WORTH_A_WATCH)
		return;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", source->offer.fds[POOL_FD_FILE]);
	source->watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (inotify_add_watch(source->watch_fd, path, IN_MODIFY) < 0)
		pool_close(&source->watch_fd);
}

static bool has_heard(const struct pool_source *source)
{
	/* Like events are merged, so one read takes them all. */
	struct inotify_event events[8];

	return source->watch_fd >= 0 && read(source->watch_fd, events, sizeof(events)) > 0;
}

static bool is_known_whole(struct pool_source *source, int64_t changed, bool exact)
{
	if (source->watch_fd < 0)
		return source->whole_at && source->whole_at == changed &&
		       !(exact && source->hugetlb);
	if (has_heard(source))
		source->whole_at = 0;
	return source->whole_at;
}

/* What whole_at becomes if the MRs turn out to have the pages that the file has now */
static int64_t stamp(struct pool_source *source, uint64_t length, int64_t changed)
{
	watch(source, length);
	source->hugetlb = pool_hugetlb_size(source->offer.fds[POOL_FD_FILE]);
	/* A further change within one tick of the clock might leave the time as it is. */
	return source->watch_fd >= 0 || changed < now(CLOCK_REALTIME_COARSE) ? changed : 0;
}

int64_t pool_before_registering(struct pool_source *source, uint64_t length)
{
	struct stat st;

	source->whole_at = 0;
	has_heard(source);
	if (fstat(source->offer.fds[POOL_FD_FILE], &st))
		return 0;
	return stamp(source, length, nanoseconds(st.st_ctim));
}

void pool_all_registered(struct pool_source *source, int64_t stamp)
{
	source->whole_at = stamp;
	source->unchecked = 0;
}

static bool ask_kernel(struct pool_source *source, int64_t changed)
{
	int64_t whole_at = stamp(source, source->offer.msg.length, changed);
	int64_t start = now(CLOCK_MONOTONIC);
	int unchecked = 0;

	for_each_adapter(source) {
		int err = adapter->keys.mr ? pool_compare_pages(source, adapter) : 0;

		if (err == ESTALE)
			return true;
		unchecked = unchecked ?: err;
	}
	if (unchecked && !source->unchecked)
		pool_notice(source->config,
			    "clients must wait, as the view that checks the pool's pages cannot be made: %s",
			    rdma_share_strerror(unchecked));
	source->unchecked = unchecked;
	source->whole_at = unchecked ? 0 : whole_at;
	source->compare_after = start + 100 * (now(CLOCK_MONOTONIC) - start);
	return false;
}

bool pool_finds_damage(struct pool_source *source, bool exact)
{
	const struct pool_offer *offer = &source->offer;
	struct stat st;

	if ((offer->msg.flags & POOL_MSG_DAMAGED) || fstat(offer->fds[POOL_FD_FILE], &st))
		return false;
	if (pool_lacks_pages(&st, offer->msg.length) || has_gone(source, &st))
		return true;
	if (is_known_whole(source, nanoseconds(st.st_ctim), exact) ||
	    (!exact && now(CLOCK_MONOTONIC) < source->compare_after))
		return false;
	return ask_kernel(source, nanoseconds(st.st_ctim));
}
