/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What "rdma-share run" tells the shim, in one environment variable. The fds
 * that it names are inherited, and a program may close them or reuse the numbers.
 */
#ifndef RUN_ENVIRONMENT_H
#define RUN_ENVIRONMENT_H

#include <stdbool.h>

#include "../pool/name.h"

#define RUN_ENV_MAX_RUNS	8
#define RUN_ENV_MAX_POOLS	64
/* Clear of the numbers that shell scripts pick for themselves. */
#define RUN_ENV_FIRST_FD	100
/* A second variable: the absolute path of the innermost --domain */
#define RUN_ENV_DOMAIN_PATH	"RDMA_SHARE_RUN_DOMAIN"
/* AddressSanitizer refuses to start after another library. Ours has no allocator. */
#define RUN_ASAN_OPTIONS	"verify_asan_link_order=0"

enum run_flags {
	RUN_STRICT = 1 << 0,
	RUN_VERBOSE = 1 << 1,
	RUN_AUTO = 1 << 2,
	RUN_ONE_PD = 1 << 3,
	RUN_DOMAIN = 1 << 4,
	RUN_NO_ATOMICS = 1 << 5,
	RUN_SUMMARY = RUN_STRICT | RUN_VERBOSE,
};

/**
 * struct run_fd - An inherited fd, and how to know it again
 * @fd: Its number, or -1 if there is none
 * @mode: O_RDONLY, O_WRONLY or O_RDWR
 * @dev: Its st_dev
 * @ino: Its st_ino
 * @moved: Where this process has it, after it had to get it again; or 0
 */
struct run_fd {
	int fd;
	int mode;
	unsigned long long dev;
	unsigned long long ino;
	int moved;
};

/**
 * struct run - One use of "rdma-share run"
 * @flags: RUN_*
 * @pid: The process that became the command
 * @keeper: A process that has each fd at the same number. If none was started, @pid.
 * @address: Names the keeper's socket, or is 0
 * @token: Proves to the keeper that a process is part of the run
 * @lifeline: A pipe. The keeper stays while that has a writer.
 * @tally: A memfd of a struct tally
 * @domain: The file that names its PD. For a domain of its own, that is @tally.
 * @output: The standard error that it began with
 */
struct run {
	unsigned int flags;
	int pid;
	int keeper;
	unsigned long long address;
	unsigned long long token;
	struct run_fd lifeline;
	struct run_fd tally;
	struct run_fd domain;
	struct run_fd output;
};

/**
 * struct run_pool - A pool that a run has joined
 * @run: Index of that run
 * @file: The pool's file. If the server withholds it, only its numbers are known.
 * @shelf: A socket in which the newest offer lies, to be peeked at and never read
 * @offset: Where in the file the pool starts
 * @length: The bytes that it had when it was joined
 * @name: The pool's name
 *
 * Export fds are not inherited, as nobody could then take an old one away.
 */
struct run_pool {
	unsigned int run;
	struct run_fd file;
	struct run_fd shelf;
	unsigned long long offset;
	unsigned long long length;
	char name[POOL_NAME_MAX + 1];
};

/* Both lists start with the outermost run. */
struct run_env {
	unsigned int nr_runs;
	unsigned int nr_pools;
	struct run runs[RUN_ENV_MAX_RUNS];
	struct run_pool pools[RUN_ENV_MAX_POOLS];
};

/* Whether @fd is the file that @known was */
bool run_fd_is(const struct run_fd *known, int fd);

/* Leaves @env empty outside a run. */
void run_env_get(struct run_env *env);
/* These return 0, or -1 with errno set. */
int run_env_put(const struct run_env *env);
/* Point the variables that name the file of @pool at @fd, or unset them for -1. */
int run_env_name_file(const struct run_env *env, const struct run_pool *pool, int fd);

#endif /* RUN_ENVIRONMENT_H */
