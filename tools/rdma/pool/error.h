/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef POOL_ERROR_H
#define POOL_ERROR_H

/* Sets errno to @err, which %m then names, and the last error. Returns -1. */
int pool_fail(int err, const char *fmt, ...) __attribute__((format(printf, 2, 3)));

/* Replaces control characters, so that a user's text cannot break a line. */
void pool_one_line(char *text);

#endif /* POOL_ERROR_H */
