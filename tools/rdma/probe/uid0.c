// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A PD with uid 0. libmlx5 asks for DEVX in every context, so this does without libmlx5. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>

#include "probe.h"

/* Both commands start with the address of their answer, and have only the driver's data then. */
static void send_command(int fd, uint32_t command, void *answer, size_t size)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t answer;
		struct mlx5_ib_alloc_ucontext_req_v2 context;
	} in = {
		.header = { command, sizeof(in) / 4, size / 4 },
		.answer = (uintptr_t)answer,
		.context = {
			.total_num_bfregs = 1,
			.lib_caps = MLX5_LIB_CAP_4K_UAR | MLX5_LIB_CAP_DYN_UAR,
		},
	};

	if (command != IB_USER_VERBS_CMD_GET_CONTEXT)
		in.header.in_words -= sizeof(in.context) / 4;
	need_zero(write(fd, &in, in.header.in_words * 4) < 0 ? errno : 0,
		  "make a PD without DEVX");
}

uint32_t uid0_pd(void)
{
	uint32_t context[(sizeof(struct ib_uverbs_get_context_resp) +
			  sizeof(struct mlx5_ib_alloc_ucontext_resp)) / 4];
	struct {
		uint32_t handle;
		struct mlx5_ib_alloc_pd_resp driver;
	} pd;
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "/dev/infiniband/%s", rig.context->device->dev_name);
	fd = open(path, O_RDWR);
	need_zero(fd < 0 ? errno : 0, "open the device");
	send_command(fd, IB_USER_VERBS_CMD_GET_CONTEXT, context, sizeof(context));
	send_command(fd, IB_USER_VERBS_CMD_ALLOC_PD, &pd, sizeof(pd));
	return pd.driver.pdn;
}
