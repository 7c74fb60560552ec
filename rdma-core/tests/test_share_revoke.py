# SPDX-License-Identifier: (GPL-2.0 OR Linux-OpenIB)
"""
Test module for revoking the grants of an MR.
"""
import select
import errno
import re

from pyverbs.share import MRView, RevokeAttr, ShareablePD, SharedMR, revoke_grants
from tests.share_base import SharedMRBaseTest, PAGE
import pyverbs.enums as e


BY_MR = e.IBV_REVOKE_MASK_MR
BY_ID = e.IBV_REVOKE_MASK_MR_ID
FD = e.IBV_REVOKE_MASK_FD
TAG = e.IBV_REVOKE_MASK_TAG


def is_revoked(fd):
    poller = select.poll()
    poller.register(fd, select.POLLHUP)
    return bool(poller.poll(0))


class RevokeTest(SharedMRBaseTest):
    caps = e.IBV_SHARE_CAP_REVOKE

    def revoke(self, comp_mask, **kwargs):
        return revoke_grants(self.ctx, RevokeAttr(self.mr, comp_mask=comp_mask, **kwargs))

    def test_revoked_key_reaches_no_memory(self):
        ctx, pd = self.private_domain()
        fd = self.grant()
        revoked, spared = MRView(pd, fd), MRView(pd, self.grant())
        peer = self.peer_of(ctx, pd)
        self.assertEqual(peer.read(revoked.iova, revoked.rkey), self.data[PAGE:PAGE + 16])
        self.assertEqual(self.revoke(BY_MR | FD, fd=fd), 1)
        self.assertEqual(peer.read(spared.iova, spared.rkey), self.data[PAGE:PAGE + 16])
        with self.assert_refused():
            peer.write(revoked.iova, revoked.rkey, b'hello')
        self.assertEqual(self.memory[:], self.data)
        revoked.close()

    def test_revoked_grant_makes_no_views(self):
        fd = self.grant()
        self.assertEqual([self.revoke(BY_MR | FD, fd=fd) for _ in range(2)], [1, 0])
        with self.assert_errno(errno.EKEYREVOKED):
            MRView(self.pd, fd)

    def test_tags_choose_grants(self):
        fds = [self.grant(tag=tag, comp_mask=e.IBV_GRANT_MR_MASK_TAG)
               for tag in (1 << 40 | 1, 1 << 40 | 2, 2 << 40 | 1)]
        self.assertEqual(self.revoke(BY_MR | TAG, tag=1 << 40, tag_mask=0xff << 40), 2)
        self.assertEqual([is_revoked(fd) for fd in fds], [True, True, False])
        self.assertEqual(self.revoke(BY_MR | TAG), 1)

    def test_id_names_an_mr_that_only_grants_hold(self):
        fd = self.grant()
        with open(f'/proc/self/fdinfo/{self.fd}') as info:
            mrn = int(re.search(r'\bmrn=(\d+)', info.read()).group(1))
        self.mr.close()
        self.export.close()
        self.assertEqual(self.revoke(BY_ID | TAG, mr_id=mrn), 1)
        self.assertTrue(is_revoked(fd))
        with self.assert_errno(errno.ENOENT):
            self.revoke(BY_ID | TAG, mr_id=mrn)

    def test_mr_of_another_context_bad_flow(self):
        fd = self.grant()
        ctx = self.open_context()
        mr = SharedMR(ShareablePD(ctx, self.fd), self.fd)
        attr = RevokeAttr(mr, comp_mask=BY_MR | TAG)
        with self.assert_errno(errno.EINVAL):
            revoke_grants(self.ctx, attr)
        self.assertFalse(is_revoked(fd))
        self.assertEqual(revoke_grants(ctx, attr), 1)

    def test_bad_attributes_revoke_nothing_bad_flow(self):
        fd = self.grant()
        for comp_mask in BY_MR, TAG, BY_MR | BY_ID | TAG, BY_MR | FD | TAG:
            with self.assert_errno(errno.EINVAL):
                self.revoke(comp_mask, fd=fd)
        with self.assert_errno(errno.EBADF):
            self.revoke(BY_MR | FD | TAG, fd=-1)
        with self.assert_errno(errno.EOPNOTSUPP):
            self.revoke(BY_MR | TAG | 1 << 31)
        self.assertFalse(is_revoked(fd))
