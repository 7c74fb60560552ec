// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How a process comes into a run, and how the command leaves it. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "../pool/fd.h"
#include "shim.h"

static struct handover handover;
static void (*next_exit)(int status) __attribute__((noreturn));

static void load(void)
{
	handover_get(&handover);
	next_exit = dlsym(RTLD_NEXT, "_exit");
}

/* Another library's constructor may call us before ours has run. */
const struct handover *shim_handover(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return &handover;
}

const struct run *shim_run(unsigned int flags)
{
	const struct handover *h = shim_handover();

	for (unsigned int i = 0; i < h->nr_runs; i++)
		if (h->runs[i].flags & flags)
			return &h->runs[i];
	return NULL;
}

/* A program that was started with its fds closed may outlive the rest of the run. */
static void restore_lifeline(const struct run *run)
{
	struct sockaddr_un keeper, peer;
	socklen_t size = sizeof(peer);
	scoped_fd sock = -1;

	if (!getpeername(run->lifeline, (struct sockaddr *)&peer, &size) &&
	    size == link_address(run, &keeper) && !memcmp(&peer, &keeper, size))
		return;
	sock = link_hold(run);
	if (sock >= 0)
		fcntl(sock, F_DUPFD, run->lifeline);
}

/* This is before the program can clear its environment, or has threads. */
static __attribute__((constructor)) void enter(void)
{
	const struct handover *h = shim_handover();
	int err = errno;

	for (unsigned int i = 0; i < h->nr_runs; i++)
		restore_lifeline(&h->runs[i]);
	for (unsigned int i = 0; i < h->nr_pools; i++)
		pool_restore_file(&h->pools[i]);
	errno = err;
}

/* The keeper would see the command exit, but only after the shell has gone on. */
static __attribute__((destructor)) void leave(void)
{
	const struct handover *h = shim_handover();

	for (unsigned int i = h->nr_runs; i--;)
		if ((h->runs[i].flags & (RUN_VERBOSE | RUN_STRICT)) && h->runs[i].pid == getpid())
			link_ask(&h->runs[i], LINK_SUMMARY, 0);
}

/* Some shells end this way, which runs no destructor. */
void _exit(int status)
{
	leave();
	next_exit(status);
}
