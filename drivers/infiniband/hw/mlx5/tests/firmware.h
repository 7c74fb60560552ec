/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */

#ifndef _MLX5_IB_TESTS_FIRMWARE_H
#define _MLX5_IB_TESTS_FIRMWARE_H

#include <kunit/test.h>
#include "../mlx5_ib.h"

struct firmware_stub {
	struct mlx5_core_dev mdev;
	struct mlx5_hca_cap caps[MLX5_CAP_NUM];
	struct kunit *test;
	struct xarray objects;
	u32 next_id;
	/* Commands so far, and the number of the one to refuse with -EIO */
	unsigned int commands;
	unsigned int fail_at;
	u16 last_uid;
	/* MTTs and KLMs that the existing mkeys reserve */
	u64 entries;
};

#define fw_set_cap(fw, cap, value) \
	MLX5_SET(cmd_hca_cap, (fw)->caps[MLX5_CAP_GENERAL].cur, cap, value)

void fw_start(struct firmware_stub *fw, struct kunit *test);
void fw_stop(struct firmware_stub *fw);
void *fw_mailbox(struct firmware_stub *fw, u32 id);
void *fw_mkc(struct firmware_stub *fw, u32 key);
bool fw_translate(struct firmware_stub *fw, u32 pdn, u32 key, u64 iova,
		  u64 *dma);

#endif /* _MLX5_IB_TESTS_FIRMWARE_H */
