// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <stdio.h>
#include <string.h>

#include "dev.h"
#include "nldev.h"
#include "util.h"

#define MAX_LINKS 200

/* By name, or by driver if @name is NULL. */
static int lookup(struct dev *dev, const char *name, uint32_t driver_id)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	if (!list)
		return -ENODEV;
	/* The list is never freed: that would end the life of dev->ibv. */
	for (; *list; list++) {
		struct dev found = {
			.ibv = *list,
			.index = ibv_get_device_index(*list),
			.iwarp = (*list)->transport_type == IBV_TRANSPORT_IWARP,
		};

		strcpy(found.name, ibv_get_device_name(*list));
		if (nldev_driver_id(found.index, &found.driver_id))
			continue;
		if (name ? !strcmp(found.name, name) : found.driver_id == driver_id) {
			*dev = found;
			return 0;
		}
	}
	return -ENODEV;
}

int dev_find(struct dev *dev, const char *name)
{
	return lookup(dev, name, RDMA_DRIVER_UNKNOWN);
}

/* The device is named after its link. */
static int plug(struct dev *dev, const char *driver, const char *link)
{
	struct dev new;
	int ret;

	ret = TRY(nldev_link_add(link, driver, link)) ?: TRY(dev_find(&new, link));
	if (ret)
		return ret;
	strcpy(new.link, link);
	*dev = new;
	return 0;
}

int dev_create(struct dev *dev, const char *driver)
{
	char link[IF_NAMESIZE], addr[32];
	int n = 0, ret;

	do {
		if (++n > MAX_LINKS)
			return -ENOSPC;
		snprintf(link, sizeof(link), "rdmatest%d", n);
	} while (if_nametoindex(link));
	/* RFC 2544 sets this range aside for tests. */
	snprintf(addr, sizeof(addr), "198.18.%d.1/24", n);

	ret = RUN("ip", "link", "add", link, "up", "type", "dummy");
	if (ret)
		return ret;
	ret = TRY(RUN("ip", "address", "add", addr, "dev", link)) ?: TRY(plug(dev, driver, link));
	if (ret)
		RUN("ip", "link", "del", link);
	return ret;
}

int dev_get(struct dev *dev, const char *driver)
{
	uint32_t id = strcmp(driver, "siw") ? RDMA_DRIVER_RXE : RDMA_DRIVER_SIW;

	return lookup(dev, NULL, id) ? dev_create(dev, driver) : 0;
}

int dev_put(struct dev *dev)
{
	struct dev now;

	if (!dev->link[0])
		return 0;
	/* Deleting the link would remove the device too, but only later. */
	if (!dev_find(&now, dev->name))
		dev_unplug(&now);
	return RUN("ip", "link", "del", dev->link);
}

int dev_unplug(const struct dev *dev)
{
	return nldev_link_del(dev->index);
}

int dev_replug(struct dev *dev)
{
	return plug(dev, dev->driver_id == RDMA_DRIVER_SIW ? "siw" : "rxe", dev->link);
}
