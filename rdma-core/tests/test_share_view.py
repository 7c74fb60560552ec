# SPDX-License-Identifier: (GPL-2.0 OR Linux-OpenIB)
"""
Test module for views and grants of an exported MR.
"""
import errno
import mmap

from tests.share_base import SharedMRBaseTest, address_of, PAGE, SIZE, \
    READ_ONLY, READ_WRITE
from pyverbs.share import MRView, MRViewAttr, ShareablePD, SharedMR, export_mr
import pyverbs.enums as e
from pyverbs.wr import SGE


RANGE = e.IBV_MR_VIEW_MASK_RANGE
IOVA = e.IBV_MR_VIEW_MASK_IOVA
ADDR = e.IBV_MR_VIEW_MASK_ADDR


class ViewTest(SharedMRBaseTest):
    caps = e.IBV_SHARE_CAP_VIEW

    def test_default_view_is_the_whole_mr(self):
        ctx, pd = self.private_domain()
        view = MRView(pd, self.fd)
        self.assertEqual((view.iova, view.length, view.access, view.buf),
                         (0, SIZE, READ_WRITE, 0))
        self.assertNotEqual(view.rkey, self.mr.rkey)
        self.assertEqual(self.peer_of(ctx, pd).read(SIZE - 16, view.rkey), self.data[-16:])

    def test_view_has_its_own_range_and_iova(self):
        ctx, pd = self.private_domain()
        offset, iova = PAGE + 8, (1 << 40) + 8
        view = MRView(pd, self.fd, MRViewAttr(offset, 100, READ_ONLY, iova,
                                              comp_mask=RANGE | IOVA))
        self.assertEqual((view.iova, view.length), (iova, 100))
        peer = self.peer_of(ctx, pd)
        self.assertEqual(peer.read(iova, view.rkey, 100), self.data[offset:offset + 100])
        with self.assert_refused():
            peer.read(iova, view.rkey, 101)

    def test_view_has_its_own_rights(self):
        view = MRView(self.pd, self.fd, MRViewAttr(0, PAGE, READ_ONLY, comp_mask=RANGE))
        peer = self.peer_of(self.ctx, self.pd)
        self.assertEqual(peer.read(view.iova, view.rkey), self.data[:16])
        with self.assert_refused():
            peer.write(view.iova, view.rkey, b'hello')
        self.assertEqual(self.memory[:], self.data)

    def test_view_counts_from_the_start_of_its_grant(self):
        ctx, pd = self.private_domain()
        view = MRView(pd, self.grant(), MRViewAttr(8, 5, READ_WRITE, comp_mask=RANGE))
        self.peer_of(ctx, pd).write(view.iova, view.rkey, b'hello')
        self.assertEqual(self.memory[:], self.data[:PAGE + 8] + b'hello' + self.data[PAGE + 13:])

    def test_more_than_a_grant_bad_flow(self):
        fd = self.grant(access=READ_ONLY)
        with self.assert_errno(errno.EACCES):
            ShareablePD(self.ctx, fd)
        with self.assert_errno(errno.EACCES):
            SharedMR(self.pd, fd)
        with self.assert_errno(errno.EACCES):
            MRView(self.pd, fd, MRViewAttr(0, PAGE, READ_WRITE, comp_mask=RANGE))
        with self.assert_errno(errno.EINVAL):
            MRView(self.pd, fd, MRViewAttr(1, PAGE, READ_ONLY, comp_mask=RANGE))
        with self.assert_errno(errno.EPERM):
            export_mr(MRView(self.pd, fd))

    def test_grant_outside_the_mr_bad_flow(self):
        for offset, length in (0, 0), (1, SIZE):
            with self.assert_errno(errno.EINVAL):
                self.grant(offset, length)

    def test_unknown_comp_mask_bad_flow(self):
        with self.assert_errno(errno.EOPNOTSUPP):
            self.grant(comp_mask=1 << 31)
        with self.assert_errno(errno.EOPNOTSUPP):
            MRView(self.pd, self.fd, MRViewAttr(comp_mask=1 << 31))


class MappedViewTest(SharedMRBaseTest):
    caps = e.IBV_SHARE_CAP_MAPPED_VIEW

    def test_mapped_view_stands_in_for_a_registration(self):
        ctx, pd = self.private_domain()
        addr = self.mr.buf + PAGE
        view = MRView(pd, self.grant(), MRViewAttr(addr=addr, comp_mask=ADDR))
        self.assertEqual((view.buf, view.iova, view.length), (addr, addr, PAGE))
        viewer, peer = self.connect((ctx, pd), self.private_domain())
        peer.mr.write(b'hello', 5)
        viewer.post(e.IBV_WR_RDMA_READ, SGE(addr, 5, view.lkey), peer.mr.buf, peer.mr.rkey)
        self.assertEqual(view.read(16, 0), b'hello' + self.data[PAGE + 5:PAGE + 16])

    def test_mapped_view_may_have_another_iova(self):
        ctx, pd = self.private_domain()
        view = MRView(pd, self.fd, MRViewAttr(iova=PAGE, addr=self.mr.buf,
                                              comp_mask=ADDR | IOVA))
        self.assertEqual((view.buf, view.iova), (self.mr.buf, PAGE))
        self.assertEqual(self.peer_of(ctx, pd).read(PAGE, view.rkey), self.data[:16])

    def test_other_pages_bad_flow(self):
        for flags, code in (mmap.MAP_SHARED, errno.ESTALE), (mmap.MAP_PRIVATE, errno.EFAULT):
            with mmap.mmap(-1, SIZE, flags) as other, self.assert_errno(code):
                other[:] = self.data
                MRView(self.pd, self.fd, MRViewAttr(addr=address_of(other), comp_mask=ADDR))
