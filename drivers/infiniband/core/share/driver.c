// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Which devices can share. A driver's operations are a managed resource of the
 * ib_device, so they go with it, and after its clients have been removed.
 */
#include <rdma/ib_share.h>

static void share_ops_release(struct device *dev, void *res)
{
}

/**
 * ib_device_set_share_ops - Opt a device in to sharing
 * @device: A device that is yet to be registered
 * @ops: Its operations
 *
 * Return: 0, or -ENOMEM.
 */
int ib_device_set_share_ops(struct ib_device *device, const struct ib_share_ops *ops)
{
	const struct ib_share_ops **res;

	res = devres_alloc(share_ops_release, sizeof(*res), GFP_KERNEL);
	if (!res)
		return -ENOMEM;
	*res = ops;
	devres_add(&device->dev, res);
	return 0;
}
EXPORT_SYMBOL_GPL(ib_device_set_share_ops);

/* The operations of a device, or NULL if it has not opted in */
const struct ib_share_ops *ib_device_share_ops(struct ib_device *device)
{
	const struct ib_share_ops **res = devres_find(&device->dev, share_ops_release, NULL, NULL);

	return res ? *res : NULL;
}
EXPORT_SYMBOL_GPL(ib_device_share_ops);
