/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The tests of sharing skip where there is none. With RDMA_SHARE_DEVICE=name
 * they run on that device instead of rxe and siw.
 */
#ifndef RDMA_SHARE_FIXTURE_H
#define RDMA_SHARE_FIXTURE_H

#include "fixture.h"
#include "lib/holder.h"
#include "lib/peer.h"
#include "lib/share.h"

static inline int probe_sharing(const struct dev *dev)
{
	struct ibv_context *context = ibv_open_device(dev->ibv);
	int ret = 0;

	if (context) {
		ret = raw_alloc_shareable_pd(&(struct raw){ context->cmd_fd, dev->driver_id });
		ibv_close_device(context);
	}
	/* Any other error is for the tests to find. */
	return ret == -EPROTONOSUPPORT || ret == -EOPNOTSUPP ? ret : 0;
}

#define SHARE_MAIN \
	int main(int argc, char **argv) \
	{ \
		exit(run_on_targets(argc, argv, getenv("RDMA_SHARE_DEVICE"), probe_sharing)); \
	}

#endif /* RDMA_SHARE_FIXTURE_H */
