// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* --one-pd. Each PD that the program allocates is a handle for the same one. */
#include <rdma/mlx5-abi.h>

#include "../pool/fd.h"
#include "shim.h"

static enum outcome publish(const struct call *call, const struct run *run, int sock,
			    const struct piece *piece, uint32_t *pd)
{
	struct link_msg msg = { .op = LINK_PUBLISH, .piece = *piece };
	scoped_fd fd = -1;
	int none;

	if (method_alloc_pd(call, pd))
		return KERNEL_REFUSED;
	fd = method_export_pd(call, *pd);
	if (fd >= 0 && !link_call(run, sock, &msg, fd, &none))
		return SHARED;
	method_destroy_pd(call, *pd);
	return fd < 0 ? KERNEL_REFUSED : NO_KEEPER;
}

enum outcome one_pd_import(const struct call *call, uint32_t *pd)
{
	enum outcome outcome = method_supported(call, IB_UVERBS_SHARE_CAP_IMPORT);
	const struct piece piece = { .device = method_device(call) };
	const struct run_env *env = shim_env();
	const struct run *run = shim_run(RUN_ONE_PD);
	struct link_msg msg = { .op = LINK_FIND, .piece = piece };
	scoped_link sock = -1;

	if (outcome != SHARED)
		return outcome;

	/* A view of a pool saves entries only in the pool's own PD. */
	for (unsigned int i = 0; i < env->nr_pools; i++)
		if (&env->runs[env->pools[i].run] <= run &&
		    !pool_import_pd(call, &env->pools[i], pd))
			return SHARED;

	sock = link_connect(run);
	for (;;) {
		scoped_fd fd = -1;

		if (sock < 0 || link_call(run, sock, &msg, -1, &fd))
			return NO_KEEPER;
		if (fd < 0)
			return publish(call, run, sock, &piece, pd);
		if (!method_import_pd(call, fd, pd))
			return SHARED;
		if (errno != EXDEV && errno != EIO)
			return KERNEL_REFUSED;
	}
}

int one_pd_alloc(const struct call *call)
{
	struct mlx5_ib_alloc_pd_resp driver = {};
	struct ib_uverbs_alloc_pd_resp core;
	enum outcome outcome = one_pd_import(call, &core.pd_handle);
	const char *why = outcome == KERNEL_REFUSED ? strerror(errno) : outcome_text(outcome);

	if (outcome != SHARED && shim_run(RUN_STRICT)) {
		shim_say("refused a PD outside the run's own (--one-pd --strict): %s", why);
		errno = EPERM;
		return -1;
	}
	if (outcome != SHARED) {
		if (shim_first(outcome == KERNEL_REFUSED ? NOTICE_OWN_PD : (unsigned int)outcome))
			shim_say("warning: a PD is not the run's own (--one-pd): %s", why);
		return shim_next_ioctl(call->fd, RDMA_VERBS_IOCTL, call->hdr);
	}

	if (call->hdr->driver_id == RDMA_DRIVER_MLX5 &&
	    method_query_pdn(call, core.pd_handle, &driver.pdn)) {
		method_destroy_pd(call, core.pd_handle);
		return -1;
	}
	handles_remove(call->fd, core.pd_handle);
	call_output(call, UVERBS_ATTR_CORE_OUT, &core, sizeof(core));
	call_output(call, UVERBS_ATTR_UHW_OUT, &driver, sizeof(driver));
	return 0;
}
