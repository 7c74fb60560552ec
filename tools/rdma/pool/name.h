/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Names, and the directories that hold their sockets. */
#ifndef POOL_NAME_H
#define POOL_NAME_H

#include <limits.h>
#include <stdbool.h>
#include <sys/un.h>

#define POOL_NAME_MAX	63

/* Where a client looks, in order. A server uses the first, if it is its own. */
struct pool_dirs {
	unsigned int count;
	bool first_is_own;
	bool chosen;	/* by RDMA_SHARE_DIR */
	char path[2][PATH_MAX];
};

bool pool_name_valid(const char *name);
int pool_name_check(const char *name);
int pool_dirs_get(struct pool_dirs *dirs);

/* A server's own files are named .NAME.SUFFIX. */
struct pool_file_name {
	char text[POOL_NAME_MAX + 32];
};

struct pool_file_name pool_file_name(const char *name, const char *suffix);

/* @dir_fd is @dir, and must stay open while @addr is in use. */
void pool_sockaddr(struct sockaddr_un *addr, const char *dir, int dir_fd,
		   const char *name);
/* Returns a socket of @type that is connected to @dir/@name, or -1 with errno set. */
int pool_connect(const char *dir, const char *name, int type);

#endif /* POOL_NAME_H */
