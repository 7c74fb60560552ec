// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the kernel can share on each device, and why not the rest. */
#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <rdma-share/verbs.h>

#include "../pool/device.h"
#include "../pool/error.h"
#include "../pool/pins.h"
#include "../verbs/modules.h"
#include "abilities.h"

#define SIW_VENDOR	0x626d74
#define NO_PINS \
	"this kernel cannot share them; install or upgrade rdma-share-dkms, or patch it and set CONFIG_INFINIBAND_SHARED_PINS=y"

/* Pins are shared in ib_umem_get(), which siw has called since Linux 6.8, and usNIC never. */
static bool pins_for_itself(struct ibv_context *context)
{
	enum ibv_transport_type transport = context->device->transport_type;
	struct ibv_device_attr attr;
	struct utsname kernel;

	if (transport == IBV_TRANSPORT_USNIC || transport == IBV_TRANSPORT_USNIC_UDP)
		return true;
	return transport == IBV_TRANSPORT_IWARP && !uname(&kernel) &&
	       strverscmp(kernel.release, "6.8") < 0 && !ibv_query_device(context, &attr) &&
	       attr.vendor_id == SIW_VENDOR;
}

static const char *why_no_pins(struct ibv_context *context)
{
	uint64_t minimum;

	if (!pool_pins_minimum(&minimum))
		return why_driver_cannot_share(NO_PINS);
	if (!minimum)
		return "they are turned off; set " CORE_PARAMETERS "shared_pin_min to 2M";
	return pins_for_itself(context) ? "the driver pins memory without the RDMA core" : NULL;
}

static void examine(struct census *census, struct ibv_device *ibv, struct rdma_share_device *device)
{
	struct ibv_context *context = pool_device_open(ibv);

	if (!context) {
		device->why_unknown = census_strdup(census, pool_error());
		return;
	}
	device->why_no_pins = why_no_pins(context);
	if (!rdma_share_query(context, &device->caps))
		errno = EOPNOTSUPP;
	if (errno != EOPNOTSUPP && errno != EPROTONOSUPPORT)
		device->why_unknown = census_strdup(census, rdma_share_strerror(errno));
	else if (errno == EPROTONOSUPPORT)
		device->why_no_caps = why_kernel_cannot_share();
	else if (!device->caps)
		device->why_no_caps = why_driver_cannot_share("the driver has not opted in; mlx5, rxe and siw have");
	ibv_close_device(context);
}

struct rdma_share_device *census_devices(struct census *census)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct rdma_share_device *first = NULL, *device, **at;
	char name[POOL_DEVICE_MAX];

	for (int i = 0; list && list[i]; i++) {
		pool_device_name(list[i], name);
		device = census_alloc(census, sizeof(*device));
		if (device)
			device->name = census_strdup(census, name);
		if (census->failed)
			break;
		examine(census, list[i], device);
		for (at = &first; *at && strverscmp((*at)->name, name) < 0; at = &(*at)->next)
			;
		device->next = *at;
		*at = device;
	}
	if (list)
		ibv_free_device_list(list);
	return first;
}
