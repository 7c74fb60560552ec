/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef REOPEN_FORTIFY_H
#define REOPEN_FORTIFY_H

/* What a fortified program calls in place of an open() that has no mode. */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int dir_fd, const char *path, int flags);
int __openat64_2(int dir_fd, const char *path, int flags);

#endif /* REOPEN_FORTIFY_H */
