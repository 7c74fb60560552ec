/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */

#ifndef IB_VERBS_CMD_SHARE_H
#define IB_VERBS_CMD_SHARE_H

#include <errno.h>

#include <infiniband/cmd_ioctl.h>
#include <infiniband/driver.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_share.h>

/* fill_attr_in_fd() leaves out an fd of -1, and so changes what is asked. */
static inline int fill_attr_in_needed_fd(struct ibv_command_buffer *cmdb,
					 uint16_t attr_id, int fd)
{
	if (fd < 0) {
		errno = EBADF;
		return errno;
	}

	fill_attr_in_fd(cmdb, attr_id, fd);
	return 0;
}

/* A null MR has no kernel object, and its handle of 0 may be another MR's. */
static inline int fill_attr_in_mr(struct ibv_command_buffer *cmdb,
				  uint16_t attr_id, struct ibv_mr *mr)
{
	if (verbs_get_mr(mr)->mr_type == IBV_MR_TYPE_NULL_MR) {
		errno = EINVAL;
		return errno;
	}

	fill_attr_in_obj(cmdb, attr_id, mr->handle);
	return 0;
}

int execute_pd_cmd(struct ibv_context *context, struct ibv_command_buffer *cmdb,
		   uint16_t handle_id, struct ibv_pd *pd);
int execute_shared_mr_cmd(struct ibv_pd *pd, struct ibv_command_buffer *cmdb,
			  uint16_t handle_id, uint16_t info_id,
			  struct verbs_mr *vmr,
			  struct ibv_shared_mr_info *info);

#endif
