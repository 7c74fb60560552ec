// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The libc calls that can discard pages of a file. After one of them, the
 * program's mapping gets new pages while the pool's MR keeps the old, so a new
 * view would not show what the program sees.
 *
 * Each makes the call first, and keeps its result and errno.
 */

/* With these, the headers would rename the functions defined here. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#undef _TIME_BITS

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shim.h"

static void discarded(const char *cause, int fd, const char *path,
		      uint64_t offset, uint64_t length)
{
	struct stat64 st;
	int err = errno;

	if (!fstatat64(fd, path, &st, AT_EMPTY_PATH) && shim_is_pool_file(&st) &&
	    shim_overlaps_pool(offset, length))
		shim_stop_sharing(cause);
	errno = err;
}

static int truncated(int ret, int fd, const char *path, uint64_t size)
{
	if (!ret)
		discarded("truncating the file", fd, path, size, UINT64_MAX - size);
	return ret;
}

static int allocated(int ret, int fd, int mode, uint64_t offset, uint64_t length)
{
	if (!ret && (mode & ~FALLOC_FL_KEEP_SIZE))
		discarded("punching a hole", fd, "", offset, length);
	return ret;
}

static int opened(int fd, int flags)
{
	if (fd >= 0 && (flags & O_TRUNC) && !(flags & O_PATH))
		truncated(0, fd, "", 0);
	return fd;
}

static FILE *fopened(FILE *file, const char *mode)
{
	if (file && *mode == 'w')
		opened(fileno(file), O_TRUNC);
	return file;
}

int madvise(void *addr, size_t length, int advice)
{
	int ret = NEXT(madvise)(addr, length, advice);
	struct shim_mapping map;
	int err = errno;

	/* With ENOMEM, the parts of the range that are mapped were removed. */
	if (advice == MADV_REMOVE && (!ret || err == ENOMEM) && shim_pool() &&
	    (shim_find_mapping(addr, length, &map) || map.in_pool))
		shim_stop_sharing("MADV_REMOVE");
	errno = err;
	return ret;
}

int truncate(const char *path, off_t size)
{
	return truncated(NEXT(truncate)(path, size), AT_FDCWD, path, size);
}

int truncate64(const char *path, off64_t size)
{
	return truncated(NEXT(truncate64)(path, size), AT_FDCWD, path, size);
}

int ftruncate(int fd, off_t size)
{
	return truncated(NEXT(ftruncate)(fd, size), fd, "", size);
}

int ftruncate64(int fd, off64_t size)
{
	return truncated(NEXT(ftruncate64)(fd, size), fd, "", size);
}

int fallocate(int fd, int mode, off_t offset, off_t length)
{
	return allocated(NEXT(fallocate)(fd, mode, offset, length), fd, mode,
			 offset, length);
}

int fallocate64(int fd, int mode, off64_t offset, off64_t length)
{
	return allocated(NEXT(fallocate64)(fd, mode, offset, length), fd, mode,
			 offset, length);
}

static mode_t open_mode(int flags, va_list args)
{
	if ((flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE)
		return va_arg(args, mode_t);
	return 0;
}

/* In a function like open(), the argument after the one named flags. */
#define MODE_ARGUMENT() ({					\
	va_list args;						\
	mode_t mode;						\
								\
	va_start(args, flags);					\
	mode = open_mode(flags, args);				\
	va_end(args);						\
	mode;							\
})

int open(const char *path, int flags, ...)
{
	return opened(NEXT(open)(path, flags, MODE_ARGUMENT()), flags);
}

int open64(const char *path, int flags, ...)
{
	return opened(NEXT(open64)(path, flags, MODE_ARGUMENT()), flags);
}

int openat(int dir_fd, const char *path, int flags, ...)
{
	return opened(NEXT(openat)(dir_fd, path, flags, MODE_ARGUMENT()), flags);
}

int openat64(int dir_fd, const char *path, int flags, ...)
{
	return opened(NEXT(openat64)(dir_fd, path, flags, MODE_ARGUMENT()), flags);
}

int __open_2(const char *path, int flags)
{
	return opened(NEXT(__open_2)(path, flags), flags);
}

int __open64_2(const char *path, int flags)
{
	return opened(NEXT(__open64_2)(path, flags), flags);
}

int __openat_2(int dir_fd, const char *path, int flags)
{
	return opened(NEXT(__openat_2)(dir_fd, path, flags), flags);
}

int __openat64_2(int dir_fd, const char *path, int flags)
{
	return opened(NEXT(__openat64_2)(dir_fd, path, flags), flags);
}

int creat(const char *path, mode_t mode)
{
	return opened(NEXT(creat)(path, mode), O_TRUNC);
}

int creat64(const char *path, mode_t mode)
{
	return opened(NEXT(creat64)(path, mode), O_TRUNC);
}

int shm_open(const char *name, int flags, mode_t mode)
{
	return opened(NEXT(shm_open)(name, flags, mode), flags);
}

FILE *fopen(const char *path, const char *mode)
{
	return fopened(NEXT(fopen)(path, mode), mode);
}

FILE *fopen64(const char *path, const char *mode)
{
	return fopened(NEXT(fopen64)(path, mode), mode);
}

FILE *freopen(const char *path, const char *mode, FILE *file)
{
	return fopened(NEXT(freopen)(path, mode, file), mode);
}

FILE *freopen64(const char *path, const char *mode, FILE *file)
{
	return fopened(NEXT(freopen64)(path, mode, file), mode);
}
