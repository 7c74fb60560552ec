/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef POOL_ERROR_H
#define POOL_ERROR_H

/* Sets errno to @err, which %m then names, and the last error. Returns -1. */
int pool_fail(int err, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* The same, if changing the attribute @attr could mend it. */
int pool_blame(const char *attr, int err, const char *fmt, ...)
	__attribute__((format(printf, 3, 4)));
/* Whether @allocated is NULL, which is then the last error. */
int pool_no_memory(const void *allocated);

const char *pool_error(void);
const char *pool_error_attr(void);

/* Replaces control characters, so that a user's text cannot break a line. */
void pool_one_line(char *text);

#endif /* POOL_ERROR_H */
