/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_SHARE_FAKE_H
#define _RDMA_SHARE_FAKE_H

#include <kunit/test.h>
#include <linux/sizes.h>

#include "../mr.h"

#define MR_PAGES 16

struct fake_device {
	struct ib_device ibdev;
	int pds, mrs;
	int error; /* What the next operations return */
	long locked_at_start;
};

struct ib_umem *fake_mr_umem(struct ib_mr *mr);
struct ib_mr *fake_alloc_mr(struct ib_device *ibdev);
struct ib_mr *fake_register(struct kunit *test, struct ib_share_pd *pd);
struct ib_share_pd *fake_pd(struct kunit *test);
struct ib_share_mr *fake_mr(struct kunit *test, struct ib_share_pd *pd, int mrs_allowed);
long fake_charged(struct fake_device *dev);
void fake_put_nth(struct ib_share **held, int n);
int fake_init(struct kunit *test, const struct ib_share_ops *ops);
void fake_exit(struct kunit *test);

static inline void *checked(struct kunit *test, void *result)
{
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, result);
	return result;
}

#endif /* _RDMA_SHARE_FAKE_H */
