// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "device.h"
#include "error.h"
#include "fd.h"

uint32_t pool_device_uverbs(const struct ibv_device *device)
{
	return atoi(device->dev_name + strlen("uverbs"));
}

uint64_t pool_device_serial(uint32_t uverbs)
{
	char path[64];
	struct stat st;

	snprintf(path, sizeof(path), POOL_UVERBS_PATH "%u", uverbs);
	return stat(path, &st) ? 0 : st.st_ino;
}

int pool_device_open_name(const struct ibv_device *device)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/ibdev", device->dev_path);
	return open(path, O_RDONLY | O_CLOEXEC);
}

bool pool_device_read_name(int fd, char name[POOL_DEVICE_MAX])
{
	char text[POOL_DEVICE_MAX];
	ssize_t len = pread(fd, text, sizeof(text), 0);

	if (len <= 0)
		return false;
	memset(name, 0, POOL_DEVICE_MAX);
	memcpy(name, text, len - 1);
	return true;
}

bool pool_device_name_at(uint32_t uverbs, char name[POOL_DEVICE_MAX])
{
	scoped_fd fd = -1;
	char path[64];

	snprintf(path, sizeof(path), POOL_UVERBS_PATH "%u/ibdev", uverbs);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	return pool_device_read_name(fd, name);
}

const char *pool_device_name(const struct ibv_device *device, char name[POOL_DEVICE_MAX])
{
	int err = errno;
	scoped_fd fd = pool_device_open_name(device);

	if (!pool_device_read_name(fd, name))
		snprintf(name, POOL_DEVICE_MAX, "%s", device->name);
	errno = err;
	return name;
}

struct ibv_device *pool_device_pick(struct ibv_device **list, const char *name)
{
	char names[256] = "", found[POOL_DEVICE_MAX];
	int count;

	if (!list || !*list) {
		pool_fail(ENODEV,
			  "there is no RDMA device; load a driver, or add one with 'rdma link add'");
		return NULL;
	}
	for (count = 0; list[count]; count++) {
		size_t used = strlen(names);

		pool_device_name(list[count], found);
		if (name ? !strcmp(name, found) : !list[1])
			return list[count];
		snprintf(names + used, sizeof(names) - used, "%s%s", count ? ", " : "", found);
	}
	if (name)
		pool_fail(ENODEV, "no RDMA device is named '%s'; use one of: %s", name, names);
	else
		pool_blame("device", EINVAL, "there are %d RDMA devices; choose from: %s", count,
			   names);
	return NULL;
}

struct ibv_context *pool_device_open(struct ibv_device *device)
{
	struct ibv_context *context = device ? ibv_open_device(device) : NULL;
	char name[POOL_DEVICE_MAX];

	if (device && !context)
		pool_fail(errno, "cannot open %s: %m; check access to /dev/infiniband/%s",
			  pool_device_name(device, name), device->dev_name);
	return context;
}

struct ibv_context *pool_device_open_reg(const struct pool_reg *reg)
{
	struct ibv_device **list = ibv_get_device_list(NULL), *device = NULL;
	struct ibv_context *context;
	int err;

	for (int i = 0; reg->serial && list && list[i]; i++)
		if (pool_device_uverbs(list[i]) == reg->uverbs)
			device = list[i];
	context = pool_device_open(device ?: pool_device_pick(list, reg->device));
	err = errno;
	if (list)
		ibv_free_device_list(list);
	errno = err;
	return context;
}
