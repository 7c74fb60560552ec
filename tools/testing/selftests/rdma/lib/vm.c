// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/swap.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util.h"
#include "vm.h"

#define RAM_DISK "/dev/ram0"

#ifndef UFFDIO_POISON
struct uffdio_poison {
	struct uffdio_range range;
	__u64 mode;
	__s64 updated;
};

#define UFFDIO_POISON _IOWR(UFFDIO, 0x08, struct uffdio_poison)
#endif

static int checked(long ret)
{
	return ret < 0 ? -errno : ret;
}

void *vm_map(size_t size, size_t align, int prot, int flags, int fd, off_t offset)
{
	/* What is left of this keeps the mapping from merging with a neighbour. */
	char *room = mmap(NULL, size + 2 * align, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (room != MAP_FAILED)
		room = mmap(room + align - (uintptr_t)room % align, size, prot, flags | MAP_FIXED,
			    fd, offset);
	return room == MAP_FAILED ? NULL : room;
}

int vm_mount(const char *type, const char *dir, const char *options)
{
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount(type, dir, type, 0, options))
		return -errno;
	return 0;
}

int vm_reopen(int fd, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return checked(open(path, flags | O_CLOEXEC));
}

int vm_punch(int fd, off_t offset, size_t size)
{
	return checked(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size));
}

int vm_migrate(void *addr, size_t size)
{
	/* This moves the pages that are on none of the nodes named. */
	return checked(syscall(SYS_mbind, addr, size, MPOL_DEFAULT, NULL, 0, MPOL_MF_MOVE_ALL));
}

int vm_uffd_open(void)
{
	struct uffdio_api api = { .api = UFFD_API, .features = UFFD_FEATURE_SIGBUS };
	int uffd = checked(syscall(SYS_userfaultfd, O_CLOEXEC));
	int ret = uffd < 0 ? 0 : checked(ioctl(uffd, UFFDIO_API, &api));

	if (ret)
		close(uffd);
	return ret ?: uffd;
}

int vm_uffd_register(int uffd, void *addr, size_t size, unsigned int mode)
{
	struct uffdio_register reg = { .range = { (uintptr_t)addr, size }, .mode = mode };
	struct uffdio_writeprotect protect = { reg.range, UFFDIO_WRITEPROTECT_MODE_WP };
	int ret = checked(ioctl(uffd, UFFDIO_REGISTER, &reg));

	if (ret || mode != UFFDIO_REGISTER_MODE_WP)
		return ret;
	return checked(ioctl(uffd, UFFDIO_WRITEPROTECT, &protect));
}

int vm_uffd_unregister(int uffd, void *addr, size_t size)
{
	struct uffdio_range range = { (uintptr_t)addr, size };

	return checked(ioctl(uffd, UFFDIO_UNREGISTER, &range));
}

int vm_uffd_copy(int uffd, void *addr, const void *from, size_t size)
{
	struct uffdio_copy copy = { .dst = (uintptr_t)addr, .src = (uintptr_t)from, .len = size };

	return checked(ioctl(uffd, UFFDIO_COPY, &copy));
}

int vm_uffd_poison(int uffd, void *addr, size_t size)
{
	struct uffdio_poison poison = { .range = { (uintptr_t)addr, size } };
	int ret;

	ret = checked(madvise(addr, size, MADV_DONTNEED)) ?:
	      vm_uffd_register(uffd, addr, size, UFFDIO_REGISTER_MODE_MISSING);
	if (ret)
		return ret;
	ret = checked(ioctl(uffd, UFFDIO_POISON, &poison));
	return vm_uffd_unregister(uffd, addr, size) ?: ret;
}

int vm_swap_on(bool *made)
{
	long kib = 0;
	int ret;

	*made = false;
	ret = file_number("/proc/meminfo", "SwapFree:", &kib);
	if (ret || kib)
		return ret;
	/* A RAM disk that is there already may hold somebody's data. */
	if (!access("/sys/module/brd", F_OK) || !access(RAM_DISK, F_OK))
		return -EBUSY;

	ret = RUN("modprobe", "brd", "rd_nr=1", "rd_size=65536");
	if (ret)
		return ret;
	ret = TRY(RUN("mkswap", "-q", RAM_DISK)) ?: TRY(checked(swapon(RAM_DISK, 0)));
	if (ret)
		RUN("rmmod", "brd");
	*made = !ret;
	return ret;
}

int vm_swap_off(void)
{
	return TRY(checked(swapoff(RAM_DISK))) ?: RUN("rmmod", "brd");
}

long vm_event(const char *name)
{
	char text[16 * KB], key[64];
	long value;

	snprintf(key, sizeof(key), "\n%s ", name);
	if (file_read("/proc/vmstat", text, sizeof(text)) || text_number(text, key, &value))
		return 0;
	return value;
}
