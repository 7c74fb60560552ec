// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "environment.h"

#define VARIABLE	"RDMA_SHARE_RUN"
#define FILE_VARIABLE	"RDMA_SHARE_FILE"

#define RUN_FORMAT	" run:%u:%d:%d:%llx:%llx"
#define POOL_FORMAT	" pool:%u:%llu:%llu:"

bool run_fd_is(const struct run_fd *known, int fd)
{
	struct stat st;

	return !fstat(fd, &st) && st.st_dev == known->dev && st.st_ino == known->ino;
}

static char *put_fd(char *end, const struct run_fd *f)
{
	return end + sprintf(end, ":%d,%d,%llu,%llu", f->fd, f->mode, f->dev, f->ino);
}

int run_env_put(const struct run_env *env)
{
	char text[(RUN_ENV_MAX_RUNS + RUN_ENV_MAX_POOLS) * 320], *end = text;

	for (const struct run *r = env->runs; r < env->runs + env->nr_runs; r++) {
		end += sprintf(end, RUN_FORMAT, r->flags, r->pid, r->keeper, r->address, r->token);
		end = put_fd(put_fd(end, &r->lifeline), &r->tally);
		end = put_fd(put_fd(end, &r->domain), &r->output);
	}
	for (const struct run_pool *p = env->pools; p < env->pools + env->nr_pools; p++) {
		end += sprintf(end, POOL_FORMAT "%s", p->run, p->offset, p->length, p->name);
		end = put_fd(put_fd(end, &p->file), &p->shelf);
	}
	return setenv(VARIABLE, text + 1, 1);
}

/* *@used is what the last conversion took of *@text. */
static bool get_fd(const char **text, int *used, struct run_fd *f)
{
	*text += *used;
	return sscanf(*text, ":%d,%d,%llu,%llu%n", &f->fd, &f->mode, &f->dev, &f->ino, used) == 4;
}

void run_env_get(struct run_env *env)
{
	const char *text = secure_getenv(VARIABLE) ?: "";
	struct run_pool *p = env->pools;
	struct run *r = env->runs;
	int used;

	for (env->nr_runs = 0; env->nr_runs < RUN_ENV_MAX_RUNS; env->nr_runs++, r++, text += used)
		if (sscanf(text, RUN_FORMAT "%n", &r->flags, &r->pid, &r->keeper, &r->address,
			   &r->token, &used) != 5 ||
		    !get_fd(&text, &used, &r->lifeline) || !get_fd(&text, &used, &r->tally) ||
		    !get_fd(&text, &used, &r->domain) || !get_fd(&text, &used, &r->output))
			break;
	for (env->nr_pools = 0; p < env->pools + RUN_ENV_MAX_POOLS; env->nr_pools++, p++) {
		if (sscanf(text, POOL_FORMAT "%63[^:]%n", &p->run, &p->offset, &p->length, p->name,
			   &used) != 4 || p->run >= env->nr_runs ||
		    !get_fd(&text, &used, &p->file) || !get_fd(&text, &used, &p->shelf))
			break;
		text += used;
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
