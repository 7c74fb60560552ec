# SPDX-License-Identifier: (GPL-2.0 OR Linux-OpenIB)
"""
Test module for exporting PDs and MRs, and importing them into other contexts.
"""
import multiprocessing.reduction
import multiprocessing as mp
import signal
import errno
import os

from pyverbs.share import ShareablePD, SharedMR, export_mr, export_pd, \
    query_share_caps
from tests.share_base import ShareBaseTest, SharedMRBaseTest, PAGE, SIZE, \
    READ_ONLY, READ_WRITE
from pyverbs.device import Context
import pyverbs.enums as e
from pyverbs.wr import SGE
from pyverbs.mr import MR


class ShareCapsTest(ShareBaseTest):
    def test_caps_say_whether_a_pd_can_be_shareable(self):
        """
        This also runs where the kernel or the provider has no sharing.
        """
        ctx = self.open_context()
        caps = query_share_caps(ctx)
        if caps & e.IBV_SHARE_CAP_IMPORT:
            self.closing_fd(export_pd(ShareablePD(ctx)))
            return
        self.assertEqual(caps, 0)
        with self.assert_errno(errno.EOPNOTSUPP, errno.EPROTONOSUPPORT):
            ShareablePD(ctx)


class ImportTest(SharedMRBaseTest):
    def import_mr(self, fd):
        ctx = self.open_context()
        pd = ShareablePD(ctx, fd)
        return ctx, pd, SharedMR(pd, fd)

    def test_import_describes_the_same_mr(self):
        _, _, mr = self.import_mr(self.fd)
        self.assertEqual((mr.lkey, mr.rkey), (self.mr.lkey, self.mr.rkey))
        self.assertEqual((mr.iova, mr.length, mr.access), (self.mr.buf, SIZE, READ_WRITE))
        self.assertEqual(mr.buf, 0)

    def test_peer_reads_and_writes_through_an_importer(self):
        ctx, pd, mr = self.import_mr(self.fd)
        peer = self.peer_of(ctx, pd)
        self.assertEqual(peer.read(mr.iova + PAGE, mr.rkey), self.data[PAGE:PAGE + 16])
        peer.write(mr.iova + SIZE - 5, mr.rkey, b'hello')
        self.assertEqual(self.memory[:], self.data[:-5] + b'hello')

    def test_import_outlives_its_creator(self):
        """
        Nobody maps the memory any more, so only the device can reach it. A
        message this short is one that a provider might copy by itself.
        """
        def create():
            mr = MR(ShareablePD(Context(name=self.dev_name)), PAGE, READ_WRITE)
            mr.write(self.data, PAGE)
            mp.reduction.send_handle(theirs, export_mr(mr), os.getppid())
            os.kill(os.getpid(), signal.SIGKILL)

        ours, theirs = mp.Pipe()
        creator = mp.get_context('fork').Process(target=create)
        with ours, theirs:
            creator.start()
            creator.join()
            self.assertEqual(creator.exitcode, -signal.SIGKILL)
            fd = self.closing_fd(mp.reduction.recv_handle(ours))

        ctx, pd, mr = self.import_mr(fd)
        importer, peer = self.connect((ctx, pd), self.private_domain())
        peer.mr.write(b'hello', 5)
        importer.post(e.IBV_WR_RDMA_READ, SGE(mr.iova, 5, mr.lkey), peer.mr.buf, peer.mr.rkey)
        self.assertEqual(self.peer_of(ctx, pd).read(mr.iova, mr.rkey),
                         b'hello' + self.data[5:16])

    def test_last_holder_frees_the_key(self):
        ctx, pd, first = self.import_mr(self.fd)
        last = SharedMR(pd, self.fd)
        iova, rkey = last.iova, last.rkey
        peer = self.peer_of(ctx, pd)
        for holder in first, self.ctx, self.export:
            holder.close()
            self.assertEqual(peer.read(iova, rkey), self.data[:16])
        last.close()
        with self.assert_refused():
            peer.read(iova, rkey)

    def test_imported_pd_is_the_same_pd(self):
        pd = ShareablePD(self.open_context(), self.closing_fd(export_pd(self.pd)))
        mr = MR(pd, PAGE, READ_ONLY)
        mr.write(b'hello', 5)
        self.assertEqual(self.peer_of(self.ctx, self.pd).read(mr.buf, mr.rkey, 5), b'hello')

    def test_export_fds_are_close_on_exec(self):
        self.assertFalse(os.get_inheritable(self.fd))
        self.assertFalse(os.get_inheritable(self.closing_fd(export_pd(self.pd))))

    def test_export_from_an_ordinary_pd_bad_flow(self):
        _, pd = self.private_domain()
        with self.assert_errno(errno.EPERM):
            export_pd(pd)
        with self.assert_errno(errno.EPERM):
            export_mr(MR(pd, PAGE, READ_ONLY))

    def test_import_of_another_file_bad_flow(self):
        for fd in -1, self.ctx.cmd_fd:
            with self.assert_errno(errno.EBADF):
                ShareablePD(self.ctx, fd)
            with self.assert_errno(errno.EBADF):
                SharedMR(self.pd, fd)

    def test_import_into_another_pd_bad_flow(self):
        with self.assert_errno(errno.EINVAL):
            SharedMR(ShareablePD(self.ctx), self.fd)

    def test_rereg_of_an_import_bad_flow(self):
        _, pd, mr = self.import_mr(self.fd)
        with self.assert_errno(errno.EINVAL):
            mr.rereg(e.IBV_REREG_MR_CHANGE_ACCESS, pd, access=READ_ONLY)
