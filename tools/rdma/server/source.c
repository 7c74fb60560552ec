// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>
#include <rdma-share/verbs.h>

#include "../pool/device.h"
#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/pool.h"
#include "source.h"

void pool_keys_drop(struct pool_keys *keys)
{
	int err = errno;

	pool_close(&keys->fd);
	if (keys->mr)
		ibv_dereg_mr(keys->mr);
	keys->mr = NULL;
	errno = err;
}

static int identify(struct pool_keys *keys)
{
	if (proc_own_export_hold(keys->fd, &keys->hold))
		return 0;
	if (pool_hung_up(keys->fd))
		pool_fail(EIO, "%s", rdma_share_strerror(EIO));
	else
		pool_fail(ENOENT,
			  "the registration is not in /proc/self/fdinfo; mount this PID namespace's /proc");
	pool_keys_drop(keys);
	return -1;
}

static bool can_register(const struct pool_adapter *adapter, void *addr, unsigned int access)
{
	int err = errno;
	struct ibv_mr *mr = ibv_reg_mr_iova2(adapter->pd, addr, 1, 0, access);
	bool can = mr && !ibv_dereg_mr(mr);

	errno = err;
	return can;
}

int pool_keys_make(struct pool_keys *keys, const struct pool_adapter *adapter, void *addr,
		   const struct pool_msg *msg)
{
	/* An address in a work request is then an offset in the pool. */
	keys->mr = ibv_reg_mr_iova2(adapter->pd, addr, msg->length, 0, msg->access);
	keys->fd = keys->mr ? rdma_share_export_mr(keys->mr) : -1;
	if (keys->fd >= 0)
		return identify(keys);
	if (!keys->mr && !can_register(adapter, addr, msg->access) &&
	    can_register(adapter, addr, msg->access | IBV_ACCESS_RELAXED_ORDERING))
		return pool_blame("relaxed_ordering", errno,
				  "%s registers memory only with relaxed ordering",
				  adapter->reg.device);
	pool_keys_drop(keys);
	pool_pin_failed(errno, msg->length);
	return pool_fail(errno, "on %s, %s", adapter->reg.device, pool_error());
}

int pool_adapter_open(struct pool_adapter *adapter, struct ibv_context *context)
{
	struct pool_reg *reg = &adapter->reg;

	if (!context)
		return -1;
	adapter->context = context;
	adapter->name_fd = pool_device_open_name(context->device);
	reg->uverbs = pool_device_uverbs(context->device);
	reg->serial = pool_device_serial(reg->uverbs);
	if (pool_device_read_name(adapter->name_fd, reg->device))
		return 0;
	pool_fail(ENODEV, "cannot read the name of %s from sysfs", context->device->name);
	pool_adapter_close(adapter);
	return -1;
}

int pool_adapter_import(struct pool_adapter *adapter, int fd)
{
	struct pool_keys *keys = &adapter->keys;

	adapter->pd = rdma_share_import_pd(adapter->context, fd);
	keys->mr = adapter->pd ? rdma_share_import_mr(adapter->pd, fd, NULL) : NULL;
	keys->fd = keys->mr ? pool_dup(fd) : -1;
	if (keys->fd >= 0)
		return identify(keys);
	return pool_fail(errno, "cannot import the pool on %s: %s", adapter->reg.device,
			 rdma_share_strerror(errno));
}

void pool_adapter_close(struct pool_adapter *adapter)
{
	int err = errno;

	pool_keys_drop(&adapter->keys);
	if (adapter->pd)
		ibv_dealloc_pd(adapter->pd);
	if (adapter->context)
		ibv_close_device(adapter->context);
	adapter->pd = NULL;
	adapter->context = NULL;
	pool_close(&adapter->name_fd);
	errno = err;
}

void pool_source_init(struct pool_source *source, const struct pool_config *config)
{
	source->config = config;
	source->domain_fd = -1;
	source->watch_fd = -1;
	memset(source->offer.fds, -1, sizeof(source->offer.fds));
}

struct pool_adapter *pool_source_add(struct pool_source *source, const char *name)
{
	struct pool_adapter *adapter = &source->adapters[source->nr_adapters];

	if (source->nr_adapters == POOL_MAX_DEVICES) {
		pool_blame("device", E2BIG, "a pool can be on at most %d devices",
			   POOL_MAX_DEVICES);
		return NULL;
	}
	source->nr_adapters++;
	*adapter = (struct pool_adapter){ .listed = true, .name_fd = -1, .keys.fd = -1 };
	snprintf(adapter->asked, POOL_DEVICE_MAX, "%s", name);
	strcpy(adapter->reg.device, adapter->asked);
	return adapter;
}

struct pool_adapter *pool_source_add_spare(struct pool_source *source, const char *name)
{
	struct pool_adapter *adapter = pool_source_add(source, name);

	if (adapter)
		adapter->spare = true;
	return adapter;
}

void pool_source_damaged(struct pool_source *source, const char *pool)
{
	if (source->offer.msg.flags & POOL_MSG_DAMAGED)
		return;
	source->offer.msg.flags |= POOL_MSG_DAMAGED;
	source->changed = true;
	source->unchecked = 0;
	for_each_adapter(source)
		pool_keys_drop(&adapter->keys);
	pool_offer_usable(&source->offer, pool);
	pool_notice(source->config, "no longer offered: %s", pool_error());
}

void pool_source_check(struct pool_source *source)
{
	char name[POOL_DEVICE_MAX];

	for_each_adapter(source) {
		if (!adapter->context)
			continue;
		if (!pool_device_read_name(adapter->name_fd, name)) {
			pool_notice(source->config,
				    "%s was removed; the memory is kept until it returns",
				    adapter->reg.device);
			pool_adapter_close(adapter);
			source->changed = true;
		} else if (strcmp(name, adapter->reg.device)) {
			pool_notice(source->config, "%s is now named %s", adapter->reg.device,
				    name);
			memcpy(adapter->reg.device, name, sizeof(name));
			source->changed = true;
		}
	}
}

static void forget_exports(struct pool_offer *offer)
{
	for (unsigned int i = 0; i < POOL_MAX_DEVICES; i++)
		offer->fds[pool_export_slot(i)] = -1;
	offer->more.nr_regs = 0;
}

void pool_source_describe(struct pool_source *source)
{
	struct pool_offer *offer = &source->offer;
	struct pool_missing *missing = &offer->missing;
	struct pool_more *more = &offer->more;

	forget_exports(offer);
	missing->count = 0;
	for_each_adapter(source) {
		struct ibv_mr *mr = adapter->keys.mr;

		adapter->spare &= !adapter->context;
		if (!adapter->context && !adapter->spare)
			strcpy(missing->devices[missing->count++], adapter->reg.device);
		if (!adapter->context || (offer->msg.flags & POOL_MSG_DAMAGED))
			continue;
		adapter->reg.lkey = mr ? mr->lkey : 0;
		adapter->reg.rkey = mr ? mr->rkey : 0;
		offer->fds[pool_export_slot(more->nr_regs)] = adapter->keys.fd;
		source->mrs[more->nr_regs] = mr;
		more->regs[more->nr_regs++] = adapter->reg;
	}

	offer->msg.flags &= POOL_MSG_DAMAGED;
	offer->msg.lkey = more->nr_regs ? more->regs[0].lkey : 0;
	offer->msg.rkey = more->nr_regs ? more->regs[0].rkey : 0;
	if (!more->nr_regs && !offer->msg.flags)
		offer->msg.flags = POOL_MSG_NO_DEVICE;
	if (!source->uninformed)
		offer->msg.flags |= POOL_MSG_MISSING;
	if (source->named)
		offer->msg.flags |= POOL_MSG_NAMED;
	if (source->audible)
		offer->msg.flags |= POOL_MSG_AUDIBLE;
	if (more->nr_regs)
		memcpy(offer->msg.device, more->regs->device, POOL_DEVICE_MAX);
	else if (source->nr_adapters)
		memcpy(offer->msg.device, source->adapters->reg.device, POOL_DEVICE_MAX);
}

void pool_source_forget_file(struct pool_source *source)
{
	source->whole_at = 0;
	pool_close(&source->watch_fd);
	pool_unmap(&source->map);
}

void pool_source_close(struct pool_source *source)
{
	for_each_adapter(source) {
		pool_adapter_close(adapter);
		adapter->listed = false;
	}
	source->nr_adapters = 0;
	pool_close(&source->domain_fd);
	pool_source_forget_file(source);
	forget_exports(&source->offer);
	pool_offer_close(&source->offer);
}
