// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Reading and answering a uverbs ioctl in the kernel's place. */
#include <dlfcn.h>
#include <sys/param.h>

#include "shim.h"

static int (*_Atomic next_ioctl)(int fd, unsigned long request, ...);

/* Later, dlsym() would clear the program's dlerror(), or run in a signal handler. */
static __attribute__((constructor)) void find_next_ioctl(void)
{
	next_ioctl = dlsym(RTLD_NEXT, "ioctl");
}

int shim_next_ioctl(int fd, unsigned long request, void *arg)
{
	if (!next_ioctl)
		find_next_ioctl();
	return next_ioctl(fd, request, arg);
}

struct ib_uverbs_attr *call_attr(const struct call *call, uint16_t id)
{
	for (unsigned int i = 0; i < call->hdr->num_attrs; i++)
		if (call->hdr->attrs[i].attr_id == id)
			return &call->hdr->attrs[i];
	return NULL;
}

void *call_buffer(const struct call *call, uint16_t id, size_t size)
{
	struct ib_uverbs_attr *attr = call_attr(call, id);

	if (!attr || attr->len < size)
		return NULL;
	return (void *)(uintptr_t)attr->data;
}

void call_output(const struct call *call, uint16_t id, const void *data, size_t size)
{
	struct ib_uverbs_attr *attr = call_attr(call, id);

	if (!attr || !attr->len)
		return;
	memset((void *)(uintptr_t)attr->data, 0, attr->len);
	memcpy((void *)(uintptr_t)attr->data, data, MIN(size, attr->len));
	attr->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
}
