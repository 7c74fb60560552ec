// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How a process comes into a run, and how the command leaves it. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "../pool/fd.h"
#include "../run/hatch.h"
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

int shim_keep_fd(const struct run_fd *known, int fd)
{
	int copy = run_fd_is(known, fd) ? fcntl(fd, F_DUPFD, known->fd) : -1;

	/* If its number was taken, the keeper still has it at the old one. */
	if (copy >= 0)
		((struct run_fd *)known)->moved = copy;
	return copy;
}

/* Nothing is opened before it is known to be that file. */
static int reopen(const struct run_fd *known, const char *path)
{
	scoped_fd place = path ? open(path, O_PATH | O_CLOEXEC) : -1;
	scoped_fd fd = run_fd_is(known, place) ? pool_reopen(place, known->mode) : -1;

	return shim_keep_fd(known, fd);
}

static int copy_from_keeper(const struct run *run, const struct run_fd *known)
{
	/* A system call filter might kill the process for trying this. */
	scoped_fd pidfd = prctl(PR_GET_SECCOMP) ? -1 : pool_pidfd(run->keeper);
	scoped_fd fd = pidfd < 0 ? -1 : syscall(SYS_pidfd_getfd, pidfd, known->fd, 0);

	if (!run_fd_is(known, fd)) {
		pool_close(&fd);
		fd = hatch_ask(run, known->fd);
	}
	return shim_keep_fd(known, fd);
}

int shim_fd(const struct run *run, const struct run_fd *known, const char *path)
{
	int fd = known->moved ?: known->fd;
	char in_keeper[48];

	if (fd < 0 || run_fd_is(known, fd))
		return fd;
	snprintf(in_keeper, sizeof(in_keeper), "/proc/%d/fd/%d", run->keeper, known->fd);
	fd = reopen(known, path);
	if (fd < 0)
		fd = reopen(known, in_keeper);
	return fd < 0 ? copy_from_keeper(run, known) : fd;
}

/* This is before the program can clear its environment, change its user, or have threads. */
static __attribute__((constructor)) void enter(void)
{
	const struct run_env *env = shim_env();
	int err = errno;

	for (const struct run *run = env->runs; run < env->runs + env->nr_runs; run++) {
		shim_fd(run, &run->lifeline, NULL);
		shim_fd(run, &run->tally, NULL);
	}
	domain_fd();
	for (unsigned int i = 0; i < env->nr_pools; i++)
		pool_restore_fds(&env->pools[i]);
	errno = err;
}

/* The keeper would see the command exit, but only after the shell has gone on. */
static __attribute__((destructor)) void leave(void)
{
	const struct run_env *env = shim_env();

	for (unsigned int i = env->nr_runs; i--;)
		if ((env->runs[i].flags & RUN_SUMMARY) &&
		    env->runs[i].pid == getpid())
			shim_summarize(&env->runs[i]);
}

const char *__asan_default_options(void)
{
	return RUN_ASAN_OPTIONS;
}

/* Some shells end this way, which runs no destructor. */
void _exit(int status)
{
	leave();
	next_exit(status);
}
