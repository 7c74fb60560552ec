// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Opening /proc/self/fd/N checks the file's permissions afresh, so RDMA_SHARE_FILE
 * would not open for a user who has the pool only from its server. For such a
 * user, "rdma-share run" preloads this too. It answers with a copy of the fd, which
 * gives nothing that the process did not have.
 */

/* With these, the headers would rename the functions defined here. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#undef _TIME_BITS

#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>

#include "../pool/fd.h"
#include "fortify.h"

/* Looked up once, because dlsym() clears the program's dlerror(). */
#define NEXT(fn) ({						\
	static void *_Atomic next;				\
								\
	if (!next)						\
		next = dlsym(RTLD_NEXT, #fn);			\
	(typeof(fn) *)next;					\
})

static int or_copy(int result, const char *path, int flags)
{
	int fd, mode, end = 0;

	if (result >= 0 || errno != EACCES || (flags & O_TRUNC) ||
	    sscanf(path, "/proc/self/fd/%d%n", &fd, &end) != 1 || path[end])
		return result;

	mode = fcntl(fd, F_GETFL) & O_ACCMODE;
	if ((mode != O_RDWR && mode != (flags & O_ACCMODE)) || lseek(fd, 0, SEEK_SET)) {
		errno = EACCES;
		return -1;
	}
	return fcntl(fd, flags & O_CLOEXEC ? F_DUPFD_CLOEXEC : F_DUPFD, 0);
}

static FILE *or_copy_stream(FILE *stream, const char *path, const char *mode)
{
	int fd;

	if (stream || *mode != 'r')
		return stream;
	fd = or_copy(-1, path, (strchr(mode, '+') ? O_RDWR : O_RDONLY) |
			       (strchr(mode, 'e') ? O_CLOEXEC : 0));
	stream = fd < 0 ? NULL : fdopen(fd, mode);
	if (!stream)
		pool_close(&fd);
	return stream;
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
	return or_copy(NEXT(open)(path, flags, MODE_ARGUMENT()), path, flags);
}

int open64(const char *path, int flags, ...)
{
	return or_copy(NEXT(open64)(path, flags, MODE_ARGUMENT()), path, flags);
}

int openat(int dir_fd, const char *path, int flags, ...)
{
	return or_copy(NEXT(openat)(dir_fd, path, flags, MODE_ARGUMENT()), path, flags);
}

int openat64(int dir_fd, const char *path, int flags, ...)
{
	return or_copy(NEXT(openat64)(dir_fd, path, flags, MODE_ARGUMENT()), path, flags);
}

int __open_2(const char *path, int flags)
{
	return or_copy(NEXT(__open_2)(path, flags), path, flags);
}

int __open64_2(const char *path, int flags)
{
	return or_copy(NEXT(__open64_2)(path, flags), path, flags);
}

int __openat_2(int dir_fd, const char *path, int flags)
{
	return or_copy(NEXT(__openat_2)(dir_fd, path, flags), path, flags);
}

int __openat64_2(int dir_fd, const char *path, int flags)
{
	return or_copy(NEXT(__openat64_2)(dir_fd, path, flags), path, flags);
}

FILE *fopen(const char *path, const char *mode)
{
	return or_copy_stream(NEXT(fopen)(path, mode), path, mode);
}

FILE *fopen64(const char *path, const char *mode)
{
	return or_copy_stream(NEXT(fopen64)(path, mode), path, mode);
}
