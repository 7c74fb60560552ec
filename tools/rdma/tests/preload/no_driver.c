// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Preloaded, this answers for a driver that has not opted in to sharing:
 * that of the device NO_DRIVER_ON, or else all.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_share.h>
#include <rdma/rdma_user_ioctl_cmds.h>

static bool is_meant(int fd)
{
	const char *wanted = getenv("NO_DRIVER_ON");
	char path[64], name[64] = "";
	struct stat st;
	FILE *file;

	if (!wanted || fstat(fd, &st))
		return true;
	snprintf(path, sizeof(path), "/sys/dev/char/%u:%u/ibdev", major(st.st_rdev),
		 minor(st.st_rdev));
	file = fopen(path, "re");
	if (file && fscanf(file, "%63s", name) >= 0)
		fclose(file);
	return !strcmp(name, wanted);
}

int ioctl(int fd, unsigned long request, ...)
{
	struct ib_uverbs_ioctl_hdr *hdr;
	va_list args;

	va_start(args, request);
	hdr = va_arg(args, void *);
	va_end(args);
	if (request != RDMA_VERBS_IOCTL || !is_meant(fd))
		return syscall(SYS_ioctl, fd, request, hdr);
	if (hdr->object_id == UVERBS_OBJECT_PD &&
	    (hdr->method_id == UVERBS_METHOD_PD_ALLOC_SHAREABLE ||
	     hdr->method_id == UVERBS_METHOD_PD_OPEN)) {
		errno = EOPNOTSUPP;
		return -1;
	}
	if (hdr->object_id == UVERBS_OBJECT_DEVICE && hdr->method_id == UVERBS_METHOD_QUERY_SHARE) {
		*(__u64 *)(uintptr_t)hdr->attrs[0].data = 0;
		return 0;
	}
	return syscall(SYS_ioctl, fd, request, hdr);
}
