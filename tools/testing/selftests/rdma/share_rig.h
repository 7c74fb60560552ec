/* SPDX-License-Identifier: GPL-2.0 */
/* A rig with a shared MR, and what no work request may do to a shared key. */
#ifndef RDMA_SHARE_RIG_H
#define RDMA_SHARE_RIG_H

#include <rdma/siw-abi.h>

#include "lib/sq.h"
#include "rig.h"
#include "share_fixture.h"

#define ACCESS_FLUSH_GLOBAL 0x100

/* Makes @r a shared MR over @size bytes of the pool, and returns its export fd. */
static inline int rig_share(struct rig *rig, const struct dev *dev, struct region *r, size_t size)
{
	int access = dev->iwarp ? ACCESS_RW : ACCESS_ALL | IBV_ACCESS_MW_BIND | ACCESS_FLUSH_GLOBAL;
	struct holder h;
	int fd;

	holder_init(&h, dev);
	h.context = rig->context;
	fd = holder_share(&h, rig->pool, size, access);
	*r = (struct region){ h.mr, h.info.iova, rig->pool };
	return fd;
}

static inline void check_holder_cannot_invalidate(struct __test_metadata *_metadata,
						  struct rig *rig)
{
	struct op op = { .rkey = rig->own.mr->rkey };
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_LOCAL_INV,
		.send_flags = IBV_SEND_SIGNALED,
		.invalidate_rkey = rig->own.mr->rkey,
	};

	ASSERT_EQ(0, rig_connect(rig, &rig->own));
	ASSERT_EQ(0, rig->near.iwarp ? sq_post(&rig->near, SIW_OP_INVAL_STAG, &op) :
				       post(&rig->near, wr));
	EXPECT_LT(IBV_WC_SUCCESS, conn_wait(&rig->near, NULL));
	EXPECT_TRUE(peer_reads(rig, &rig->own, 0));
}

#endif /* RDMA_SHARE_RIG_H */
