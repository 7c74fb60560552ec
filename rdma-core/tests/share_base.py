# SPDX-License-Identifier: (GPL-2.0 OR Linux-OpenIB)
"""
Resources for the tests of sharing PDs and MRs between contexts. The QPs are
made in PDs that the test provides, on InfiniBand, RoCE or iWARP.
"""
import contextlib
import unittest
import ctypes
import socket
import mmap
import os

from pyverbs.cmid import AddrInfo, CMEvent, CMEventChannel, CMID, ConnParam
from pyverbs.share import ShareablePD, export_mr, grant_mr, query_share_caps, \
    GrantMRAttr
from pyverbs.device import Context, get_device_list
from pyverbs.pyverbs_error import PyverbsRDMAError
from tests.base import RCResources, RDMATestCase
from pyverbs.qp import QP, QPAttr, QPCap
from pyverbs.wr import SGE, SendWR
import pyverbs.cm_enums as ce
import pyverbs.enums as e
from pyverbs.mr import MR
from pyverbs.pd import PD
import tests.utils as u


PAGE = mmap.PAGESIZE
SIZE = 4 * PAGE
READ_ONLY = e.IBV_ACCESS_REMOTE_READ
READ_WRITE = READ_ONLY | e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_REMOTE_WRITE


def address_of(mapping):
    return ctypes.addressof(ctypes.c_char.from_buffer(mapping))


def is_iwarp(dev_name):
    return any(dev.name.decode() == dev_name and dev.node_type == e.IBV_NODE_RNIC
               for dev in get_device_list())


class Endpoint(RCResources):
    """
    An RC QP and a buffer, in a given PD.
    """
    def __init__(self, ctx, pd, **dev_info):
        self.ctx = ctx
        self.pd = pd
        self.iwarp = is_iwarp(ctx.name)
        super().__init__(**dev_info)

    def create_context(self):
        pass

    def create_pd(self):
        pass

    def create_mr(self):
        self.mr = MR(self.pd, self.msg_size, READ_WRITE)

    def create_qp_cap(self):
        return QPCap(max_send_wr=2)

    def create_qp_attr(self):
        attr = QPAttr(port_num=self.ib_port)
        attr.qp_access_flags = READ_WRITE
        return attr

    def create_qps(self):
        if not self.iwarp:
            super().create_qps()
            return
        # iWARP has no P_Key, and its CM makes the later transitions.
        self.qps.append(QP(self.pd, self.create_qp_init_attr()))
        self.qp.modify(self.create_qp_attr(), e.IBV_QP_STATE | e.IBV_QP_ACCESS_FLAGS)

    def post(self, opcode, sge, addr, rkey):
        """
        Do one RDMA operation, and raise if the other end refuses it.
        """
        # An iWARP write completes when it is sent. A read is answered after it.
        flush = None
        if self.iwarp and opcode == e.IBV_WR_RDMA_WRITE:
            flush = SendWR(opcode=e.IBV_WR_RDMA_READ, num_sge=1,
                           sg=[SGE(self.mr.buf, 0, self.mr.lkey)])
            flush.set_wr_rdma(rkey, addr)
        wr = SendWR(opcode=opcode, num_sge=1, sg=[sge], next_wr=flush)
        wr.set_wr_rdma(rkey, addr)
        self.qp.post_send(wr)
        u.poll_cq(self.cq)
        if flush:
            u.poll_cq(self.cq)

    def read(self, addr, rkey, length=16):
        self.mr.write(bytes(length), length)
        self.post(e.IBV_WR_RDMA_READ, SGE(self.mr.buf, length, self.mr.lkey), addr, rkey)
        return self.mr.read(length, 0)

    def write(self, addr, rkey, data):
        self.mr.write(data, len(data))
        self.post(e.IBV_WR_RDMA_WRITE, SGE(self.mr.buf, len(data), self.mr.lkey), addr, rkey)


class ShareBaseTest(RDMATestCase):
    """
    Helpers for a test that has several contexts on one device.
    """
    def _add_gids_per_port(self, ctx, dev, port):
        # An iWARP GID is a padded MAC address, which would be taken for zero.
        if not is_iwarp(dev):
            super()._add_gids_per_port(ctx, dev, port)
        elif ctx.query_port(port).state == e.IBV_PORT_ACTIVE:
            self._get_ip_mac(dev, port, 0)

    def closing(self, obj):
        self.addCleanup(obj.close)
        return obj

    def closing_fd(self, fd):
        self.addCleanup(os.close, fd)
        return fd

    def open_context(self):
        return self.closing(Context(name=self.dev_name))

    def connect(self, initiator, target):
        """
        Connect two new QPs.
        :param initiator: The Context and PD of the one that will post
        :param target: Those of the other
        :return: An Endpoint for each
        """
        active, passive = (Endpoint(*end, **self.dev_info) for end in (initiator, target))
        if active.iwarp:
            self._connect_by_cm(active.qp, passive.qp)
        else:
            active.pre_run(passive.psns, passive.qps_num)
            passive.pre_run(active.psns, active.qps_num)
        # pyverbs closes a QP that nothing refers to.
        self.closing(active.qp)
        self.closing(passive.qp)
        return active, passive

    def _connect_by_cm(self, active_qp, passive_qp):
        def expect(cmid, event_type):
            event = CMEvent(cmid.event_channel)
            try:
                self.assertEqual(event.event_type, event_type)
                if event_type == ce.RDMA_CM_EVENT_CONNECT_REQUEST:
                    return self.closing(CMID(creator=event, listen_id=cmid))
            finally:
                event.close()

        if not self.ip_addr:
            raise unittest.SkipTest(f'Device {self.dev_name} has no IP address')
        with socket.socket() as probe:
            probe.bind(('', 0))
            port = str(probe.getsockname()[1])

        listener, client = (self.closing(CMID(creator=self.closing(CMEventChannel())))
                            for _ in range(2))
        listener.bind_addr(AddrInfo(src=self.ip_addr, src_service=port,
                                    port_space=ce.RDMA_PS_TCP, flags=ce.RAI_PASSIVE))
        listener.listen()
        client.resolve_addr(AddrInfo(src=self.ip_addr, dst=self.ip_addr, dst_service=port,
                                     port_space=ce.RDMA_PS_TCP))
        expect(client, ce.RDMA_CM_EVENT_ADDR_RESOLVED)
        client.resolve_route()
        expect(client, ce.RDMA_CM_EVENT_ROUTE_RESOLVED)
        client.connect(ConnParam(qp_num=active_qp.qp_num))
        server = expect(listener, ce.RDMA_CM_EVENT_CONNECT_REQUEST)
        server.accept(ConnParam(qp_num=passive_qp.qp_num))
        expect(server, ce.RDMA_CM_EVENT_ESTABLISHED)
        expect(client, ce.RDMA_CM_EVENT_ESTABLISHED)

    def private_domain(self):
        """
        :return: A new Context, and an ordinary PD in it
        """
        ctx = self.open_context()
        return ctx, PD(ctx)

    def peer_of(self, ctx, pd):
        """
        :return: An Endpoint that shares nothing, connected to a QP in pd
        """
        return self.connect(self.private_domain(), (ctx, pd))[0]

    @contextlib.contextmanager
    def assert_errno(self, *codes):
        with self.assertRaises(PyverbsRDMAError) as caught:
            yield
        self.assertIn(caught.exception.error_code, codes)

    def assert_refused(self):
        return self.assertRaisesRegex(PyverbsRDMAError, 'Completion status')


class SharedMRBaseTest(ShareBaseTest):
    """
    Registers random bytes in a shareable PD, and exports them as self.fd.
    """
    caps = e.IBV_SHARE_CAP_IMPORT

    def setUp(self):
        super().setUp()
        self.ctx = self.open_context()
        if query_share_caps(self.ctx) & self.caps != self.caps:
            raise unittest.SkipTest('This kind of sharing is not supported')
        self.data = os.urandom(SIZE)
        self.memory = self.closing(mmap.mmap(-1, SIZE))
        self.memory[:] = self.data
        self.pd = ShareablePD(self.ctx)
        self.mr = MR(self.pd, SIZE, READ_WRITE, address=address_of(self.memory))
        self.export = self.closing(os.fdopen(export_mr(self.mr), 'rb', buffering=0))
        self.fd = self.export.fileno()

    def grant(self, offset=PAGE, length=PAGE, access=READ_WRITE, **kwargs):
        return self.closing_fd(grant_mr(self.mr, GrantMRAttr(offset, length, access, **kwargs)))
