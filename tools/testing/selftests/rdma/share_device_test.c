// SPDX-License-Identifier: GPL-2.0
/* A device leaves from under export fds and imports. */
#include "share_device.h"

static int make_mr(const struct raw *raw, int fd, uint32_t pd)
{
	return raw_import_mr(raw, fd, pd, NULL);
}

static int export_again(struct ibv_mr *mr)
{
	return share_export_mr(mr);
}

SHARE_MAIN
