// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How a process comes into a run, and how the command leaves it. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "../pool/fd.h"
#include "shim.h"

static struct run_env env;
static void (*next_exit)(int status) __attribute__((noreturn));

static void load(void)
{
	run_env_get(&env);
	next_exit = dlsym(RTLD_NEXT, "_exit");
}

/* Another library's constructor may call us before ours has run. */
const struct run_env *shim_env(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return &env;
}

const struct run *shim_run(unsigned int flags)
{
	const struct run_env *env = shim_env();

	for (unsigned int i = 0; i < env->nr_runs; i++)
		if (env->runs[i].flags & flags)
			return &env->runs[i];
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
	const struct run_env *env = shim_env();
	int err = errno;

	for (unsigned int i = 0; i < env->nr_runs; i++)
		restore_lifeline(&env->runs[i]);
	for (unsigned int i = 0; i < env->nr_pools; i++)
		pool_restore_file(&env->pools[i]);
	errno = err;
}

/* The keeper would see the command exit, but only after the shell has gone on. */
static __attribute__((destructor)) void leave(void)
{
	const struct run_env *env = shim_env();

	for (unsigned int i = env->nr_runs; i--;)
		if ((env->runs[i].flags & (RUN_VERBOSE | RUN_STRICT)) &&
		    env->runs[i].pid == getpid())
			link_ask(&env->runs[i], LINK_SUMMARY, 0);
}

/* Some shells end this way, which runs no destructor. */
void _exit(int status)
{
	leave();
	next_exit(status);
}
