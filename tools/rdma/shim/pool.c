// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The pool that this program runs with, and whether it is still shared. */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shim.h"

static struct handover handover;
static atomic_uchar *stopped;

/* A process that did not inherit the flag shares a new one with its forks. */
static void *map_flag(void)
{
	const int prot = PROT_READ | PROT_WRITE;
	struct stat st;

	if (!fstat(handover.flag_fd, &st) && st.st_dev == handover.flag_dev &&
	    st.st_ino == handover.flag_ino)
		return mmap(NULL, 1, prot, MAP_SHARED, handover.flag_fd, 0);
	return mmap(NULL, 1, prot, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void load(void)
{
	int err = errno;

	if (handover_get(&handover)) {
		void *flag = map_flag();

		if (flag == MAP_FAILED)
			shim_say("cannot share pool '%s': %m", handover.name);
		else
			stopped = flag;
	}
	errno = err;
}

/* Another library's constructor may call us before ours has run. */
const struct handover *shim_pool(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return stopped ? &handover : NULL;
}

/* Before the program can close our fds or clear its environment. */
static __attribute__((constructor)) void load_early(void)
{
	shim_pool();
}

bool shim_is_pool_file(const struct stat64 *st)
{
	const struct handover *pool = shim_pool();

	return pool && st->st_dev == pool->file_dev && st->st_ino == pool->file_ino;
}

bool shim_overlaps_pool(uint64_t offset, uint64_t length)
{
	if (offset >= handover.offset)
		return length && offset - handover.offset < handover.length;
	return length > handover.offset - offset;
}

void shim_stop_sharing(const char *cause)
{
	if (!atomic_exchange(stopped, 1))
		shim_say("warning: %s discarded pages of pool '%s'; sharing has stopped",
			 cause, handover.name);
}

bool shim_stopped_sharing(void)
{
	return atomic_load(stopped);
}

/* One write(), so that lines from threads do not mix and stdio is left alone. */
void shim_say(const char *fmt, ...)
{
	int err = errno;
	char text[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	dprintf(STDERR_FILENO, "rdma-share: %s\n", text);
	errno = err;
}
