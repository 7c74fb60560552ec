/* SPDX-License-Identifier: GPL-2.0 */
/* Ways to change what is behind an address, some of them newer than libc. */
#ifndef RDMA_LIB_VM_H
#define RDMA_LIB_VM_H

#include <linux/userfaultfd.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif

/* mmap() at a multiple of @align. It returns NULL on failure. */
void *vm_map(size_t size, size_t align, int prot, int flags, int fd, off_t offset);
/* Mounts a file system of @type on @dir, in a new namespace of the caller's own. */
int vm_mount(const char *type, const char *dir, const char *options);
/* A new open file for the same inode */
int vm_reopen(int fd, int flags);
int vm_punch(int fd, off_t offset, size_t size);
/* Moves each page that can be moved, even if there is only one node. */
int vm_migrate(void *addr, size_t size);

/* A userfaultfd that needs no handler: each fault that it catches fails. */
int vm_uffd_open(void);
/* @mode is one UFFDIO_REGISTER_MODE_*. With _WP, this protects the range too. */
int vm_uffd_register(int uffd, void *addr, size_t size, unsigned int mode);
int vm_uffd_unregister(int uffd, void *addr, size_t size);
int vm_uffd_copy(int uffd, void *addr, const void *from, size_t size);
/* Leaves markers in the caller's page table, and no other trace of @uffd. */
int vm_uffd_poison(int uffd, void *addr, size_t size);

/* Makes sure that there is swap, if need be on a new RAM disk, which @made tells. */
int vm_swap_on(bool *made);
int vm_swap_off(void);

/* One of /proc/vmstat, or 0 if the kernel does not count it */
long vm_event(const char *name);

#endif /* RDMA_LIB_VM_H */
