// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "environment.h"

#define VARIABLE	"RDMA_SHARE_RUN"
#define FILE_VARIABLE	"RDMA_SHARE_FILE"

#define RUN_FORMAT	" run:%u:%d:%u:%d:%llx:%llx"
#define POOL_FORMAT	" pool:%u:%d:%d:%llu:%llu:%llu:%llu:"

int run_env_put(const struct run_env *env)
{
	char text[(RUN_ENV_MAX_RUNS + RUN_ENV_MAX_POOLS) * 256], *end = text;

	for (const struct run *r = env->runs; r < env->runs + env->nr_runs; r++)
		end += sprintf(end, RUN_FORMAT, r->flags, r->pid, r->uid, r->lifeline,
			       r->address, r->token);
	for (const struct run_pool *p = env->pools; p < env->pools + env->nr_pools; p++)
		end += sprintf(end, POOL_FORMAT "%s", p->run, p->export_fd, p->file_fd,
			       p->file_dev, p->file_ino, p->offset, p->length, p->name);
	return setenv(VARIABLE, text + 1, 1);
}

void run_env_get(struct run_env *env)
{
	const char *text = secure_getenv(VARIABLE) ?: "";
	int used;

	for (env->nr_runs = 0; env->nr_runs < RUN_ENV_MAX_RUNS; env->nr_runs++, text += used) {
		struct run *r = &env->runs[env->nr_runs];

		if (sscanf(text, RUN_FORMAT "%n", &r->flags, &r->pid, &r->uid, &r->lifeline,
			   &r->address, &r->token, &used) != 6)
			break;
	}
	for (env->nr_pools = 0; env->nr_pools < RUN_ENV_MAX_POOLS; env->nr_pools++, text += used) {
		struct run_pool *p = &env->pools[env->nr_pools];

		if (sscanf(text, POOL_FORMAT "%63s%n", &p->run, &p->export_fd, &p->file_fd,
			   &p->file_dev, &p->file_ino, &p->offset, &p->length, p->name,
			   &used) != 8 || p->run >= env->nr_runs)
			break;
	}
}

/* bash has functions of these names, which do not work until its main() has begun. */
static int name_fd(const char *variable, int fd)
{
	typeof(unsetenv) *unset = dlsym(RTLD_NEXT, "unsetenv");
	typeof(setenv) *set = dlsym(RTLD_NEXT, "setenv");
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return fd < 0 ? unset(variable) : set(variable, path, 1);
}

/* The variable without a name is for the first pool of the innermost run that has any. */
int run_env_name_file(const struct run_env *env, const struct run_pool *pool, int fd)
{
	char variable[sizeof(FILE_VARIABLE "_") + POOL_NAME_MAX];

	if (pool->run == env->pools[env->nr_pools - 1].run &&
	    (pool == env->pools || pool[-1].run != pool->run) && name_fd(FILE_VARIABLE, fd))
		return -1;

	snprintf(variable, sizeof(variable), FILE_VARIABLE "_%s", pool->name);
	for (char *c = variable; *c; c++)
		if (!isalnum((unsigned char)*c))
			*c = '_';
	return name_fd(variable, fd);
}
