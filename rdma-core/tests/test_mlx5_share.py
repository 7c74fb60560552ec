# SPDX-License-Identifier: (GPL-2.0 OR Linux-OpenIB)
"""
Test module for what the mlx5 provider keeps in a shareable PD.
"""
import tempfile
import unittest

from pyverbs.providers.mlx5.mlx5dv import Mlx5Context, Mlx5DVContextAttr
from pyverbs.providers.mlx5.mlx5dv_objects import Mlx5DvObj
from pyverbs.pd import ParentDomain, ParentDomainInitAttr
from pyverbs.pyverbs_error import PyverbsUserError
import pyverbs.providers.mlx5.mlx5_enums as dve
from pyverbs.share import NamedPD, ShareablePD, SharedMR, query_share_caps
from tests.share_base import SharedMRBaseTest
import pyverbs.enums as e


def pdn(pd):
    return Mlx5DvObj(dve.MLX5DV_OBJ_PD, pd=pd).dvpd.pdn


class Mlx5ShareTest(SharedMRBaseTest):
    def open_context(self):
        try:
            return self.closing(Mlx5Context(Mlx5DVContextAttr(), self.dev_name))
        except PyverbsUserError as ex:
            raise unittest.SkipTest(f'Could not open mlx5 context ({ex})')

    def test_imported_pd_has_the_same_pdn(self):
        self.assertEqual(pdn(ShareablePD(self.open_context(), self.fd)), pdn(self.pd))
        self.assertNotEqual(pdn(ShareablePD(self.ctx)), pdn(self.pd))

    def test_named_pd_has_one_pdn(self):
        if not query_share_caps(self.ctx) & e.IBV_SHARE_CAP_DOMAIN:
            raise unittest.SkipTest('PDs that files name are not supported')
        name = self.closing(tempfile.TemporaryFile())
        first, second = (NamedPD(self.open_context(), name.fileno()) for _ in range(2))
        self.assertEqual(pdn(first), pdn(second))
        self.assertNotEqual(pdn(first), pdn(self.pd))

    def test_import_into_a_parent_domain(self):
        ctx = self.open_context()
        parent = ParentDomain(ctx, ParentDomainInitAttr(ShareablePD(ctx, self.fd)))
        mr = SharedMR(parent, self.fd)
        self.assertEqual(self.peer_of(ctx, parent).read(mr.iova, mr.rkey), self.data[:16])
