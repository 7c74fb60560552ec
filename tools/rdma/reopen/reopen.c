// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Opening /proc/self/fd/N checks the file's permissions afresh, so RDMA_SHARE_FILE
 * would not open for a user who has the pool only from its server. For such a
 * user, "rdma-share run" preloads this too. It asks the server for another fd, which
 * has an offset of its own, or failing that copies the one that the process has.
 */

/* With these, the headers would rename the functions defined here. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#undef _TIME_BITS

#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "../pool/fd.h"
#include "../pool/offer.h"
#include "../run/environment.h"
#include "fortify.h"

#define SERVER_TIMEOUT_MS	5000

/* Looked up once, because dlsym() clears the program's dlerror(). */
#define NEXT(fn) ({						\
	static void *_Atomic next;				\
								\
	if (!next)						\
		next = dlsym(RTLD_NEXT, #fn);			\
	(typeof(fn) *)next;					\
})

static bool is_alike(int fd, int other)
{
	struct stat a, b;

	return !fstat(fd, &a) && !fstat(other, &b) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino && !((fcntl(fd, F_GETFL) ^ fcntl(other, F_GETFL)) & O_ACCMODE);
}

/* Returns an fd like @fd, or -1. */
static int ask_server(int fd)
{
	struct pool_offer offer;
	struct run_env env;
	int file = -1;

	run_env_get(&env);
	for (const struct run_pool *p = env.pools; file < 0 && p < env.pools + env.nr_pools; p++) {
		if (!run_fd_is(&p->file, fd) ||
		    pool_offer_fetch(p->name, SERVER_TIMEOUT_MS, &offer))
			continue;
		if (is_alike(fd, offer.fds[POOL_FD_FILE]))
			pool_move_fd(&file, &offer.fds[POOL_FD_FILE]);
		pool_offer_close(&offer);
	}
	return file;
}

static int or_copy(int result, const char *path, int flags)
{
	int fd, mode, end = 0;
	scoped_fd own = -1;

	if (result >= 0 || errno != EACCES || (flags & O_TRUNC) ||
	    sscanf(path, "/proc/self/fd/%d%n", &fd, &end) != 1 || path[end])
		return result;

	mode = fcntl(fd, F_GETFL) & O_ACCMODE;
	errno = EACCES;
	if (mode != O_RDWR && mode != (flags & O_ACCMODE))
		return -1;
	own = ask_server(fd);
	fd = own < 0 ? fd : own;
	if (lseek(fd, 0, SEEK_SET)) {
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
