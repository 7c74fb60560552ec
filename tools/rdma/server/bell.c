// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "../pool/fd.h"
#include "bell.h"

void pool_bell_ring(struct pool_bell *bell)
{
	if (bell->fd < 0)
		return;
	pool_private_lock();
	LIST_REMOVE(&bell->private, link);
	pool_close(&bell->rope);
	pool_private_unlock();
	pool_close(&bell->fd);
}

int pool_bell_renew(struct pool_bell *bell)
{
	int fds[2], ret;

	pool_bell_ring(bell);
	pool_private_lock();
	ret = pipe2(fds, O_CLOEXEC);
	if (!ret) {
		bell->fd = fds[0];
		bell->rope = fds[1];
		pool_private_add(&bell->private, &bell->rope);
	}
	pool_private_unlock();
	return ret;
}
