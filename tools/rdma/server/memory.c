// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <libgen.h>
#include <linux/magic.h>
#include <linux/memfd.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/pool.h"
#include "memory.h"

static void describe(struct pool_offer *offer, const struct pool_config *config,
		     const struct stat *st, uint64_t length, unsigned int access)
{
	if (config->attr.flags & RDMA_SHARE_SERVE_REMOTE_READ)
		access &= ~POOL_ACCESS_PEERS_WRITE;
	if (config->attr.flags & RDMA_SHARE_SERVE_RELAXED_ORDERING)
		access |= IBV_ACCESS_RELAXED_ORDERING;
	offer->msg.length = length;
	offer->msg.file_dev = st->st_dev;
	offer->msg.file_ino = st->st_ino;
	offer->msg.access = access;
}

uint64_t pool_hugetlb_size(int fd)
{
	struct statfs fs;

	return !fstatfs(fd, &fs) && (uint32_t)fs.f_type == HUGETLBFS_MAGIC ? fs.f_bsize : 0;
}

int pool_open_file(struct pool_offer *offer, const struct pool_config *config)
{
	const struct rdma_share_serve_attr *attr = &config->attr;
	scoped_fd path_fd = open(attr->file, O_PATH | O_CLOEXEC);
	unsigned int access = POOL_ACCESS_ALL;
	int *fd = &offer->fds[POOL_FD_FILE];
	struct statfs fs;
	struct stat st;

	if (path_fd < 0 || fstat(path_fd, &st) || fstatfs(path_fd, &fs))
		return pool_blame("file", errno, "cannot open %s: %m; give an existing file",
				  attr->file);
	if (!S_ISREG(st.st_mode))
		return pool_fail(EINVAL, "%s is not a regular file; use one on tmpfs or hugetlbfs",
				 attr->file);
	/* Writeback cannot cope with pages that stay pinned for writing. */
	if (fs.f_type != TMPFS_MAGIC && (uint32_t)fs.f_type != HUGETLBFS_MAGIC)
		return pool_fail(EOPNOTSUPP,
				 "%s is not on tmpfs or hugetlbfs, so it cannot stay pinned; copy it to /dev/shm or /dev/hugepages",
				 attr->file);
	if (config->hugetlb && fs.f_type == TMPFS_MAGIC)
		return pool_blame(attr->page_size ? "page_size" : "hugepages", EINVAL,
				  "%s is not on hugetlbfs; move it there, or do without huge pages",
				  attr->file);
	if (attr->page_size && attr->page_size != (uint64_t)fs.f_bsize)
		return pool_blame("page_size", EINVAL, "%s has pages of %ju KiB", attr->file,
				  (uintmax_t)fs.f_bsize / 1024);
	if (!st.st_size)
		return pool_fail(EINVAL, "%s is empty; give it a size with truncate(1)",
				 attr->file);

	*fd = pool_reopen(path_fd, O_RDWR);
	if (*fd < 0 && (attr->flags & RDMA_SHARE_SERVE_READ_ONLY)) {
		*fd = pool_reopen(path_fd, O_RDONLY);
		access = POOL_ACCESS_READ;
	}
	if (*fd < 0)
		return pool_blame("read_only", errno,
				  "cannot open %s: %m; serving needs write access, unless the offer is read-only",
				  attr->file);
	describe(offer, config, &st, st.st_size, access);
	return 0;
}

bool pool_is_named(int fd, const char *path)
{
	struct statfs fs;
	struct stat st;

	/* A link in /proc names an fd or a mapping, which can come to be another. */
	return !fstat(fd, &st) && st.st_nlink && !statfs(dirname(strdupa(path)), &fs) &&
	       fs.f_type != PROC_SUPER_MAGIC;
}

int pool_make_file(struct pool_offer *offer, const struct pool_config *config, const char *name)
{
	unsigned int flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
	uint64_t page = config->attr.page_size;
	int *fd = &offer->fds[POOL_FD_FILE];
	char title[POOL_NAME_MAX + 16];
	scoped_fd made = -1;
	struct stat st;

	if (config->hugetlb)
		flags |= MFD_HUGETLB | (page ? (unsigned int)__builtin_ctzll(page) : 0) <<
				       MFD_HUGE_SHIFT;
	snprintf(title, sizeof(title), "rdma-share:%s", name);
	made = memfd_create(title, flags);
	if (made < 0 && config->hugetlb)
		return pool_blame(page ? "page_size" : "hugepages",
				  errno == ENODEV ? EINVAL : errno,
				  "cannot make the pool's memory: %m; this system may have no such huge pages: see /sys/kernel/mm/hugepages");

	/* What is done through the first fd causes no inotify event. */
	*fd = made < 0 ? -1 : pool_reopen(made, O_RDWR);
	/* A memfd starts with mode 0777, which lets a reader reopen it to write. */
	if (*fd < 0 || fstat(*fd, &st) || fchmod(*fd, 0600) ||
	    fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL))
		return pool_fail(errno, "cannot make the pool's memory: %m");
	describe(offer, config, &st, roundup(config->attr.size, pool_hugetlb_size(*fd) ?: 1),
		 POOL_ACCESS_ALL);
	return 0;
}

int pool_extend_file(int fd, uint64_t length)
{
	struct stat st;

	if (!fstat(fd, &st) && ((uint64_t)st.st_size >= length || !ftruncate(fd, length)))
		return 0;
	if (errno == EPERM)
		return pool_fail(errno,
				 "the pool's memory is sealed at its size, as the first release of rdma-share left it; a larger pool must be a new one");
	return pool_fail(errno, "cannot give the pool's file %ju bytes: %m", (uintmax_t)length);
}

bool pool_lacks_pages(const struct stat *st, uint64_t length)
{
	return (uint64_t)st->st_size < length || (uint64_t)st->st_blocks * 512 < length;
}
