// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The context and the memory of one question. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probe.h"

struct rig rig;

void give_up(const char *why)
{
	fputs(why, stdout);
	exit(2);
}

void *need(void *ptr, const char *what)
{
	char why[160];

	if (ptr)
		return ptr;
	snprintf(why, sizeof(why), "cannot %s: %m%s", what,
		 errno == ENOMEM ? "; 'ulimit -l' must be at least 2048" : "");
	give_up(why);
}

void need_zero(int err, const char *what)
{
	errno = err;
	need(err ? NULL : &rig, what);
}

static void *pages(size_t size)
{
	return need(aligned_alloc(getpagesize(), size), "allocate memory");
}

struct ibv_mr *rig_register(struct domain *domain, void *bytes, size_t size, uint64_t iova,
			    unsigned int access)
{
	struct ibv_mr *mr = ibv_reg_mr_iova2(domain->pd, bytes, size, iova, access | rig.ordering);

	/* The first MR finds out. */
	if (!mr && errno != ENOMEM && !rig.home.buffer) {
		rig.ordering = IBV_ACCESS_RELAXED_ORDERING;
		mr = ibv_reg_mr_iova2(domain->pd, bytes, size, iova, access | rig.ordering);
	}
	return need(mr, "register memory");
}

static void domain_open(struct domain *domain)
{
	void *buffer = pages(getpagesize());
	struct mlx5dv_pd pd = {};
	struct mlx5dv_obj obj = { .pd.out = &pd };

	domain->pd = need(ibv_alloc_pd(rig.context), "allocate a PD");
	obj.pd.in = domain->pd;
	mlx5dv_init_obj(&obj, MLX5DV_OBJ_PD);
	domain->pdn = pd.pdn;
	domain->buffer = rig_register(domain, buffer, MESSAGE_BYTES, (uintptr_t)buffer,
				      IBV_ACCESS_LOCAL_WRITE);
}

void rig_open(struct ibv_device *device, uint8_t port)
{
	struct mlx5dv_context_attr attr = { .flags = MLX5DV_CONTEXT_FLAGS_DEVX };

	rig.context = need(mlx5dv_open_device(device, &attr), "open the device with DEVX");
	rig.port = port;
	domain_open(&rig.home);
	domain_open(&rig.other);

	rig.target = pages(TARGET_BYTES);
	for (int i = 0; i < TARGET_BYTES; i++)
		rig.target[i] = random();
	rig.parent = rig_register(&rig.home, rig.target, TARGET_BYTES, (uintptr_t)rig.target,
				  ACCESS_ALL);
}
