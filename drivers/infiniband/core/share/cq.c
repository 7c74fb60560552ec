// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Exported CQs. A CQ's handle is busy while it has a QP that is not parked.
 *
 * Completion events take no lock until the CQ is exported. One that started before
 * that may still be using the owner, so parking waits for an RCU grace period since
 * the export. That has nearly always passed already.
 */
#include <linux/fdtable.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <rdma/ib_user_share.h>

#include "cq.h"
#include "../restrack.h"

static struct ib_ucq_object *to_ucq(struct ib_uobject *uobj)
{
	return container_of(uobj, struct ib_ucq_object, uevent.uobject);
}

/* The share of a CQ, or NULL if it has never been exported */
static struct ib_share *cq_share(struct ib_cq *cq)
{
	struct ib_ucq_object *ucq;
	struct ib_share *share;

	do {
		ucq = READ_ONCE(cq->uobject);
		share = uobj_share(&ucq->uevent.uobject);
		/* Pairs with cq_park(): a handle loses its share only after its CQ. */
		smp_rmb();
	} while (!share && ucq != READ_ONCE(cq->uobject));
	return share;
}

/* The driver read its argument outside the lock, so that may be out of date. */
static void comp_handler(struct ib_cq *cq, void *cq_context)
{
	struct ib_share *share;
	unsigned long flags;

	guard(rcu)();
	share = cq_share(cq);
	if (likely(!share)) {
		ib_uverbs_comp_handler(cq, cq_context);
		return;
	}

	spin_lock_irqsave(&to_share_cq(share)->comp_lock, flags);
	ib_uverbs_comp_handler(cq, cq->cq_context);
	spin_unlock_irqrestore(&to_share_cq(share)->comp_lock, flags);
}

static void event_handler(struct ib_event *event, void *context)
{
	unsigned long flags;

	spin_lock_irqsave(&ib_share_event_lock, flags);
	ib_share_raise(&event->element.cq->uobject->uevent, event->event);
	spin_unlock_irqrestore(&ib_share_event_lock, flags);
}

/* Replace the handlers of a user CQ that is being created, if it could be exported. */
void ib_share_init_cq(struct ib_cq *cq)
{
	if (!ib_handover_ops(cq->device))
		return;
	cq->comp_handler = comp_handler;
	cq->event_handler = event_handler;
}

static void set_channel(struct ib_share_cq *cq, void *cq_context)
{
	spin_lock_irq(&cq->comp_lock);
	WRITE_ONCE(cq->cq->cq_context, cq_context);
	spin_unlock_irq(&cq->comp_lock);
}

static void set_user(struct pid **user, struct task_struct *task)
{
	put_pid(xchg(user, task ? get_task_pid(task, PIDTYPE_TGID) : NULL));
}

static int is_context(const void *ufile, struct file *file, unsigned int fd)
{
	return file->private_data == ufile;
}

/* Whether any thread of @task's process has an fd for a context */
bool ib_share_has_open(struct task_struct *task, struct ib_uverbs_file *ufile)
{
	struct files_struct *seen = NULL;
	struct task_struct *thread;
	bool found = false;

	guard(rcu)();
	/* for_each_thread() can refer to tasklist_lock, which is not exported. */
	list_for_each_entry_rcu(thread, &task->signal->thread_head, thread_node) {
		task_lock(thread);
		if (thread->files && thread->files != seen) {
			seen = thread->files;
			found = iterate_fd(seen, 0, is_context, ufile);
		}
		task_unlock(thread);
		if (found)
			break;
	}
	return found;
}

static int cq_park(struct ib_share *share, struct ib_uobject *uobj)
{
	struct ib_share_cq *cq = to_share_cq(share);
	struct ib_cq *ibcq = cq->cq;

	guard(mutex)(&cq->lock);
	if (atomic_read(&ibcq->usecnt) != cq->parked_uses)
		return -EBUSY;

	cond_synchronize_rcu_expedited(cq->queue.exported_at);
	cq->queue.driver->park_cq(ibcq);
	set_channel(cq, NULL);

	/* nldev follows cq->uobject to its context, with only a restrack reference. */
	rdma_restrack_begin_del(&ibcq->res);
	scoped_guard(spinlock_irq, &ib_share_event_lock) {
		WRITE_ONCE(ibcq->uobject, to_ucq(cq->queue.nobody));
		ib_share_mark_parked(&cq->queue, &to_ucq(uobj)->uevent);
	}
	rdma_restrack_abort_del(&ibcq->res);
	/* Pairs with cq_share() */
	smp_wmb();

	ib_share_wake(share, EPOLLIN | EPOLLRDNORM);
	return 0;
}

static int cq_adopt(struct ib_share_cq *cq, struct ib_uobject *uobj)
{
	struct ib_cq *ibcq = cq->cq, *blank = uobj->object;
	void *cq_context = blank->cq_context;
	int ret;

	guard(mutex)(&cq->lock);
	if (!cq->queue.parked || uobj_share(uobj) || atomic_read(&blank->usecnt))
		return -EBUSY;
	if (blank->cqe != ibcq->cqe)
		return -EINVAL;

	ret = cq->queue.driver->adopt_cq(ibcq, blank);
	if (ret)
		return ret;

	uobj->object = ibcq;
	WARN_ON_ONCE(ib_destroy_cq_user(blank, NULL));
	set_user(&cq->users[0], current);
	set_user(&cq->users[1], NULL);
	uobj_share_set(uobj, ib_share_get(&cq->queue.hw.share));

	/* nldev must not be using the task that this lets go of. */
	rdma_restrack_begin_del(&ibcq->res);
	rdma_restrack_set_name(&ibcq->res, NULL);
	scoped_guard(spinlock_irq, &ib_share_event_lock) {
		/* Pairs with cq_share() */
		smp_store_release(&ibcq->uobject, to_ucq(uobj));
		ib_share_mark_owned(&cq->queue, &to_ucq(uobj)->uevent);
	}
	rdma_restrack_abort_del(&ibcq->res);
	set_channel(cq, cq_context);
	return 0;
}

static int cq_export(struct ib_share *share, struct ib_uobject *uobj)
{
	struct ib_share_cq *cq = to_share_cq(share);

	set_user(&cq->users[1], current);
	if (!cq->cq) {
		cq->cq = uobj->object;
		set_user(&cq->users[0], cq->cq->res.task);
		ib_share_commit_queue(&cq->queue, uobj);
		/* A maker that leaves later finds the share, and takes itself off. */
		smp_mb();
		if (!ib_share_has_open(cq->cq->res.task, uobj->ufile))
			set_user(&cq->users[0], NULL);
	}
	return 0;
}

static int cq_destroy(struct ib_share *share)
{
	struct ib_share_cq *cq = to_share_cq(share);
	int ret = cq->cq ? ib_destroy_cq_user(cq->cq, NULL) : 0;

	/* orphan.c may still see them, under RCU. */
	set_user(&cq->users[0], NULL);
	set_user(&cq->users[1], NULL);
	mutex_destroy(&cq->lock);
	return ib_share_queue_destroyed(&cq->queue, "CQ", ret);
}

static void cq_show(struct seq_file *m, struct ib_share *share)
{
	struct ib_share_cq *cq = to_share_cq(share);

	seq_printf(m, "rdma-cq:\tcqn=%u cqe=%d", cq->queue.hw.id, cq->cqe);
	ib_share_show_queue(m, &cq->queue);
}

const struct ib_share_kind ib_share_cq_ops = {
	.destroy = cq_destroy,
	.show = cq_show,
	.export = cq_export,
	.poll = ib_share_poll_queue,
	.drop_handle = cq_park,
};

static struct ib_share *cq_prepare(struct ib_uobject *uobj)
{
	struct ib_cq *ibcq = uobj->object;
	struct ib_share_cq *cq;

	cq = ib_share_alloc_queue(sizeof(*cq), &ib_share_cq_ops, NULL, uobj, &ibcq->res);
	if (IS_ERR(cq))
		return ERR_CAST(cq);
	cq->cqe = ibcq->cqe;
	mutex_init(&cq->lock);
	spin_lock_init(&cq->comp_lock);
	return &cq->queue.hw.share;
}

static int UVERBS_HANDLER(UVERBS_METHOD_CQ_EXPORT)(struct uverbs_attr_bundle *attrs)
{
	return ib_share_export_queue(attrs, UVERBS_ATTR_CQ_EXPORT_HANDLE,
				     UVERBS_ATTR_CQ_EXPORT_RESP_FD, cq_prepare);
}

static int UVERBS_HANDLER(UVERBS_METHOD_CQ_ADOPT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs, UVERBS_ATTR_CQ_ADOPT_HANDLE);
	struct ib_share *share;
	int ret;

	share = ib_share_get_queue(attrs, UVERBS_ATTR_CQ_ADOPT_FD, &ib_share_cq_ops);
	if (IS_ERR(share))
		return PTR_ERR(share);

	ret = cq_adopt(to_share_cq(share), uobj);
	ib_share_put(share);
	return ret;
}

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_CQ_EXPORT,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_CQ_EXPORT_HANDLE,
					    UVERBS_OBJECT_CQ, UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_CQ_EXPORT_RESP_FD,
						UVERBS_ATTR_TYPE(s32), UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_CQ_ADOPT,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_CQ_ADOPT_HANDLE,
					    UVERBS_OBJECT_CQ, UVERBS_ACCESS_WRITE, UA_MANDATORY),
			    UVERBS_ATTR_RAW_FD(UVERBS_ATTR_CQ_ADOPT_FD, UA_MANDATORY));

ADD_UVERBS_METHODS(cq_methods, UVERBS_OBJECT_CQ,
		   &UVERBS_METHOD(UVERBS_METHOD_CQ_EXPORT),
		   &UVERBS_METHOD(UVERBS_METHOD_CQ_ADOPT));

const struct uapi_definition uverbs_def_share_cq[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_CQ, &cq_methods),
	{}
};
