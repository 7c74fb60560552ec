/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A pool's file that the user gives by its path. One that is missing is made with no
 * name, and gets that only when the pool is ready, so nobody ever finds half of it.
 */
#ifndef SERVER_FILE_H
#define SERVER_FILE_H

#include "attr.h"

enum pool_file_origin {
	POOL_FILE_FOUND,
	POOL_FILE_NAMELESS,
	POOL_FILE_MADE,		/* and named, but not yet offered */
};

/* Sets @offer's length to what the pool is to have. Returns FOUND or NAMELESS, or -1. */
int pool_open_file(struct pool_offer *offer, const struct pool_config *config);
/* Give the nameless file its path. *@fd is replaced by one that shows it. */
int pool_name_file(int *fd, const char *path);
/* Whether @path, which @fd was opened by, is the file's name */
bool pool_is_named(int fd, const char *path);

#endif /* SERVER_FILE_H */
