// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How libibverbs finds and opens a device. */
#undef _FORTIFY_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define DEVICE_DIR "/dev/infiniband/"

static const char *redirect(const char *path)
{
	return strncmp(path, DEVICE_DIR, strlen(DEVICE_DIR)) ? path : "/dev/zero";
}

/* Nothing here creates a file. */
int open(const char *path, int flags, ...)
{
	return openat(AT_FDCWD, redirect(path), flags, 0);
}

int stat(const char *path, struct stat *st)
{
	return fstatat(AT_FDCWD, redirect(path), st, 0);
}

/* Without netlink, libibverbs lists the devices in sysfs. */
int socket(int domain, int type, int protocol)
{
	(void)domain, (void)type, (void)protocol;
	errno = EAFNOSUPPORT;
	return -1;
}
