// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Parking the queues of a process that has left a context which lives on.
 *
 * A forked child has its parent's context open, whether or not it has any use for
 * that, and would keep a successor waiting. So an exported CQ knows its users: the
 * process that made or adopted it, and the one that last exported it. When neither
 * has the context open any more, the handles of the CQ and of its QPs are destroyed,
 * as they would be if the context had ended.
 */
#include <linux/rcupdate_wait.h>
#include <linux/sched/signal.h>

#include "../rdma_core.h"
#include "cq.h"
#include "orphan.h"

/* How many jiffies to wait for a call that another process is making on an orphan */
#define PATIENCE HZ

static struct ib_share_cq *exported_cq(struct ib_uobject *uobj)
{
	struct ib_share *share = uobj_share(uobj);

	return share && share->ops == &ib_share_cq_ops ? to_share_cq(share) : NULL;
}

/* Take current off the users of the context's CQs if it has left. Return whether it was one. */
static bool leave_cqs(struct ib_uverbs_file *ufile)
{
	struct pid *self = task_tgid(current);
	struct ib_uobject *uobj;
	struct ib_share_cq *cq;
	unsigned long handle;
	bool left = false;

	guard(rcu)();
	xa_for_each(&ufile->idr, handle, uobj) {
		cq = exported_cq(uobj);
		for (int i = 0; cq && i < ARRAY_SIZE(cq->users); i++) {
			if (READ_ONCE(cq->users[i]) != self)
				continue;
			left = left || !ib_share_has_open(current, ufile);
			if (!left)
				return false;
			if (cmpxchg(&cq->users[i], self, NULL) == self)
				put_pid(self);
		}
		cond_resched_rcu();
	}
	return left;
}

static bool cq_is_orphan(struct ib_cq *ibcq)
{
	struct ib_share_cq *cq;

	guard(rcu)();
	cq = ibcq ? exported_cq(&ibcq->uobject->uevent.uobject) : NULL;
	return cq && !READ_ONCE(cq->users[0]) && !READ_ONCE(cq->users[1]);
}

static bool is_orphan(struct ib_uobject *uobj)
{
	struct ib_qp *qp = uobj->object;

	if (!uobj->object)
		return false;
	if (uobj_get_object_id(uobj) == UVERBS_OBJECT_CQ)
		return cq_is_orphan(uobj->object);
	return cq_is_orphan(qp->send_cq) || cq_is_orphan(qp->recv_cq);
}

/* Return -EBUSY if a call has the handle locked, or if the object is in use. */
static int destroy_if_orphan(struct ib_uverbs_file *ufile, u16 type, u32 handle)
{
	struct uverbs_attr_bundle attrs = { .ufile = ufile };
	struct ib_uobject *uobj = uobj_get_read(type, handle, &attrs);
	struct ib_uqp_object *uqp;
	int ret;

	if (IS_ERR(uobj))
		return PTR_ERR(uobj);
	if (!is_orphan(uobj)) {
		uobj_put_read(uobj);
		return 0;
	}

	if (type == UVERBS_OBJECT_QP) {
		uqp = container_of(uobj, struct ib_uqp_object, uevent.uobject);
		scoped_guard(mutex, &uqp->mcast_lock)
			ib_uverbs_detach_umcast(uobj->object, uqp);
	}

	uverbs_uobject_get(uobj);
	uobj_put_read(uobj);
	ret = uobj_destroy(uobj, &attrs);
	uobj_put_destroy(uobj);
	return ret;
}

static void destroy_orphans(struct ib_uverbs_file *ufile, u16 type)
{
	unsigned long handle, deadline = jiffies + PATIENCE;
	struct ib_uobject *uobj;

	xa_for_each(&ufile->idr, handle, uobj) {
		while (destroy_if_orphan(ufile, type, handle) == -EBUSY &&
		       time_before(jiffies, deadline))
			schedule_timeout_uninterruptible(1);
		cond_resched();
	}
}

/* The flush() of a context: current has closed one of its fds for that. */
int ib_share_flush_context(struct file *file, fl_owner_t id)
{
	struct ib_uverbs_file *ufile = file->private_data;
	struct ib_device *device;
	int srcu_key;

	srcu_key = srcu_read_lock(&ufile->device->disassociate_srcu);
	device = srcu_dereference(ufile->device->ib_dev, &ufile->device->disassociate_srcu);
	if (device && ib_handover_ops(device) && leave_cqs(ufile)) {
		destroy_orphans(ufile, UVERBS_OBJECT_QP);
		destroy_orphans(ufile, UVERBS_OBJECT_CQ);
	}
	srcu_read_unlock(&ufile->device->disassociate_srcu, srcu_key);
	return 0;
}
