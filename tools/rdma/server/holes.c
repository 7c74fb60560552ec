// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "memory.h"

static int add(struct pool_holes *holes, off_t start, off_t end)
{
	struct pool_hole *more = holes->holes;

	if (!(holes->count & (holes->count - 1)))
		more = reallocarray(more, 2 * holes->count + 1, sizeof(*more));
	if (pool_no_memory(more))
		return -1;
	holes->holes = more;
	more[holes->count++] = (struct pool_hole){ start, end };
	return 0;
}

int pool_holes_note(struct pool_holes *holes, int fd, off_t from, off_t to)
{
	off_t page = pool_hugetlb_size(fd) ?: (uint64_t)getpagesize(), end;
	/* Seeking would move the offset of every client's fd. */
	scoped_fd own = pool_reopen(fd, O_RDONLY);
	struct stat st;

	if (fstat(own, &st))
		return pool_fail(errno, "cannot examine the pool's memory: %m");
	holes->size = st.st_size;
	from = roundup(from, page);
	to = roundup(to, page);
	/* hugetlbfs does not say where its holes are. Pages from fallocate() look like holes. */
	if (st.st_blocks * 512 <= from)
		return add(holes, from, to);
	if (st.st_blocks * 512 >= to)
		return 0;

	while (from < st.st_size && (from = lseek(own, from, SEEK_HOLE)) >= 0) {
		from = roundup(from, page);
		end = lseek(own, from, SEEK_DATA);
		end = end < 0 ? to : MIN(end, to);
		if (from < end && add(holes, from, end))
			return -1;
		if (end == to)
			return 0;
		from = end;
	}
	from = roundup(st.st_size, page);
	return from < to ? add(holes, from, to) : 0;
}

static bool is_zero(int fd, off_t at, off_t length)
{
	char bytes[4096];

	for (off_t end = at + length; at < end; at += sizeof(bytes)) {
		ssize_t len = pread(fd, bytes, sizeof(bytes), at);

		if (len < 0 || (len && (*bytes || memcmp(bytes, bytes + 1, len - 1))))
			return false;
	}
	return true;
}

/* A page that someone has written to meanwhile stays. Returns whether none did. */
static bool punch(int fd, struct pool_hole hole, off_t page)
{
	bool all = true;

	for (off_t at = hole.start; (at = lseek(fd, at, SEEK_DATA)) >= 0 && at < hole.end;
	     at += page)
		if (!is_zero(fd, at, page) ||
		    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, page))
			all = false;
	return all;
}

void pool_holes_restore(struct pool_holes *holes, int fd)
{
	int err = errno;
	scoped_fd own = holes->count ? pool_reopen(fd, O_RDWR) : -1;
	off_t page = pool_hugetlb_size(own) ?: (uint64_t)getpagesize();
	bool all = own >= 0;

	for (size_t i = 0; i < holes->count; i++)
		all &= punch(own, holes->holes[i], page);
	/* A memfd of ours is sealed against shrinking, which leaves a tail that nobody maps. */
	if (all && holes->holes[holes->count - 1].end > roundup(holes->size, page))
		all = !ftruncate(own, holes->size);
	pool_holes_forget(holes);
	errno = err;
}

void pool_holes_cut(int fd, off_t length, off_t size)
{
	struct pool_holes holes = { .size = length };

	if (!add(&holes, roundup(length, getpagesize()), roundup(size, getpagesize())))
		pool_holes_restore(&holes, fd);
}

void pool_free_tail(int fd, off_t length)
{
	const int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
	off_t huge = pool_hugetlb_size(fd), at = roundup(length, huge ?: getpagesize());
	struct stat st;

	if (fstat(fd, &st) || st.st_blocks * 512 <= at)
		return;
	/* A huge page that is only reserved stays so, unless it is allocated first. */
	for (off_t step = huge ?: st.st_size; at < st.st_size; at += step) {
		if (huge)
			fallocate(fd, FALLOC_FL_KEEP_SIZE, at, step);
		fallocate(fd, mode, at, step);
	}
}

void pool_holes_forget(struct pool_holes *holes)
{
	free(holes->holes);
	*holes = (struct pool_holes){};
}
