// SPDX-License-Identifier: GPL-2.0
/* A device leaves from under grants and views. */
#include "lib/view.h"
#include "share_device.h"

static int make_mr(const struct raw *raw, int fd, uint32_t pd)
{
	return raw_view_mr(raw, fd, pd, NULL, NULL, NULL);
}

static int export_again(struct ibv_mr *mr)
{
	return share_grant_mr(mr, RANGE(0, PAGE, ACCESS_READ));
}

SHARE_MAIN
