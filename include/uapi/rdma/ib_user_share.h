/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR Linux-OpenIB) */
/*
 * Sharing protection domains and memory regions between uverbs contexts.
 * See Documentation/infiniband/user_share.rst.
 */
#ifndef IB_USER_SHARE_H
#define IB_USER_SHARE_H

#include <linux/types.h>

/**
 * enum uverbs_methods_pd_share - Sharing methods of UVERBS_OBJECT_PD
 * @UVERBS_METHOD_PD_ALLOC_SHAREABLE: Allocate a PD that can be exported
 * @UVERBS_METHOD_PD_EXPORT: Make an export fd that holds a shareable PD
 * @UVERBS_METHOD_PD_IMPORT: Make a handle for the PD that an export fd holds
 */
enum uverbs_methods_pd_share {
	UVERBS_METHOD_PD_ALLOC_SHAREABLE = 18,
	UVERBS_METHOD_PD_EXPORT = 19,
	UVERBS_METHOD_PD_IMPORT = 20,
};

/**
 * enum uverbs_methods_mr_share - Sharing methods of UVERBS_OBJECT_MR
 * @UVERBS_METHOD_MR_VIEW: Make a new key over part of an exported MR
 * @UVERBS_METHOD_MR_EXPORT: Make an export fd that holds an MR and its PD
 * @UVERBS_METHOD_MR_IMPORT: Make a handle for the MR that an export fd holds
 *
 * Id 17 is kept for revoking a grant.
 */
enum uverbs_methods_mr_share {
	UVERBS_METHOD_MR_VIEW = 18,
	UVERBS_METHOD_MR_EXPORT = 19,
	UVERBS_METHOD_MR_IMPORT = 20,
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
 * @UVERBS_ATTR_PD_IMPORT_FD: Export fd of a PD, or of an MR without a grant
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
 */
enum uverbs_attrs_mr_export {
	UVERBS_ATTR_MR_EXPORT_HANDLE,
	UVERBS_ATTR_MR_EXPORT_RESP_FD,
	UVERBS_ATTR_MR_EXPORT_GRANT,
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
 * enum uverbs_attrs_mr_view - Attributes of MR_VIEW
 * @UVERBS_ATTR_MR_VIEW_HANDLE: The new MR handle
 * @UVERBS_ATTR_MR_VIEW_FD: Export fd of an MR, with or without a grant
 * @UVERBS_ATTR_MR_VIEW_PD_HANDLE: Any PD of the caller's
 * @UVERBS_ATTR_MR_VIEW_RESP_INFO: Output &struct ib_uverbs_share_mr_info
 * @UVERBS_ATTR_MR_VIEW_RANGE: Optional &struct ib_uverbs_share_range, relative
 *	to the grant, or to the MR if there is none. The default is all of it,
 *	with all its rights.
 * @UVERBS_ATTR_MR_VIEW_IOVA: Optional __u64, the address of the view's first
 *	byte. It must keep that byte's offset in its page, which is the default.
 */
enum uverbs_attrs_mr_view {
	UVERBS_ATTR_MR_VIEW_HANDLE,
	UVERBS_ATTR_MR_VIEW_FD,
	UVERBS_ATTR_MR_VIEW_PD_HANDLE,
	UVERBS_ATTR_MR_VIEW_RESP_INFO,
	UVERBS_ATTR_MR_VIEW_RANGE,
	UVERBS_ATTR_MR_VIEW_IOVA,
};

/**
 * struct ib_uverbs_share_range - The bytes and rights of a grant or a view
 * @offset: First byte, counted from the start of the enclosing MR or grant
 * @length: Number of bytes, not 0
 * @access: IB_UVERBS_ACCESS_LOCAL_WRITE, _REMOTE_READ, _REMOTE_WRITE and
 *	_REMOTE_ATOMIC. The last two need the first. Flags in
 *	IB_UVERBS_ACCESS_OPTIONAL_RANGE are accepted and ignored.
 * @reserved: Must be 0
 */
struct ib_uverbs_share_range {
	__aligned_u64 offset;
	__aligned_u64 length;
	__u32 access;
	__u32 reserved;
};

/**
 * struct ib_uverbs_share_mr_info - How to use an imported MR or a view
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

#endif /* IB_USER_SHARE_H */
