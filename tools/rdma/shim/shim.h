/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The library that "rdma-share run" preloads. It turns a registration of pool
 * memory into a view, and passes every other one on to libibverbs.
 *
 * After its constructor, the only thing that changes is one flag, which is only
 * ever set. So it takes no lock, and threads and fork() need no care.
 */
#ifndef SHIM_SHIM_H
#define SHIM_SHIM_H

#include <stddef.h>
#include <sys/stat.h>

#include "handover.h"

/* NULL if the program was not started by "rdma-share run". */
const struct handover *shim_pool(void);
bool shim_is_pool_file(const struct stat64 *st);

/* One line on stderr. Keeps errno. */
void shim_say(const char *fmt, ...) __attribute__((format(printf, 1, 2)));

/*
 * The file has, or may have, other pages than the pool's MR. This holds for
 * every process that descends from the same "rdma-share run".
 */
void shim_stop_sharing(const char *cause);
bool shim_stopped_sharing(void);

/**
 * struct shim_mapping - What lies at a range of addresses
 * @in_file: Some of it maps the pool's file
 * @in_pool: Some of it is a shared mapping of the pool's part of that file
 * @whole: One mapping of the pool's file covers it. Only then is the rest set.
 * @shared: MAP_SHARED
 * @readable: PROT_READ
 * @writable: PROT_WRITE
 * @offset: Where in the file the first byte is
 */
struct shim_mapping {
	bool in_file;
	bool in_pool;
	bool whole;
	bool shared;
	bool readable;
	bool writable;
	uint64_t offset;
};

/* Returns 0, or -1 with errno set. */
int shim_find_mapping(const void *addr, size_t length, struct shim_mapping *map);
/* Whether these bytes of the pool's file include any of the pool. */
bool shim_overlaps_pool(uint64_t offset, uint64_t length);

/* The definition of a function that the program would have had without us. */
void *shim_next(const char *name);
#define NEXT(fn) ((typeof(fn) *)shim_next(#fn))

/* What a fortified program calls in place of an open() that has no mode. */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int dir_fd, const char *path, int flags);
int __openat64_2(int dir_fd, const char *path, int flags);

#endif /* SHIM_SHIM_H */
