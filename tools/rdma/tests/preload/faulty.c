// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Preloaded, this makes the device FAULTY refuse to register while the file WHILE
 * exists, or else whenever relaxed ordering is not asked for.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <infiniband/verbs.h>

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int rights)
{
	typeof(ibv_reg_mr_iova2) *real = dlsym(RTLD_NEXT, "ibv_reg_mr_iova2");
	const char *flag = getenv("WHILE");

	if (strcmp(pd->context->device->name, getenv("FAULTY")) ||
	    (flag ? !!access(flag, F_OK) : !!(rights & IBV_ACCESS_RELAXED_ORDERING)))
		return real(pd, addr, length, iova, rights);
	errno = EREMOTEIO;
	return NULL;
}
