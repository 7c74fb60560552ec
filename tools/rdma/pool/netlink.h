/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef POOL_NETLINK_H
#define POOL_NETLINK_H

#include <stdbool.h>
#include <stdint.h>

/* The kernel tells the keys only to those with CAP_NET_ADMIN. */
bool netlink_keys(const char *device, uint32_t mrn, uint32_t *lkey, uint32_t *rkey);
/* It may visit one twice. Returns 0, or -1 with errno set: EBUSY if they keep changing. */
int netlink_each_mr(const char *device, void (*visit)(uint32_t mrn, void *arg), void *arg);
/* Visits the process that opened each context. */
void netlink_each_context(const char *device, void (*visit)(uint32_t pid, void *arg), void *arg);

#endif /* POOL_NETLINK_H */
