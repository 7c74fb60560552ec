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

enum run_flags {
	RUN_STRICT = 1 << 0,
	RUN_VERBOSE = 1 << 1,
	RUN_AUTO = 1 << 2,
	RUN_ONE_PD = 1 << 3,
};

/**
 * struct run - One use of "rdma-share run"
 * @flags: RUN_*
 * @pid: The process that became the command
 * @uid: The keeper's user
 * @lifeline: A connection that keeps the keeper alive
 * @address: Names the keeper's socket
 * @token: Proves to the keeper that a process is part of the run
 */
struct run {
	unsigned int flags;
	int pid;
	unsigned int uid;
	int lifeline;
	unsigned long long address;
	unsigned long long token;
};

/**
 * struct run_pool - One registration of a pool that a run has joined
 * @run: Index of that run
 * @export_fd: The pool's export fd, or -1 if it has no registration
 * @file_fd: The pool's file, or -1 if the server withholds it
 * @label_fd: With this and the next, a restarted server finds the pool; or -1
 * @mark_fd: Neither is passed on in the variable
 * @file_dev: st_dev of the file
 * @file_ino: st_ino of the file
 * @offset: Where in the file @export_fd's first byte is
 * @length: Number of bytes that @export_fd covers
 * @name: The pool's name
 */
struct run_pool {
	unsigned int run;
	int export_fd;
	int file_fd;
	int label_fd;
	int mark_fd;
	unsigned long long file_dev;
	unsigned long long file_ino;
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

/* Leaves @env empty outside a run. */
void run_env_get(struct run_env *env);
/* These return 0, or -1 with errno set. */
int run_env_put(const struct run_env *env);
/* Point the variables that name the file of @pool at @fd, or unset them for -1. */
int run_env_name_file(const struct run_env *env, const struct run_pool *pool, int fd);

#endif /* RUN_ENVIRONMENT_H */
