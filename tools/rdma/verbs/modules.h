/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Why this machine cannot share, and the remedy, for after the kernel has refused.
 * These need only libc, return static text and leave errno alone.
 */
#ifndef VERBS_MODULES_H
#define VERBS_MODULES_H

/* For EPROTONOSUPPORT */
const char *why_kernel_cannot_share(void);

/* For EOPNOTSUPP. It returns @otherwise unless other modules than ours are to blame. */
const char *why_driver_cannot_share(const char *otherwise);

#endif
