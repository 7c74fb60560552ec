// SPDX-License-Identifier: GPL-2.0
/*
 * Fails each allocation and user copy of each method in turn. After a failure the
 * object is as it was: not exported, or parked and still there to adopt.
 */
#include "lib/fault.h"
#include "share_handover.h"

enum method { CQ_EXPORT, QP_EXPORT, CQ_ADOPT, QP_ADOPT };

FIXTURE(fail_nth) {
	struct usage start;
	struct fault fault;
};

SOFT_VARIANTS(fail_nth);

FIXTURE_SETUP(fail_nth)
{
	int ret;

	TARGET_SETUP();
	ret = fault_open(&self->fault);
	if (ret == -ENOENT)
		SKIP(return, "needs fault injection");
	ASSERT_EQ(0, ret);
}

FIXTURE_TEARDOWN_PARENT(fail_nth)
{
	EXPECT_EQ(0, fault_restore(&self->fault));
	TARGET_TEARDOWN();
}

struct life {
	struct raw ctx;
	int pd, cq, qp;
	struct handover fds;
};

static int prepare(struct life *l, enum method method)
{
	int ret = 0;

	if (method == CQ_ADOPT)
		ret = TRY(raw_destroy_qp(&l->ctx, l->qp)) ?: TRY(raw_destroy_cq(&l->ctx, l->cq));
	if (method == CQ_EXPORT || method == CQ_ADOPT)
		l->cq = raw_create_cq(&l->ctx);
	else
		l->qp = raw_create_qp(&l->ctx, l->pd, l->cq);
	return ret;
}

static int call(struct life *l, enum method method)
{
	switch (method) {
	case CQ_EXPORT:
		l->fds.cq = raw_export_cq(&l->ctx, l->cq);
		return l->fds.cq;
	case QP_EXPORT:
		l->fds.qp = raw_export_qp(&l->ctx, l->qp);
		return l->fds.qp;
	case CQ_ADOPT:
		return raw_adopt_cq(&l->ctx, l->cq, l->fds.cq);
	default:
		return raw_adopt_qp(&l->ctx, l->qp, l->fds.qp);
	}
}

/* Each try is a whole life of a CQ and a QP, in which @victim gets the fault. */
static void sweep(struct __test_metadata *_metadata, const struct dev *dev,
		  const struct fault *fault, enum method victim)
{
	int nth = 0, no_memory = 0, bad_copies = 0;
	struct usage empty, before;
	bool any_fired;
	struct life l;

	ASSERT_EQ(0, raw_open(&l.ctx, dev->ibv->dev_name, dev->driver_id));
	l.pd = raw_alloc_shareable_pd(&l.ctx);
	ASSERT_EQ(0, usage_read(&empty, &meter, dev));
	do {
		ASSERT_GT(FAULT_MAX_NTH, ++nth);
		any_fired = false;
		for (int try = 0; try < FAULT_TRIES; try++) {
			for (enum method m = CQ_EXPORT; m <= QP_ADOPT; m++) {
				bool fired;
				int ret;

				ASSERT_EQ(0, prepare(&l, m));
				if (m != victim) {
					ASSERT_LE(0, call(&l, m));
					continue;
				}
				ASSERT_EQ(0, usage_read(&before, &meter, dev));
				ASSERT_EQ(0, fault_arm(fault, nth));
				ret = call(&l, m);
				fired = fault_disarm(fault);
				any_fired |= fired;
				if (ret >= 0)
					continue;

				no_memory += ret == -ENOMEM;
				bad_copies += ret == -EFAULT;
				ASSERT_TRUE(fired && (ret == -ENOMEM || ret == -EFAULT))
					TH_LOG("fault %d gave %d", nth, ret);
				ASSERT_TRUE(usage_is(dev, &before));
				ASSERT_LE(0, call(&l, m));
			}
			ASSERT_EQ(0, close(l.fds.cq));
			ASSERT_EQ(0, close(l.fds.qp));
			ASSERT_EQ(0, raw_destroy_qp(&l.ctx, l.qp));
			ASSERT_EQ(0, raw_destroy_cq(&l.ctx, l.cq));
		}
	} while (any_fired);

	EXPECT_TRUE(usage_is(dev, &empty));
	TH_LOG("%d points: %d ENOMEM, %d EFAULT", nth - 1, no_memory, bad_copies);
	EXPECT_LT(0, bad_copies);
	/* Adopting allocates nothing. */
	EXPECT_EQ(victim < CQ_ADOPT, no_memory > 0);
}

TEST_F(fail_nth, cq_export)
{
	sweep(_metadata, DEV, &self->fault, CQ_EXPORT);
}

TEST_F(fail_nth, qp_export)
{
	sweep(_metadata, DEV, &self->fault, QP_EXPORT);
}

TEST_F(fail_nth, cq_adopt)
{
	sweep(_metadata, DEV, &self->fault, CQ_ADOPT);
}

TEST_F(fail_nth, qp_adopt)
{
	sweep(_metadata, DEV, &self->fault, QP_ADOPT);
}

HANDOVER_MAIN
