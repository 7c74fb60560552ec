/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What "rdma-share run" tells the shim, in one environment variable. The fds
 * that it names are inherited. A program may close them and reuse the numbers,
 * so each comes with a way to recognize it.
 */
#ifndef SHIM_HANDOVER_H
#define SHIM_HANDOVER_H

#include <stdbool.h>
#include <stdint.h>

enum handover_flags {
	HANDOVER_STRICT = 1 << 0,
	HANDOVER_VERBOSE = 1 << 1,
};

/**
 * struct handover - The pool that a program runs with
 * @flags: HANDOVER_*
 * @export_fd: The pool's export fd
 * @export_id: handover_export_id() of @export_fd
 * @file_fd: The pool's file, or -1 if the server withholds it
 * @file_dev: st_dev of the pool's file
 * @file_ino: st_ino of the pool's file
 * @offset: Where in the file @export_fd's first byte is
 * @length: Number of bytes that @export_fd covers
 * @flag_fd: A one-byte memfd, set once any process has discarded pool pages
 * @flag_dev: st_dev of @flag_fd
 * @flag_ino: st_ino of @flag_fd
 * @name: The pool's name
 */
struct handover {
	unsigned int flags;
	int export_fd;
	unsigned long long export_id;
	int file_fd;
	unsigned long long file_dev;
	unsigned long long file_ino;
	unsigned long long offset;
	unsigned long long length;
	int flag_fd;
	unsigned long long flag_dev;
	unsigned long long flag_ino;
	char name[64];
};

/* Returns 0, or -1 with errno set. */
int handover_put(const struct handover *h);
bool handover_get(struct handover *h);

/* A digest of what an export fd grants, or 0 if @fd is none. */
uint64_t handover_export_id(int fd);

#endif /* SHIM_HANDOVER_H */
