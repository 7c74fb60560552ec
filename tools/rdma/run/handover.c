// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "handover.h"

#define VARIABLE	"RDMA_SHARE_RUN"
#define FILE_VARIABLE	"RDMA_SHARE_FILE"

#define RUN_FORMAT	" run:%u:%d:%u:%d:%llx:%llx"
#define POOL_FORMAT	" pool:%u:%d:%d:%llu:%llu:%llu:%llu:"

int handover_put(const struct handover *h)
{
	char text[(HANDOVER_MAX_RUNS + HANDOVER_MAX_POOLS) * 256], *end = text;

	for (const struct run *r = h->runs; r < h->runs + h->nr_runs; r++)
		end += sprintf(end, RUN_FORMAT, r->flags, r->pid, r->uid, r->lifeline,
			       r->address, r->token);
	for (const struct run_pool *p = h->pools; p < h->pools + h->nr_pools; p++)
		end += sprintf(end, POOL_FORMAT "%s", p->run, p->export_fd, p->file_fd,
			       p->file_dev, p->file_ino, p->offset, p->length, p->name);
	return setenv(VARIABLE, text + 1, 1);
}

void handover_get(struct handover *h)
{
	const char *text = secure_getenv(VARIABLE) ?: "";
	int used;

	for (h->nr_runs = 0; h->nr_runs < HANDOVER_MAX_RUNS; h->nr_runs++, text += used) {
		struct run *r = &h->runs[h->nr_runs];

		if (sscanf(text, RUN_FORMAT "%n", &r->flags, &r->pid, &r->uid, &r->lifeline,
			   &r->address, &r->token, &used) != 6)
			break;
	}
	for (h->nr_pools = 0; h->nr_pools < HANDOVER_MAX_POOLS; h->nr_pools++, text += used) {
		struct run_pool *p = &h->pools[h->nr_pools];

		if (sscanf(text, POOL_FORMAT "%63s%n", &p->run, &p->export_fd, &p->file_fd,
			   &p->file_dev, &p->file_ino, &p->offset, &p->length, p->name,
			   &used) != 8 || p->run >= h->nr_runs)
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
int handover_name_file(const struct handover *h, const struct run_pool *pool, int fd)
{
	char variable[sizeof(FILE_VARIABLE "_") + POOL_NAME_MAX];

	if (pool->run == h->pools[h->nr_pools - 1].run &&
	    (pool == h->pools || pool[-1].run != pool->run) && name_fd(FILE_VARIABLE, fd))
		return -1;

	snprintf(variable, sizeof(variable), FILE_VARIABLE "_%s", pool->name);
	for (char *c = variable; *c; c++)
		if (!isalnum((unsigned char)*c))
			*c = '_';
	return name_fd(variable, fd);
}
