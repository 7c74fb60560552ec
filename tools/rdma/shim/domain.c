// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* --one-pd and --domain. Each PD that the program allocates is a handle for the same one. */
#include <stdlib.h>
#include <rdma/mlx5-abi.h>

#include "../pool/fd.h"
#include "../verbs/modules.h"
#include "shim.h"

/* The innermost run that names a domain, or else the outermost that has its own */
static const struct run *domain_run(void)
{
	const struct run_env *env = shim_env();

	for (unsigned int i = env->nr_runs; i--;)
		if (env->runs[i].flags & RUN_DOMAIN)
			return &env->runs[i];
	return shim_run(RUN_ONE_PD);
}

int domain_fd(void)
{
	const struct run *run = domain_run();

	return run ? shim_fd(run, &run->domain, secure_getenv(RUN_ENV_DOMAIN_PATH)) : -1;
}

/* Returns why there is no new handle, or NULL. */
static const char *open_pd(const struct call *call, uint32_t *pd)
{
	uint32_t flags = shim_run(RUN_AUTO) ? IB_UVERBS_SHARE_PD_REUSE : 0;
	const struct run_env *env = shim_env();
	const struct run *run = domain_run();
	int fd;

	/* A view of a pool saves entries only in the pool's own PD. */
	for (unsigned int i = 0; !(run->flags & RUN_DOMAIN) && i < env->nr_pools; i++)
		if (&env->runs[env->pools[i].run] <= run &&
		    pool_import_pd(call, &env->pools[i], flags, pd))
			return NULL;

	fd = domain_fd();
	if (fd < 0)
		return outcome_text(OUT_OF_REACH);
	if (!method_open_pd(call, fd, flags, pd))
		return NULL;
	if (errno == EOPNOTSUPP)
		return why_driver_cannot_share("the device's driver has not opted in to sharing; use mlx5, rxe or siw");
	return errno == EPROTONOSUPPORT ? why_kernel_cannot_share() : strerror(errno);
}

int domain_alloc_pd(const struct call *call)
{
	struct mlx5_ib_alloc_pd_resp driver = {};
	struct ib_uverbs_alloc_pd_resp core;
	const char *why = open_pd(call, &core.pd_handle);

	if (why && shim_run(RUN_STRICT)) {
		run_say("refused a PD outside the domain (--strict): %s", why);
		errno = EPERM;
		return -1;
	}
	if (why) {
		if (shim_first(NOTICE_OWN_PD))
			run_say("warning: a PD is outside the domain, and shares no entries: %s",
				why);
		return shim_next_ioctl(call->fd, RDMA_VERBS_IOCTL, call->hdr);
	}

	if (call->hdr->driver_id == RDMA_DRIVER_MLX5 &&
	    method_query_pdn(call, core.pd_handle, &driver.pdn)) {
		method_destroy_pd(call, core.pd_handle);
		return -1;
	}
	call_output(call, UVERBS_ATTR_CORE_OUT, &core, sizeof(core));
	call_output(call, UVERBS_ATTR_UHW_OUT, &driver, sizeof(driver));
	return 0;
}
