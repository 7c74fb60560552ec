// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A call that has revoked something never returns, as if a view were still being made. */
#include <stdarg.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_share.h>
#include <rdma/rdma_user_ioctl_cmds.h>

int ioctl(int fd, unsigned long request, ...)
{
	struct ib_uverbs_ioctl_hdr *hdr;
	va_list args;
	int ret;

	va_start(args, request);
	hdr = va_arg(args, void *);
	va_end(args);
	ret = syscall(SYS_ioctl, fd, request, hdr);
	if (ret || request != RDMA_VERBS_IOCTL || hdr->object_id != UVERBS_OBJECT_MR ||
	    hdr->method_id != UVERBS_METHOD_MR_REVOKE)
		return ret;
	for (int i = 0; i < hdr->num_attrs; i++)
		if (hdr->attrs[i].attr_id == UVERBS_ATTR_MR_REVOKE_RESP_COUNT &&
		    *(uint32_t *)(uintptr_t)hdr->attrs[i].data)
			pause();
	return 0;
}
