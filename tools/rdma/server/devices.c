// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>
#include <rdma-share/verbs.h>

#include "../pool/device.h"
#include "../pool/error.h"
#include "../pool/fd.h"
#include "../verbs/modules.h"
#include "devices.h"

static struct pool_adapter *named(struct pool_source *source, const char *name)
{
	for_each_adapter(source)
		if (!strcmp(name, adapter->asked))
			return adapter;
	return NULL;
}

int pool_devices_parse(struct pool_source *source)
{
	const struct rdma_share_serve_attr *attr = &source->config->attr;
	char name[POOL_DEVICE_MAX];
	const char *list = attr->device;

	if (!list && attr->context)
		return -!pool_source_add(source, pool_device_name(attr->context->device, name));
	while (list) {
		size_t len;

		list += strspn(list, " ");
		len = strcspn(list, ",");
		snprintf(name, sizeof(name), "%.*s", (int)len, list);
		if (!len || len >= sizeof(name))
			return pool_blame("device", EINVAL,
					  "'%s' is not a list of devices like mlx5_0,mlx5_1",
					  attr->device);
		if (!strcmp(name, "all"))
			source->all_devices = true;
		else if (!named(source, name) && !pool_source_add(source, name))
			return -1;
		list = list[len] ? list + len + 1 : NULL;
	}
	return 0;
}

static bool cannot_share(int err)
{
	return err == EPROTONOSUPPORT || err == EOPNOTSUPP;
}

static int alloc_pd(struct pool_source *source, struct pool_adapter *adapter)
{
	const char *not_opted_in = "it has not opted in; use an mlx5, rxe or siw device";
	const char *device = adapter->reg.device;

	if (source->domain_fd >= 0)
		adapter->pd = rdma_share_open_pd(adapter->context, source->domain_fd, 0);
	/* Without a domain, a restarted server has this PD only if it can copy an fd. */
	if (source->domain_fd < 0 || (!adapter->pd && cannot_share(errno)))
		adapter->pd = rdma_share_alloc_pd(adapter->context);
	if (adapter->pd)
		return 0;
	if (!cannot_share(errno))
		return pool_fail(errno, "cannot allocate a PD on %s: %s", device,
				 rdma_share_strerror(errno));
	if (source->config->attr.flags & RDMA_SHARE_SERVE_FALLBACK)
		return 0;
	if (errno == EOPNOTSUPP)
		return pool_blame("fallback", errno,
				  "the driver of %s cannot share memory regions: %s, or use the fallback",
				  device, why_driver_cannot_share(not_opted_in));
	return pool_blame("fallback", errno,
			  "this kernel cannot share memory regions on %s: %s, or use the fallback",
			  device, why_kernel_cannot_share());
}

/* The adapter that is waiting for @device, under the name that it was given or last had */
static struct pool_adapter *waiting_for(struct pool_source *source, struct ibv_device *device)
{
	char name[POOL_DEVICE_MAX];

	for_each_adapter(source)
		if (adapter->context && adapter->reg.uverbs == pool_device_uverbs(device))
			return NULL;
	pool_device_name(device, name);
	for_each_adapter(source)
		if (!adapter->context && !strcmp(name, adapter->reg.device))
			return adapter;
	for_each_adapter(source)
		if (!adapter->context && !strcmp(name, adapter->asked))
			return adapter;
	if (!source->all_devices)
		return NULL;

	/* Names that never return must not use up the table. */
	for_each_adapter(source)
		if (source->nr_adapters == POOL_MAX_DEVICES && !adapter->context &&
		    !adapter->failures)
			return adapter;
	return pool_source_add_spare(source, name);
}

/* Of all devices, only those whose drivers can share are missed. */
static int open_adapter(struct pool_source *source, struct pool_adapter *adapter,
			struct ibv_device *device)
{
	int ret = pool_adapter_open(adapter, pool_device_open(device)) ?: alloc_pd(source, adapter);

	if (adapter->spare && (!ret || !cannot_share(errno))) {
		adapter->spare = false;
		source->changed = true;
	}
	return ret;
}

static void give_up_for_now(struct pool_source *source, struct pool_adapter *adapter)
{
	if (!adapter->failures)
		pool_notice(source->config, "not serving on %s for now: %s",
			    adapter->reg.device, pool_error());
	adapter->pause = pool_pause(adapter->failures);
	adapter->failures++;
	pool_adapter_close(adapter);
}

static int register_on(struct pool_source *source, struct pool_adapter *adapter)
{
	if (!adapter->pd || adapter->keys.mr)
		return 0;
	if (pool_keys_make(&adapter->keys, adapter, source->map.addr, &source->offer.msg))
		return -1;
	source->registrations++;
	return 0;
}

static int open_all(struct pool_source *source, struct ibv_device **list, bool reclaimed,
		    bool resume)
{
	char name[POOL_DEVICE_MAX];
	bool any = false;
	int skipped = 0;

	if (!source->nr_adapters && !source->all_devices) {
		struct ibv_device *only = pool_device_pick(list, NULL);

		if (!only || !pool_source_add(source, pool_device_name(only, name)))
			return -1;
	}
	for (int i = 0; list && list[i]; i++) {
		struct pool_adapter *adapter = waiting_for(source, list[i]);

		if (!adapter && i >= POOL_MAX_DEVICES && source->all_devices)
			pool_notice(source->config, "not serving on %s: %s", list[i]->name,
				    pool_error());
		if (!adapter || !open_adapter(source, adapter, list[i]))
			continue;
		if (!source->all_devices && !resume)
			return -1;
		skipped = errno;
		give_up_for_now(source, adapter);
	}

	for_each_adapter(source) {
		if (resume && register_on(source, adapter)) {
			skipped = errno;
			give_up_for_now(source, adapter);
		}
		any |= !!adapter->context;
	}
	errno = skipped;
	/* A pool that has been taken back is kept with no device, unless the program needs one. */
	if (!any && !(reclaimed && (source->config->attr.flags & RDMA_SHARE_SERVE_NO_HOLD)))
		return skipped || !pool_device_pick(list, source->adapters->asked) ? -1 :
		       pool_fail(ENODEV, "the RDMA devices are changing; try again");
	for_each_adapter(source)
		if (!adapter->context && !adapter->failures)
			pool_notice(source->config,
				    "there is no RDMA device named '%s'; it will be used when it comes",
				    adapter->reg.device);
	return 0;
}

static int open_listed(struct pool_source *source, bool reclaimed, bool resume)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	int ret = open_all(source, list, reclaimed, resume), err = errno;

	if (list)
		ibv_free_device_list(list);
	errno = err;
	return ret;
}

int pool_devices_open(struct pool_source *source, bool reclaimed)
{
	return open_listed(source, reclaimed, false);
}

int pool_devices_resume(struct pool_source *source)
{
	return open_listed(source, true, true);
}

static int take_on(struct pool_source *source, struct pool_adapter *adapter,
		   struct ibv_device *device)
{
	if (open_adapter(source, adapter, device) || register_on(source, adapter))
		return -1;
	adapter->failures = 0;
	source->changed = true;
	pool_notice(source->config, "%s is here, and the pool is %s on it",
		    adapter->reg.device, adapter->pd ? "registered" : "offered");
	return 0;
}

void pool_devices_rescan(struct pool_source *source, bool tick)
{
	bool wanted = tick && source->all_devices;
	struct ibv_device **list;

	for_each_adapter(source) {
		adapter->pause -= tick && adapter->pause;
		wanted |= !adapter->context && !adapter->pause;
	}
	list = wanted ? ibv_get_device_list(NULL) : NULL;
	for (int i = 0; list && list[i]; i++) {
		struct pool_adapter *adapter = waiting_for(source, list[i]);

		if (adapter && !adapter->pause && take_on(source, adapter, list[i]))
			give_up_for_now(source, adapter);
	}
	if (list)
		ibv_free_device_list(list);
}
