// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The file behind a pool, and its pages. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/mempolicy.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "error.h"
#include "fd.h"
#include "name.h"
#include "pool.h"

#define POPULATE_STEP	(32 << 20)
#define MAX_NODES	1024

static void describe(struct pool_msg *msg, const struct stat *st, uint64_t length,
		     unsigned int access)
{
	msg->length = length;
	msg->file_dev = st->st_dev;
	msg->file_ino = st->st_ino;
	msg->access = access;
}

int pool_open_file(struct pool *pool, const struct rdma_share_serve_attr *attr)
{
	scoped_fd path_fd = open(attr->file, O_PATH | O_CLOEXEC);
	int *fd = &pool->offer.fds[POOL_FD_FILE];
	unsigned int access = POOL_ACCESS_ALL;
	struct statfs fs;
	struct stat st;

	if (path_fd < 0 || fstat(path_fd, &st) || fstatfs(path_fd, &fs))
		return pool_fail(errno, "cannot open %s: %m; give --file an existing file",
				 attr->file);
	if (!S_ISREG(st.st_mode))
		return pool_fail(EINVAL, "%s is not a regular file; use one on tmpfs or hugetlbfs",
				 attr->file);
	/* Writeback cannot cope with pages that stay pinned for writing. */
	if (fs.f_type != TMPFS_MAGIC && (uint32_t)fs.f_type != HUGETLBFS_MAGIC)
		return pool_fail(EOPNOTSUPP,
				 "%s is not on tmpfs or hugetlbfs, so it cannot stay pinned; copy it to /dev/shm or /dev/hugepages",
				 attr->file);
	if ((attr->flags & RDMA_SHARE_SERVE_HUGEPAGES) && fs.f_type == TMPFS_MAGIC)
		return pool_fail(EINVAL,
				 "%s is not on hugetlbfs; move it there or drop --hugepages",
				 attr->file);
	if (!st.st_size)
		return pool_fail(EINVAL, "%s is empty; give it a size with 'truncate -s'",
				 attr->file);
	if (attr->size && attr->size != (uint64_t)st.st_size)
		return pool_fail(EINVAL,
				 "%s has %jd bytes, not %ju; drop --size, as a file is served whole",
				 attr->file, (intmax_t)st.st_size, (uintmax_t)attr->size);

	*fd = pool_reopen(path_fd, O_RDWR);
	if (*fd < 0 && (attr->flags & RDMA_SHARE_SERVE_READ_ONLY)) {
		*fd = pool_reopen(path_fd, O_RDONLY);
		access = POOL_ACCESS_READ;
	}
	if (*fd < 0)
		return pool_fail(errno,
				 "cannot open %s: %m; serving needs write access, or read access and --read-only",
				 attr->file);
	describe(&pool->offer.msg, &st, st.st_size, access);
	return 0;
}

static int no_huge_pages(uintmax_t length, uintmax_t page)
{
	return pool_fail(ENOMEM,
			 "not enough free huge pages: the pool needs %ju of %ju KiB; reserve them with 'sysctl vm.nr_hugepages=N'",
			 length / page, page / 1024);
}

int pool_make_file(struct pool *pool, const char *name,
		   const struct rdma_share_serve_attr *attr)
{
	bool huge = attr->flags & RDMA_SHARE_SERVE_HUGEPAGES;
	int *fd = &pool->offer.fds[POOL_FD_FILE];
	char title[POOL_NAME_MAX + 16];
	uintmax_t length = attr->size;
	struct stat st;

	snprintf(title, sizeof(title), "rdma-share:%s", name);
	*fd = memfd_create(title, MFD_CLOEXEC | MFD_ALLOW_SEALING | (huge ? MFD_HUGETLB : 0));
	if (*fd < 0 || fstat(*fd, &st))
		return pool_fail(errno, "cannot make the pool's memory: %m%s",
				 huge ? "; this system may have no huge pages" : "");
	if (huge)
		length = roundup(length, st.st_blksize);

	/* A memfd starts with mode 0777, which lets a reader reopen it to write. */
	if (fchmod(*fd, 0600) || ftruncate(*fd, length) ||
	    fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return pool_fail(errno, "cannot make a pool of %ju bytes: %m", length);
	describe(&pool->offer.msg, &st, length, POOL_ACCESS_ALL);
	return 0;
}

static int bind_node(struct rdma_share_pool *pub,
		     const struct rdma_share_serve_attr *attr, unsigned int flags)
{
	unsigned long mask[MAX_NODES / LONG_BIT] = {};
	unsigned int node = attr->numa_node;

	if (!(attr->comp_mask & RDMA_SHARE_SERVE_ATTR_NUMA_NODE))
		return 0;
	if (node < MAX_NODES)
		mask[node / LONG_BIT] = 1UL << (node % LONG_BIT);
	if (!syscall(SYS_mbind, pub->addr, pub->length, MPOL_BIND, mask, MAX_NODES + 1UL, flags))
		return 0;
	if (errno == EIO)
		return pool_fail(errno,
				 "pages of the file cannot move to NUMA node %u; stop its other users, or drop --numa-node",
				 node);
	return pool_fail(errno,
			 "cannot use NUMA node %u: %m; see /sys/devices/system/node/has_memory",
			 node);
}

int pool_populate(struct pool *pool, const struct rdma_share_serve_attr *attr)
{
	int advice = pool_writable(&pool->offer.msg) ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	uintmax_t length = pool->offer.msg.length, done = 0, step;
	struct sysinfo sys;
	struct statfs fs;
	bool huge;

	if (fstatfs(pool->offer.fds[POOL_FD_FILE], &fs) || sysinfo(&sys))
		return pool_fail(errno, "cannot examine the pool's memory: %m");
	huge = (uint32_t)fs.f_type == HUGETLBFS_MAGIC;
	/* Trying would only wake the OOM killer. */
	if (!huge && length / sys.mem_unit > sys.totalram)
		return pool_fail(ENOMEM,
				 "a pool of %ju MiB exceeds this machine's %ju MiB of memory; make it smaller",
				 length >> 20, (uintmax_t)sys.totalram * sys.mem_unit >> 20);
	if (pool_map(pool))
		return huge && errno == ENOMEM ? no_huge_pages(length, fs.f_bsize) : -1;
	if (bind_node(&pool->pub, attr, 0))
		return -1;

	while (done < length) {
		step = MIN(length - done, (uintmax_t)MAX(POPULATE_STEP, fs.f_bsize));
		if (madvise(pool->pub.addr + done, step, advice))
			return huge ? no_huge_pages(length, fs.f_bsize) :
				pool_fail(ENOMEM,
					  "no room for the pool's pages; free some memory, or enlarge the tmpfs that holds the file");
		done += step;
		if (attr->progress && attr->progress(attr->progress_arg, done, length))
			return pool_fail(ECANCELED, "interrupted before the pool was registered");
	}
	/* The pages that a file already had can be moved now that they are mapped. */
	return attr->file ? bind_node(&pool->pub, attr, MPOL_MF_MOVE | MPOL_MF_STRICT) : 0;
}
