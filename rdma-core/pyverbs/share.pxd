# SPDX-License-Identifier: (GPL-2.0 OR Linux-OpenIB)

#cython: language_level=3

from pyverbs.base cimport PyverbsObject
cimport pyverbs.libibverbs as v
from pyverbs.mr cimport MR
from pyverbs.pd cimport PD


cdef class GrantMRAttr(PyverbsObject):
    cdef v.ibv_grant_mr_attr attr

cdef class MRViewAttr(PyverbsObject):
    cdef v.ibv_mr_view_attr attr

cdef class RevokeAttr(PyverbsObject):
    cdef v.ibv_revoke_attr attr
    cdef MR mr

cdef class ShareablePD(PD):
    pass

cdef class NamedPD(PD):
    pass

cdef class SharedMR(MR):
    cdef v.ibv_shared_mr_info info

cdef class MRView(SharedMR):
    pass
