/* SPDX-License-Identifier: GPL-2.0 */
/* Memory to register, and bytes to tell one part of it from another. */
#ifndef RDMA_LIB_MEM_H
#define RDMA_LIB_MEM_H

#include <stddef.h>
#include <stdint.h>

/*
 * A shared mapping of a new memfd, or NULL and errno. @flags are MFD_*. The
 * memfd is stored in @fd, or closed if that is NULL.
 */
void *mem_map(size_t size, unsigned int flags, int *fd);
/* Pseudo-random bytes, the same for the same @seed. */
void mem_fill(void *buf, size_t size, uint64_t seed);

/* Bytes in a default huge page, or 0 if the kernel has none. */
size_t mem_huge_page_size(void);
/* Grows or shrinks the kernel's pool by exactly @count huge pages, or fails. */
int mem_add_huge_pages(long count);
/* One huge page mapped over and over, so that any @size takes no more memory. */
void *mem_map_repeated(size_t size);

#endif /* RDMA_LIB_MEM_H */
