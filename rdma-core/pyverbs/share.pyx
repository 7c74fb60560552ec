# SPDX-License-Identifier: (GPL-2.0 OR Linux-OpenIB)
"""
Sharing PDs and MRs between contexts. Closing one of these objects drops only
its own hold. The caller closes the file descriptors that it is given.
"""

from libc.stdint cimport uint32_t, uint64_t, uintptr_t

from pyverbs.pyverbs_error import PyverbsRDMAError, PyverbsUserError
from pyverbs.base import PyverbsRDMAErrno
from pyverbs.device cimport Context


cdef class GrantMRAttr(PyverbsObject):
    def __init__(self, uint64_t offset=0, uint64_t length=0, uint32_t access=0,
                 uint64_t tag=0, uint32_t comp_mask=0):
        """
        Initializes a GrantMRAttr object, which represents ibv_grant_mr_attr.
        :param offset: First byte, counted from the start of the MR
        :param length: Number of bytes
        :param access: Access flags, see ibv_access_flags enum
        :param tag: What to revoke the grant by
        :param comp_mask: The valid fields, see ibv_grant_mr_attr_mask enum
        """
        super().__init__()
        self.attr.offset = offset
        self.attr.length = length
        self.attr.access = access
        self.attr.tag = tag
        self.attr.comp_mask = comp_mask


cdef class MRViewAttr(PyverbsObject):
    def __init__(self, uint64_t offset=0, uint64_t length=0, uint32_t access=0,
                 uint64_t iova=0, uintptr_t addr=0, uint32_t comp_mask=0):
        """
        Initializes a MRViewAttr object, which represents ibv_mr_view_attr.
        :param offset: First byte, counted from the start of what the fd offers
        :param length: Number of bytes
        :param access: Access flags, see ibv_access_flags enum
        :param iova: Address of the first byte in work requests
        :param addr: Where the caller has the same pages mapped
        :param comp_mask: The valid fields, see ibv_mr_view_attr_mask enum
        """
        super().__init__()
        self.attr.offset = offset
        self.attr.length = length
        self.attr.access = access
        self.attr.iova = iova
        self.attr.addr = <void*>addr
        self.attr.comp_mask = comp_mask


cdef class RevokeAttr(PyverbsObject):
    def __init__(self, MR mr=None, uint32_t mr_id=0, int fd=-1, uint64_t tag=0,
                 uint64_t tag_mask=0, uint32_t comp_mask=0):
        """
        Initializes a RevokeAttr object, which represents ibv_revoke_attr.
        :param mr: The MR whose grants to revoke
        :param mr_id: The same, by its mrn in 'rdma resource'
        :param fd: File descriptor of one grant
        :param tag: What a grant's tag must be, in the bits of tag_mask
        :param tag_mask: The bits of a grant's tag that count
        :param comp_mask: The valid fields, see ibv_revoke_attr_mask enum
        """
        super().__init__()
        self.mr = mr
        self.attr.mr_id = mr_id
        self.attr.fd = fd
        self.attr.tag = tag
        self.attr.tag_mask = tag_mask
        self.attr.comp_mask = comp_mask


cdef class ShareablePD(PD):
    def __init__(self, Context ctx not None, fd=None, uint32_t flags=0):
        """
        Allocates a PD that can be exported, or imports one.
        :param ctx: The Context object of the new PD
        :param fd: If given, the export fd of a PD or of an MR in it
        :param flags: Only with fd, see ibv_share_pd_flags enum
        """
        if fd is None:
            if flags:
                raise PyverbsUserError('Only an imported PD takes flags')
            self.pd = v.ibv_alloc_shareable_pd(ctx.context)
            if self.pd == NULL:
                raise PyverbsRDMAErrno('Failed to allocate a shareable PD')
        else:
            if flags:
                self.pd = v.ibv_import_pd_fd_ex(ctx.context, fd, flags)
            else:
                self.pd = v.ibv_import_pd_fd(ctx.context, fd)
            if self.pd == NULL:
                raise PyverbsRDMAErrno(f'Failed to import a PD from fd {fd}')
        super().__init__(ctx)


cdef class NamedPD(PD):
    def __init__(self, Context ctx not None, int fd, uint32_t flags=0):
        """
        Opens the shareable PD that a file names, or allocates it.
        :param ctx: The Context object of the new PD
        :param fd: A regular file, open for reading and writing
        :param flags: See ibv_share_pd_flags enum
        """
        self.pd = v.ibv_open_shareable_pd(ctx.context, fd, flags)
        if self.pd == NULL:
            raise PyverbsRDMAErrno(f'Failed to open the PD of fd {fd}')
        super().__init__(ctx)


cdef class SharedMR(MR):
    def __init__(self, PD pd not None, int fd):
        """
        Imports an MR. It has no buffer: work requests address it by its iova.
        :param pd: The MR's own PD, in the importing context
        :param fd: The export fd of the MR
        """
        # Check if the ibv_mr* was initialized by an inheriting class
        if self.mr == NULL:
            self.mr = v.ibv_import_mr_fd(pd.pd, fd, &self.info)
            if self.mr == NULL:
                raise PyverbsRDMAErrno(f'Failed to import an MR from fd {fd}')
        self.buf = self.mr.addr
        self.is_user_addr = True
        super().__init__(pd)
        self.pd = pd
        pd.add_ref(self)

    @property
    def iova(self) -> int:
        return self.info.iova

    @property
    def access(self) -> int:
        return self.info.access


cdef class MRView(SharedMR):
    def __init__(self, PD pd not None, int fd, MRViewAttr attr=None):
        """
        Makes a new key over an exported MR. It has a buffer only if attr has
        an addr.
        :param pd: Any PD on the same device
        :param fd: The export fd of the MR, or of a grant
        :param attr: The view's attributes. The default is all that fd offers.
        """
        if attr is None:
            attr = MRViewAttr()
        self.mr = v.ibv_reg_mr_view(pd.pd, fd, &attr.attr, &self.info)
        if self.mr == NULL:
            raise PyverbsRDMAErrno(f'Failed to register a view of fd {fd}')
        super().__init__(pd, fd)


def query_share_caps(Context ctx not None) -> int:
    """
    Asks what a device can share.
    :param ctx: A Context object of the device
    :return: The capabilities, see ibv_share_caps enum
    """
    cdef uint64_t caps
    rc = v.ibv_query_share_caps(ctx.context, &caps)
    if rc != 0:
        raise PyverbsRDMAError('Failed to query the share capabilities', rc)
    return caps


def query_mr_reuse(MR mr not None) -> tuple:
    """
    Asks what a registration cost.
    :param mr: Any MR
    :return: Its outcome, see ibv_mr_reuse enum, and the bytes that it pinned
    """
    cdef v.ibv_mr_reuse_info info
    info.comp_mask = 0
    rc = v.ibv_query_mr_reuse(mr.mr, &info)
    if rc != 0:
        raise PyverbsRDMAError('Failed to query the reuse of the MR', rc)
    return info.outcome, info.pinned


def export_pd(PD pd not None) -> int:
    """
    Exports a PD.
    :param pd: A shareable PD
    :return: A file descriptor that holds it
    """
    cdef int fd = v.ibv_export_pd(pd.pd)
    if fd < 0:
        raise PyverbsRDMAErrno('Failed to export the PD')
    return fd


def export_mr(MR mr not None) -> int:
    """
    Exports an MR.
    :param mr: An MR in a shareable PD
    :return: A file descriptor that holds it and its PD
    """
    cdef int fd = v.ibv_export_mr(mr.mr)
    if fd < 0:
        raise PyverbsRDMAErrno('Failed to export the MR')
    return fd


def grant_mr(MR mr not None, GrantMRAttr attr not None) -> int:
    """
    Exports part of an MR.
    :param mr: An MR in a shareable PD
    :param attr: The bytes and rights to grant
    :return: A file descriptor that yields only views within those
    """
    cdef int fd = v.ibv_grant_mr(mr.mr, &attr.attr)
    if fd < 0:
        raise PyverbsRDMAErrno('Failed to grant part of the MR')
    return fd


def revoke_grants(Context ctx not None, RevokeAttr attr not None) -> int:
    """
    Takes grants back.
    :param ctx: The Context object of the MR, or with an mr_id any on its device
    :param attr: The MR, and which of its grants
    :return: The number of grants that this call revoked
    """
    cdef uint32_t count
    # The MR may have been closed since attr was made.
    attr.attr.mr = NULL if attr.mr is None else attr.mr.mr
    rc = v.ibv_revoke_grants(ctx.context, &attr.attr, &count)
    if rc != 0:
        raise PyverbsRDMAError('Failed to revoke grants', rc)
    return count
