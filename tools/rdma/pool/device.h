/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Which device is which. A name can change, and libibverbs goes on giving the
 * old one. The N of uverbsN lasts as long as the device, and then goes to another.
 * A device's serial is the inode number of its sysfs directory, which never does.
 */
#ifndef POOL_DEVICE_H
#define POOL_DEVICE_H

#include <infiniband/verbs.h>

#include "offer.h"

#define POOL_UVERBS_PATH	"/sys/class/infiniband_verbs/uverbs"

uint32_t pool_device_uverbs(const struct ibv_device *device);
/* 0 if there is no such device */
uint64_t pool_device_serial(uint32_t uverbs);

/* An fd for pool_device_read_name(), or -1 */
int pool_device_open_name(const struct ibv_device *device);
/* False from the moment that the device's removal begins */
bool pool_device_read_name(int fd, char name[POOL_DEVICE_MAX]);
/* The same for uverbsN, which need not be in /dev */
bool pool_device_name_at(uint32_t uverbs, char name[POOL_DEVICE_MAX]);
/* Its name now, or the last that is known. Returns @name. */
const char *pool_device_name(const struct ibv_device *device, char name[POOL_DEVICE_MAX]);

/*
 * @list is from ibv_get_device_list(), and may be NULL. If @name is NULL, this is
 * the only device. Each of these three sets the last error if it returns NULL.
 */
struct ibv_device *pool_device_pick(struct ibv_device **list, const char *name);
struct ibv_context *pool_device_open(struct ibv_device *device);
struct ibv_context *pool_device_open_reg(const struct pool_reg *reg);

#endif /* POOL_DEVICE_H */
