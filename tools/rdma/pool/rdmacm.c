// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "device.h"
#include "error.h"
#include "rdmacm.h"

/* NULL unless something else has loaded librdmacm */
struct ibv_context **rdma_get_devices(int *count) __attribute__((weak));
void rdma_free_devices(struct ibv_context **list) __attribute__((weak));

/* Who had librdmacm open its devices. It would give a child of that process the same contexts. */
static _Atomic pid_t borrower;

static bool has_symbol(const struct link_map *object, const char *prefix)
{
	uintptr_t names = 0;
	size_t size = 0;

	for (int i = 0; object->l_ld && object->l_ld[i].d_tag != DT_NULL; i++) {
		if (object->l_ld[i].d_tag == DT_STRTAB)
			names = object->l_ld[i].d_un.d_ptr;
		if (object->l_ld[i].d_tag == DT_STRSZ)
			size = object->l_ld[i].d_un.d_val;
	}
	/* The loader leaves a read-only dynamic section as it was linked. */
	if (names < object->l_addr)
		names += object->l_addr;
	return size && memmem((void *)names, size, prefix, strlen(prefix));
}

/*
 * Being loaded is not enough: libfabric and UCX bring it along, and asking it for a
 * context opens every device for good.
 */
bool pool_rdmacm_is_used(const void *code)
{
	struct link_map *object;
	Dl_info info;

	if (borrower && borrower != getpid())
		return false;
	return rdma_get_devices && dladdr1(code, &info, (void **)&object, RTLD_DL_LINKMAP) &&
	       (has_symbol(object, "rdma_create_qp") || has_symbol(object, "rdma_create_ep"));
}

struct ibv_context *pool_rdmacm_borrow(const struct pool_reg *reg, struct ibv_context ***loan)
{
	borrower = getpid();
	*loan = rdma_get_devices(NULL);
	for (struct ibv_context **context = *loan; context && *context; context++)
		if (pool_device_uverbs((*context)->device) == reg->uverbs)
			return *context;
	pool_rdmacm_return(loan);
	pool_fail(ENODEV, "librdmacm cannot open %s; check access to /dev/infiniband", reg->device);
	return NULL;
}

void pool_rdmacm_return(struct ibv_context ***loan)
{
	struct ibv_context **again;

	if (!*loan)
		return;
	rdma_free_devices(*loan);
	*loan = NULL;
	/* It closes a device that has gone only when it looks for devices. */
	again = rdma_get_devices(NULL);
	if (again)
		rdma_free_devices(again);
}
