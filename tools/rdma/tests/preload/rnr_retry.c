// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Preloaded into a RoCE server, this has its clients wait until it posts a receive. */
#include <dlfcn.h>
#include <rdma/rdma_cma.h>

#define RETRY_FOR_EVER 7

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	typeof(rdma_accept) *next = dlsym(RTLD_NEXT, "rdma_accept");
	struct rdma_conn_param patient = *param;

	patient.rnr_retry_count = RETRY_FOR_EVER;
	return next(id, &patient);
}
