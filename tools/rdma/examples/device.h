/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef DEVICE_H
#define DEVICE_H

#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <rdma-share/verbs.h>

/* A new context on the device of that name, or on the first */
static inline struct ibv_context *open_device(const char *name)
{
	struct ibv_device **device = ibv_get_device_list(NULL);
	struct ibv_context *context;

	while (device && *device && name && strcmp(ibv_get_device_name(*device), name))
		device++;
	context = device && *device ? ibv_open_device(*device) : NULL;
	if (!context)
		errx(1, "cannot open %s", name ? name : "an RDMA device");
	return context;
}

static inline void check(bool ok, const char *what)
{
	if (!ok)
		errx(1, "cannot %s: %s", what, rdma_share_strerror(errno));
}

#endif /* DEVICE_H */
