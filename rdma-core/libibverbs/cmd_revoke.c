// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The command that takes grants back. The kernel checks that the attributes
 * name exactly one MR, and make exactly one choice of its grants.
 */

#include "cmd_share.h"

int ibv_cmd_revoke_grants(struct ibv_context *context,
			  const struct ibv_revoke_attr *attr, uint32_t *count)
{
	DECLARE_COMMAND_BUFFER(cmdb, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_REVOKE,
			       5);
	struct ib_uverbs_share_match match;

	if (!check_comp_mask(attr->comp_mask,
			     IBV_REVOKE_MASK_MR | IBV_REVOKE_MASK_MR_ID |
			     IBV_REVOKE_MASK_FD | IBV_REVOKE_MASK_TAG)) {
		errno = EOPNOTSUPP;
		return errno;
	}

	if (attr->comp_mask & IBV_REVOKE_MASK_MR) {
		/* In this context, another's handle would name another MR. */
		if (!attr->mr || attr->mr->context != context) {
			errno = EINVAL;
			return errno;
		}
		if (fill_attr_in_mr(cmdb, UVERBS_ATTR_MR_REVOKE_HANDLE,
				    attr->mr))
			return errno;
	}

	if (attr->comp_mask & IBV_REVOKE_MASK_MR_ID)
		fill_attr_in_uint32(cmdb, UVERBS_ATTR_MR_REVOKE_MR_ID,
				    attr->mr_id);

	if ((attr->comp_mask & IBV_REVOKE_MASK_FD) &&
	    fill_attr_in_needed_fd(cmdb, UVERBS_ATTR_MR_REVOKE_FD, attr->fd))
		return errno;

	if (attr->comp_mask & IBV_REVOKE_MASK_TAG) {
		match = (struct ib_uverbs_share_match){
			.tag = attr->tag,
			.mask = attr->tag_mask,
		};
		fill_attr_in_ptr(cmdb, UVERBS_ATTR_MR_REVOKE_MATCH, &match);
	}

	if (count)
		fill_attr_out_ptr(cmdb, UVERBS_ATTR_MR_REVOKE_RESP_COUNT,
				  count);

	return execute_ioctl(context, cmdb);
}
