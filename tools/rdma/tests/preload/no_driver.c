// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Preloaded, this answers for a driver that has not opted in to sharing. */
#include <errno.h>
#include <stdarg.h>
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

	va_start(args, request);
	hdr = va_arg(args, void *);
	va_end(args);
	if (request == RDMA_VERBS_IOCTL && hdr->object_id == UVERBS_OBJECT_PD &&
	    hdr->method_id == UVERBS_METHOD_PD_ALLOC_SHAREABLE) {
		errno = EOPNOTSUPP;
		return -1;
	}
	return syscall(SYS_ioctl, fd, request, hdr);
}
