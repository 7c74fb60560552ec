# SPDX-License-Identifier: (GPL-2.0 OR Linux-OpenIB)
"""
Test module for PDs that files name, and for registrations that reuse.
"""
import tempfile
import errno
import mmap
import os

from pyverbs.share import NamedPD, ShareablePD, SharedMR, export_mr, export_pd, \
    query_mr_reuse
from tests.share_base import SharedMRBaseTest, PAGE, READ_ONLY, READ_WRITE, \
    address_of
import pyverbs.enums as e
from pyverbs.mr import MR


REUSE = e.IBV_SHARE_PD_REUSE
LARGE = 64 * PAGE


class DomainBaseTest(SharedMRBaseTest):
    caps = e.IBV_SHARE_CAP_DOMAIN

    def setUp(self):
        super().setUp()
        self.name = self.closing(tempfile.NamedTemporaryFile())

    def open_domain(self, flags=0):
        """
        :return: A new Context, and in it the PD that self.name names
        """
        ctx = self.open_context()
        with open(self.name.name, 'r+b') as file:
            return ctx, NamedPD(ctx, file.fileno(), flags)


class NamedPDTest(DomainBaseTest):
    def test_one_file_names_one_pd(self):
        _, pd = self.open_domain()
        mr = MR(pd, PAGE, READ_ONLY)
        mr.write(b'hello', 5)
        self.assertEqual(self.peer_of(*self.open_domain()).read(mr.buf, mr.rkey, 5), b'hello')

    def test_another_file_names_another_pd(self):
        _, pd = self.open_domain()
        fd = self.closing_fd(export_mr(MR(pd, PAGE, READ_ONLY)))
        other = self.closing(tempfile.TemporaryFile())
        with self.assert_errno(errno.EINVAL):
            SharedMR(NamedPD(self.ctx, other.fileno()), fd)

    def test_name_outlives_its_first_opener(self):
        first, _ = self.open_domain()
        _, pd = self.open_domain()
        mr = MR(pd, PAGE, READ_ONLY)
        first.close()
        imported = SharedMR(self.open_domain()[1], self.closing_fd(export_mr(mr)))
        self.assertEqual(imported.rkey, mr.rkey)

    def test_open_of_an_unfit_file_bad_flow(self):
        read_only, write_only = (self.closing_fd(os.open(self.name.name, mode))
                                 for mode in (os.O_RDONLY, os.O_WRONLY))
        for fd in -1, self.ctx.cmd_fd, read_only, write_only:
            with self.assert_errno(errno.EBADF):
                NamedPD(self.ctx, fd)

    def test_unknown_flag_bad_flow(self):
        with self.assert_errno(errno.EINVAL):
            self.open_domain(1 << 31)
        with self.assert_errno(errno.EINVAL):
            ShareablePD(self.ctx, self.fd, 1 << 31)


class ReuseTest(DomainBaseTest):
    def setUp(self):
        super().setUp()
        self.data = os.urandom(LARGE)
        self.memfd = self.closing_fd(os.memfd_create('reuse'))
        os.write(self.memfd, self.data)

    def register(self, pd, length=LARGE, access=READ_WRITE, flags=mmap.MAP_SHARED):
        """
        :return: An MR for a new mapping of self.memfd
        """
        mapping = self.closing(mmap.mmap(self.memfd, length, flags))
        return self.closing(MR(pd, length, access, address=address_of(mapping)))

    def assert_outcome(self, mr, outcome):
        self.assertEqual(query_mr_reuse(mr)[0], outcome)

    def test_second_registration_joins_the_first(self):
        first = self.register(self.open_domain(REUSE)[1])
        ctx, pd = self.open_domain(REUSE)
        second = self.register(pd)
        self.assertEqual(query_mr_reuse(first), (e.IBV_MR_REUSE_FIRST, LARGE))
        self.assertEqual(query_mr_reuse(second), (e.IBV_MR_REUSE_JOINED, 0))
        peer = self.peer_of(ctx, pd)
        peer.write(second.buf + LARGE - 5, second.rkey, b'hello')
        self.assertEqual(peer.read(first.buf + LARGE - 5, first.rkey, 5), b'hello')
        self.assertEqual(os.pread(self.memfd, LARGE, 0), self.data[:-5] + b'hello')

    def test_each_key_dies_with_its_own_registration(self):
        first = self.register(self.open_domain(REUSE)[1])
        ctx, pd = self.open_domain(REUSE)
        second = self.register(pd)
        addr, rkey = first.buf, first.rkey
        first.close()
        peer = self.peer_of(ctx, pd)
        self.assertEqual(peer.read(second.buf, second.rkey), self.data[:16])
        with self.assert_refused():
            peer.read(addr, rkey)

    def test_imported_pd_can_reuse(self):
        _, pd = self.open_domain(REUSE)
        self.register(pd)
        fd = self.closing_fd(export_pd(pd))
        self.assert_outcome(self.register(ShareablePD(self.open_context(), fd, REUSE)),
                            e.IBV_MR_REUSE_JOINED)
        self.assert_outcome(self.register(ShareablePD(self.open_context(), fd)),
                            e.IBV_MR_REUSE_NOT_ASKED)

    def test_query_says_why_nothing_was_reused(self):
        _, pd = self.open_domain(REUSE)
        self.register(pd)
        self.assert_outcome(self.register(pd, access=READ_ONLY), e.IBV_MR_REUSE_FIRST)
        self.assert_outcome(self.register(pd, length=PAGE), e.IBV_MR_REUSE_SMALL)
        self.assert_outcome(self.register(pd, flags=mmap.MAP_PRIVATE), e.IBV_MR_REUSE_MEMORY)
        self.assert_outcome(self.register(self.open_domain()[1]), e.IBV_MR_REUSE_NOT_ASKED)

    def test_export_of_a_reusing_mr_bad_flow(self):
        with self.assert_errno(errno.EPERM):
            export_mr(self.register(self.open_domain(REUSE)[1]))
