/* SPDX-License-Identifier: GPL-2.0 */
/* Finding RDMA devices, and making rxe and siw ones. */
#ifndef RDMA_LIB_DEV_H
#define RDMA_LIB_DEV_H

#include <infiniband/verbs.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

/**
 * struct dev - A device. It holds no fd, and stays valid across fork().
 * @name: Its name
 * @ibv: For ibv_open_device()
 * @index: For nldev_*()
 * @driver_id: RDMA_DRIVER_*
 * @iwarp: Its transport is iWARP: no atomics, UD or address handles
 * @context_objects: What opening a context adds to the cgroup's hca_object
 * @conn_pins: Pages that a context pins for its one conn
 * @link: The dummy link that dev_create() made for it, or ""
 */
struct dev {
	char name[IBV_SYSFS_NAME_MAX];
	struct ibv_device *ibv;
	uint32_t index;
	uint32_t driver_id;
	bool iwarp;
	long context_objects;
	long conn_pins;
	char link[IF_NAMESIZE];
};

/* The first call in a process is slow, as it loads libibverbs' providers. */
int dev_find(struct dev *dev, const char *name);
/* The first device of @driver ("rxe" or "siw"), made if there is none. */
int dev_get(struct dev *dev, const char *driver);
/* A new device of @driver, on a new dummy link. */
int dev_create(struct dev *dev, const char *driver);
/* Undoes what dev_get() or dev_create() did. */
int dev_put(struct dev *dev);

/* Removes a device from dev_create(), and brings it back with a new index. */
int dev_unplug(const struct dev *dev);
int dev_replug(struct dev *dev);

#endif /* RDMA_LIB_DEV_H */
