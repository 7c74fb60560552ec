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

/* The IB_UVERBS_SHARE_CAP_* that this program's tests need */
static uint64_t needed_caps;

static inline int probe_sharing(const struct dev *dev)
{
	struct ibv_context *context = ibv_open_device(dev->ibv);
	uint64_t caps;
	int ret = 0;

	if (context) {
		struct raw raw = { context->cmd_fd, dev->driver_id };

		ret = raw_alloc_shareable_pd(&raw);
		if (!raw_query_share(&raw, &caps) && (needed_caps & ~caps))
			ret = -EOPNOTSUPP;
		ibv_close_device(context);
	}
	/* Any other error is for the tests to find. */
	return ret == -EPROTONOSUPPORT || ret == -EOPNOTSUPP ? ret : 0;
}

#define SHARE_MAIN SHARE_MAIN_FOR(0)
#define SHARE_MAIN_FOR(caps) SHARE_MAIN_WITH(caps, false)
#define SHARE_MAIN_WITH_PINS(caps) SHARE_MAIN_WITH(caps, true)
#define SHARE_MAIN_WITH(caps, pins) \
	int main(int argc, char **argv) \
	{ \
		if ((pins) && !kernel_shares_pins()) \
			ksft_exit_skip("needs shared pins\n"); \
		needed_caps = (caps); \
		exit(run_on_targets(argc, argv, getenv("RDMA_SHARE_DEVICE"), probe_sharing)); \
	}

#endif /* RDMA_SHARE_FIXTURE_H */
