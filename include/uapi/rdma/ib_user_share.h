/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR Linux-OpenIB) */
/*
 * Sharing protection domains and memory regions between uverbs contexts.
 * See Documentation/infiniband/user_share.rst.
 */
#ifndef IB_USER_SHARE_H
#define IB_USER_SHARE_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_cmds.h>

/*
 * Only in the rdma-share repository: the method ids that the series adds to
 * ib_user_ioctl_cmds.h, for programs that have an unpatched copy of that.
 */
#define UVERBS_METHOD_QUERY_SHARE 20
#define UVERBS_METHOD_PD_ALLOC_SHAREABLE 18
#define UVERBS_METHOD_PD_EXPORT 19
#define UVERBS_METHOD_PD_IMPORT 20
#define UVERBS_METHOD_CQ_EXPORT 19
#define UVERBS_METHOD_CQ_ADOPT 20
#define UVERBS_METHOD_QP_EXPORT 19
#define UVERBS_METHOD_QP_ADOPT 20
#define UVERBS_METHOD_MR_REVOKE 17
#define UVERBS_METHOD_MR_VIEW 18
#define UVERBS_METHOD_MR_EXPORT 19
#define UVERBS_METHOD_MR_IMPORT 20

/**
 * enum uverbs_attrs_query_share - Attributes of QUERY_SHARE
 * @UVERBS_ATTR_QUERY_SHARE_RESP_CAPS: Output __u64, &enum ib_uverbs_share_caps
 *
 * The method needs no context, and allocates nothing.
 */
enum uverbs_attrs_query_share {
	UVERBS_ATTR_QUERY_SHARE_RESP_CAPS,
};

/**
 * enum ib_uverbs_share_caps - What a device can share
 * @IB_UVERBS_SHARE_CAP_IMPORT: Shareable PDs, and their export and import
 * @IB_UVERBS_SHARE_CAP_VIEW: Views
 * @IB_UVERBS_SHARE_CAP_MAPPED_VIEW: Views that are checked against a mapping
 * @IB_UVERBS_SHARE_CAP_REVOKE: Tagging and revoking grants
 * @IB_UVERBS_SHARE_CAP_HANDOVER: Exporting and adopting CQs and QPs
 */
enum ib_uverbs_share_caps {
	IB_UVERBS_SHARE_CAP_IMPORT = 1 << 0,
	IB_UVERBS_SHARE_CAP_VIEW = 1 << 1,
	IB_UVERBS_SHARE_CAP_MAPPED_VIEW = 1 << 2,
	IB_UVERBS_SHARE_CAP_REVOKE = 1 << 3,
	IB_UVERBS_SHARE_CAP_HANDOVER = 1 << 4,
};

/**
 * enum uverbs_attrs_pd_alloc_shareable - Attributes of PD_ALLOC_SHAREABLE
 * @UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE: The new PD handle
 *
 * The optional UHW attributes carry what the driver's ALLOC_PD does.
 */
enum uverbs_attrs_pd_alloc_shareable {
	UVERBS_ATTR_PD_ALLOC_SHAREABLE_HANDLE,
};

/**
 * enum uverbs_attrs_pd_export - Attributes of PD_EXPORT
 * @UVERBS_ATTR_PD_EXPORT_HANDLE: Handle of a shareable PD
 * @UVERBS_ATTR_PD_EXPORT_RESP_FD: Output __s32, a close-on-exec export fd
 */
enum uverbs_attrs_pd_export {
	UVERBS_ATTR_PD_EXPORT_HANDLE,
	UVERBS_ATTR_PD_EXPORT_RESP_FD,
};

/**
 * enum uverbs_attrs_pd_import - Attributes of PD_IMPORT
 * @UVERBS_ATTR_PD_IMPORT_HANDLE: The new PD handle
 * @UVERBS_ATTR_PD_IMPORT_FD: Export fd of a PD, a QP, or an MR without a grant
 */
enum uverbs_attrs_pd_import {
	UVERBS_ATTR_PD_IMPORT_HANDLE,
	UVERBS_ATTR_PD_IMPORT_FD,
};

/**
 * enum uverbs_attrs_mr_export - Attributes of MR_EXPORT
 * @UVERBS_ATTR_MR_EXPORT_HANDLE: Handle of an MR in a shareable PD
 * @UVERBS_ATTR_MR_EXPORT_RESP_FD: Output __s32, a close-on-exec export fd
 * @UVERBS_ATTR_MR_EXPORT_GRANT: Optional &struct ib_uverbs_share_range. The
 *	fd then yields only views, within that range and those rights.
 * @UVERBS_ATTR_MR_EXPORT_TAG: Optional __u64, only with a grant: what MR_REVOKE
 *	can find it by. The default is 0.
 */
enum uverbs_attrs_mr_export {
	UVERBS_ATTR_MR_EXPORT_HANDLE,
	UVERBS_ATTR_MR_EXPORT_RESP_FD,
	UVERBS_ATTR_MR_EXPORT_GRANT,
	UVERBS_ATTR_MR_EXPORT_TAG,
};

/**
 * enum uverbs_attrs_mr_import - Attributes of MR_IMPORT
 * @UVERBS_ATTR_MR_IMPORT_HANDLE: The new MR handle
 * @UVERBS_ATTR_MR_IMPORT_FD: Export fd of an MR, without a grant
 * @UVERBS_ATTR_MR_IMPORT_PD_HANDLE: The caller's handle for the MR's own PD
 * @UVERBS_ATTR_MR_IMPORT_RESP_INFO: Output &struct ib_uverbs_share_mr_info
 */
enum uverbs_attrs_mr_import {
	UVERBS_ATTR_MR_IMPORT_HANDLE,
	UVERBS_ATTR_MR_IMPORT_FD,
	UVERBS_ATTR_MR_IMPORT_PD_HANDLE,
	UVERBS_ATTR_MR_IMPORT_RESP_INFO,
};

/**
 * struct ib_uverbs_share_mr_info - How to use the MR behind a new handle
 * @iova: Address of the first byte in work requests
 * @length: Number of bytes
 * @lkey: Local key
 * @rkey: Remote key
 * @access: IB_UVERBS_ACCESS_* flags
 * @reserved: Set to 0
 */
struct ib_uverbs_share_mr_info {
	__aligned_u64 iova;
	__aligned_u64 length;
	__u32 lkey;
	__u32 rkey;
	__u32 access;
	__u32 reserved;
};

/**
 * enum uverbs_attrs_mr_view - Attributes of MR_VIEW
 * @UVERBS_ATTR_MR_VIEW_HANDLE: The new MR handle
 * @UVERBS_ATTR_MR_VIEW_FD: Export fd of an MR, with or without a grant
 * @UVERBS_ATTR_MR_VIEW_PD_HANDLE: Any PD of the caller's
 * @UVERBS_ATTR_MR_VIEW_RESP_INFO: Output &struct ib_uverbs_share_mr_info
 * @UVERBS_ATTR_MR_VIEW_RANGE: Optional &struct ib_uverbs_share_range, relative
 *	to what the fd offers. The default is all of that, with all its rights.
 * @UVERBS_ATTR_MR_VIEW_IOVA: Optional __u64, the address of the view's first
 *	byte. It must keep that byte's offset in its page, which is the default.
 * @UVERBS_ATTR_MR_VIEW_ADDRESS: Optional __u64. The view is made only if the
 *	caller has shared mappings of exactly its pages from this address on.
 */
enum uverbs_attrs_mr_view {
	UVERBS_ATTR_MR_VIEW_HANDLE,
	UVERBS_ATTR_MR_VIEW_FD,
	UVERBS_ATTR_MR_VIEW_PD_HANDLE,
	UVERBS_ATTR_MR_VIEW_RESP_INFO,
	UVERBS_ATTR_MR_VIEW_RANGE,
	UVERBS_ATTR_MR_VIEW_IOVA,
	UVERBS_ATTR_MR_VIEW_ADDRESS,
};

/**
 * struct ib_uverbs_share_range - The bytes and rights of part of an MR
 * @offset: First byte, counted from the start of what it is part of
 * @length: Number of bytes, not 0
 * @access: IB_UVERBS_ACCESS_LOCAL_WRITE, _REMOTE_READ, _REMOTE_WRITE and
 *	_REMOTE_ATOMIC. The last two need the first. A view has
 *	IB_UVERBS_ACCESS_RELAXED_ORDERING if and only if it asks for it here.
 *	Otherwise, flags in IB_UVERBS_ACCESS_OPTIONAL_RANGE are ignored.
 * @reserved: Must be 0
 */
struct ib_uverbs_share_range {
	__aligned_u64 offset;
	__aligned_u64 length;
	__u32 access;
	__u32 reserved;
};

/**
 * enum uverbs_attrs_mr_revoke - Attributes of MR_REVOKE
 * @UVERBS_ATTR_MR_REVOKE_HANDLE: Handle of the MR. Give this or the next.
 * @UVERBS_ATTR_MR_REVOKE_MR_ID: __u32, the MR's id in "rdma resource". This
 *	takes the real user who registered it, or CAP_SYS_ADMIN.
 * @UVERBS_ATTR_MR_REVOKE_FD: Export fd of one grant. Give this or the next.
 * @UVERBS_ATTR_MR_REVOKE_MATCH: &struct ib_uverbs_share_match
 * @UVERBS_ATTR_MR_REVOKE_RESP_COUNT: Optional output __u32, the number of grants
 *	that this call revoked
 */
enum uverbs_attrs_mr_revoke {
	UVERBS_ATTR_MR_REVOKE_HANDLE,
	UVERBS_ATTR_MR_REVOKE_MR_ID,
	UVERBS_ATTR_MR_REVOKE_FD,
	UVERBS_ATTR_MR_REVOKE_MATCH,
	UVERBS_ATTR_MR_REVOKE_RESP_COUNT,
};

/**
 * struct ib_uverbs_share_match - Some of an MR's grants
 * @tag: What a grant's tag must be. It has no bit outside @mask.
 * @mask: The bits of a grant's tag that count. 0 selects every grant.
 */
struct ib_uverbs_share_match {
	__aligned_u64 tag;
	__aligned_u64 mask;
};

/**
 * enum uverbs_attrs_cq_export - Attributes of CQ_EXPORT
 * @UVERBS_ATTR_CQ_EXPORT_HANDLE: Handle of a CQ
 * @UVERBS_ATTR_CQ_EXPORT_RESP_FD: Output __s32, a close-on-exec export fd
 */
enum uverbs_attrs_cq_export {
	UVERBS_ATTR_CQ_EXPORT_HANDLE,
	UVERBS_ATTR_CQ_EXPORT_RESP_FD,
};

/**
 * enum uverbs_attrs_cq_adopt - Attributes of CQ_ADOPT
 * @UVERBS_ATTR_CQ_ADOPT_HANDLE: Handle of an unused CQ of the same size. It
 *	becomes the handle of the adopted CQ.
 * @UVERBS_ATTR_CQ_ADOPT_FD: Export fd of a CQ that has no handle
 */
enum uverbs_attrs_cq_adopt {
	UVERBS_ATTR_CQ_ADOPT_HANDLE,
	UVERBS_ATTR_CQ_ADOPT_FD,
};

/**
 * enum uverbs_attrs_qp_export - Attributes of QP_EXPORT
 * @UVERBS_ATTR_QP_EXPORT_HANDLE: Handle of an RC QP in a shareable PD, which has
 *	no SRQ, and whose CQs have been exported
 * @UVERBS_ATTR_QP_EXPORT_RESP_FD: Output __s32, a close-on-exec export fd
 */
enum uverbs_attrs_qp_export {
	UVERBS_ATTR_QP_EXPORT_HANDLE,
	UVERBS_ATTR_QP_EXPORT_RESP_FD,
};

/**
 * enum uverbs_attrs_qp_adopt - Attributes of QP_ADOPT
 * @UVERBS_ATTR_QP_ADOPT_HANDLE: Handle of an unused QP with the same PD, CQs,
 *	capacities and signalling. It becomes the handle of the adopted QP.
 * @UVERBS_ATTR_QP_ADOPT_FD: Export fd of a QP that has no handle
 * @UVERBS_ATTR_QP_ADOPT_RESP_QP_NUM: Output __u32, the adopted QP's number
 */
enum uverbs_attrs_qp_adopt {
	UVERBS_ATTR_QP_ADOPT_HANDLE,
	UVERBS_ATTR_QP_ADOPT_FD,
	UVERBS_ATTR_QP_ADOPT_RESP_QP_NUM,
};

#endif /* IB_USER_SHARE_H */
