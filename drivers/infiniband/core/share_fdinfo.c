// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What fdinfo says of shared objects.
 *
 * Reading it must not disturb the process that is being read: locking one of
 * its uobjects could fail its destroy call with EBUSY. So this runs under RCU,
 * and reads only the shares, never the hardware objects behind them.
 */
#include <linux/rcupdate_wait.h>
#include <linux/seq_file.h>

#include "rdma_core.h"
#include "share.h"
#include "share_fd.h"
#include "share_queue.h"
#include "uverbs.h"

/*
 * Name the device, unless it is being disassociated. One that cannot be lasts
 * for the caller's SRCU read section if a holder was seen within it.
 */
bool ib_share_show_device(struct seq_file *m, struct ib_uverbs_device *udev)
{
	struct ib_device *device;

	device = srcu_dereference(udev->ib_dev, &udev->disassociate_srcu);
	if (device)
		seq_printf(m, "rdma-device:\t%s\n", device->name);
	return device;
}

static void show_queue(struct seq_file *m, struct ib_share_queue *queue, uid_t uid)
{
	struct ib_share *share = &queue->share;
	struct ib_qp_cap *cap = &queue->cap;

	if (share->type == IB_SHARE_CQ) {
		seq_printf(m, "rdma-cq:\tcqn=%u cqe=%d", share->res_id, queue->cqe);
	} else {
		seq_printf(m, "rdma-qp:\tlqpn=%u pdn=%u send-cqn=%u recv-cqn=%u",
			   share->res_id, share->parent->res_id,
			   queue->send_cq->share.res_id, queue->recv_cq->share.res_id);
		seq_printf(m, " max-send-wr=%u max-recv-wr=%u max-send-sge=%u max-recv-sge=%u",
			   cap->max_send_wr, cap->max_recv_wr,
			   cap->max_send_sge, cap->max_recv_sge);
		seq_printf(m, " max-inline-data=%u sq-sig-all=%d", cap->max_inline_data,
			   queue->sq_sig_type == IB_SIGNAL_ALL_WR);
	}
	seq_printf(m, " parked=%d uid=%u", READ_ONCE(queue->parked), uid);
}

/* Describe a share, leaving the line open. */
void ib_share_show(struct seq_file *m, struct ib_share *share)
{
	struct ib_share *grant = ib_share_find(share, IB_SHARE_GRANT);
	struct ib_share *mr = ib_share_find(share, IB_SHARE_MR);
	uid_t uid = from_kuid_munged(seq_user_ns(m), (mr ?: grant ?: share)->uid);

	lockdep_assert_in_rcu_read_lock();

	if (ib_share_to_queue(share)) {
		show_queue(m, ib_share_to_queue(share), uid);
		return;
	}

	if (share->type == IB_SHARE_PD) {
		seq_printf(m, "rdma-pd:\tpdn=%u uid=%u", share->res_id, uid);
		return;
	}

	if (mr)
		seq_printf(m, "rdma-mr:\tmrn=%u pdn=%u length=%llu access=0x%x uid=%u",
			   mr->res_id, mr->parent->res_id, mr->length, mr->access, uid);
	else
		seq_printf(m, "rdma-revoked:\tmrn=%u uid=%u", grant->res_id, uid);
	if (grant)
		seq_printf(m, " grant-offset=%llu grant-length=%llu grant-access=0x%x",
			   grant->offset, grant->length, grant->access);
	if (grant && grant->grant.tag)
		seq_printf(m, " grant-tag=0x%llx", grant->grant.tag);
	if (share->type == IB_SHARE_VIEW)
		seq_printf(m, " view-mrn=%u view-offset=%llu view-length=%llu view-access=0x%x",
			   share->res_id, share->offset, share->length,
			   share->access);
}

void ib_share_show_context(struct seq_file *m, struct file *file)
{
	struct ib_uverbs_file *ufile = file->private_data;
	struct ib_uobject *uobj;
	struct ib_share *share;
	unsigned long handle;
	bool first = true;
	int srcu_key;

	srcu_key = srcu_read_lock(&ufile->device->disassociate_srcu);
	rcu_read_lock();
	xa_for_each(&ufile->idr, handle, uobj) {
		share = rcu_dereference(uobj->share);
		if (share) {
			if (first && !ib_share_show_device(m, ufile->device))
				break;
			first = false;
			ib_share_show(m, share);
			seq_printf(m, " handle=%lu\n", handle);
			if (seq_has_overflowed(m))
				break;
		}
		cond_resched_rcu();
	}
	rcu_read_unlock();
	srcu_read_unlock(&ufile->device->disassociate_srcu, srcu_key);
}
