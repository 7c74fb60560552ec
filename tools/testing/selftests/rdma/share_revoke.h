/* SPDX-License-Identifier: GPL-2.0 */
/* An unprivileged owner in a child, and a rig whose own MR is a view of its grant. */
#ifndef RDMA_SHARE_REVOKE_H
#define RDMA_SHARE_REVOKE_H

#include "lib/raw_revoke.h"
#include "lib/view.h"
#include "rig.h"
#include "share_fixture.h"

/**
 * struct tenancy - A grant of all of a pool
 * @owner: Has registered the pool
 * @ctx: The owner's context
 * @mr: The owner's handle in that
 * @fd: The grant
 * @rig: The tenant and its peer
 * @pages: In the pool
 */
struct tenancy {
	struct holder owner;
	struct raw ctx;
	uint32_t mr;
	int fd;
	struct rig rig;
	long pages;
};

static inline int view_of(struct region *r, struct ibv_pd *pd, int fd, char *bytes)
{
	uint64_t iova = (uintptr_t)bytes;
	struct ib_uverbs_share_mr_info info;

	*r = (struct region){ share_view_mr(pd, fd, NULL, &iova, &info), iova, bytes };
	return r->mr ? 0 : -errno;
}

static inline int new_grant(const struct tenancy *t, uint64_t tag)
{
	const struct ib_uverbs_share_range *all = RANGE(0, t->pages * PAGE, ACCESS_RW);

	return tag ? raw_tagged_grant_mr(&t->ctx, t->mr, all, tag) :
		     raw_grant_mr(&t->ctx, t->mr, all);
}

static inline int tenancy_open(struct tenancy *t, const struct dev *dev, size_t size, uint64_t tag)
{
	char *pool = mem_map(size, 0, NULL);
	int ret = TRY(holder_spawn(&t->owner, dev)) ?:
		  TRY(holder_drop_privileges(&t->owner, meter.uid, size)) ?:
		  TRY(holder_register(&t->owner, pool, size, ACCESS_RW)) ?:
		  TRY(rig_open(&t->rig, dev, pool, mem_map(POOL_SIZE, 0, NULL), POOL_SIZE));

	if (ret)
		return ret;
	t->ctx = (struct raw){ holder_context_fd(&t->owner), dev->driver_id };
	t->mr = t->owner.copy.handle;
	t->pages = size / PAGE;
	t->fd = new_grant(t, tag);
	return TRY(view_of(&t->rig.own, ibv_alloc_pd(t->rig.context), t->fd, pool));
}

/* Nothing is allowed time: the pool must go with its owner's handle. */
static inline void check_owner_frees_the_pool(struct __test_metadata *_metadata, struct tenancy *t)
{
	long pins = usage_pins(), locked = usage_locked(&meter);

	ASSERT_EQ(0, holder_release(&t->owner));
	EXPECT_EQ(pins - t->pages, usage_pins());
	EXPECT_EQ(locked - t->pages, usage_locked(&meter));
}

#endif /* RDMA_SHARE_REVOKE_H */
