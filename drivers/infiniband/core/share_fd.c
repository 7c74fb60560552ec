// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Export fds.
 *
 * An export fd holds one share and nothing of the context that made it, which
 * is why it is not a uobject. It must not delay the removal of its device
 * either, so removal takes the hold away and leaves an fd that answers EIO.
 *
 * Closing and removal race for the hold under exports_lock, and the winner puts
 * it. Removal then waits, by SRCU, for the puts of any closers that won.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/poll.h>
#include <linux/seq_file.h>

#include "rdma_core.h"
#include "share.h"
#include "share_fd.h"
#include "share_queue.h"
#include "uverbs.h"

struct ib_share_export {
	struct ib_uverbs_device *udev;	/* Its memory is kept, not its device */
	struct ib_share __rcu *share;	/* NULL once the hold is taken away */
	struct list_head list;		/* In udev->exports while share is set */
	struct list_head in_queue;	/* The same in the exports of a CQ or QP */
	struct wait_queue_head waiters;	/* A grant reaches this under RCU */
	struct rcu_head rcu;
};

static struct ib_share *export_take_hold(struct ib_share_export *export)
{
	struct ib_share *share;

	lockdep_assert_held(&export->udev->exports_lock);

	list_del_init(&export->list);
	list_del_init(&export->in_queue);
	share = rcu_replace_pointer(export->share, NULL,
				    lockdep_is_held(&export->udev->exports_lock));
	if (share && share->type == IB_SHARE_GRANT)
		RCU_INIT_POINTER(share->grant.waiters, NULL);
	wake_up_interruptible_poll(&export->waiters, EPOLLHUP);
	return share;
}

static int export_release(struct inode *inode, struct file *file)
{
	struct ib_share_export *export = file->private_data;
	struct ib_uverbs_device *udev = export->udev;
	struct ib_share *share;
	int srcu_key;

	srcu_key = srcu_read_lock(&udev->disassociate_srcu);
	spin_lock(&udev->exports_lock);
	share = export_take_hold(export);
	spin_unlock(&udev->exports_lock);
	if (share)
		ib_share_put(share);
	srcu_read_unlock(&udev->disassociate_srcu, srcu_key);

	put_device(&udev->dev);
	kfree_rcu(export, rcu);
	return 0;
}

static __poll_t export_poll(struct file *file, struct poll_table_struct *table)
{
	struct ib_share_export *export = file->private_data;
	struct ib_share *share;

	poll_wait(file, &export->waiters, table);

	guard(rcu)();
	share = rcu_dereference(export->share);
	if (!share || (share->type == IB_SHARE_GRANT && !READ_ONCE(share->parent)))
		return EPOLLHUP;
	if (ib_share_to_queue(share) && READ_ONCE(ib_share_to_queue(share)->parked))
		return EPOLLIN | EPOLLRDNORM;
	return 0;
}

/* Tell those who poll the export fds of a CQ or QP that it has been parked. */
void ib_share_wake_exports(struct ib_uverbs_device *udev, struct ib_share_queue *queue)
{
	struct ib_share_export *export;

	spin_lock(&udev->exports_lock);
	list_for_each_entry(export, &queue->exports, in_queue)
		wake_up_interruptible_poll(&export->waiters, EPOLLIN | EPOLLRDNORM);
	spin_unlock(&udev->exports_lock);
}

static void export_show_fdinfo(struct seq_file *m, struct file *file)
{
	struct ib_share_export *export = file->private_data;
	struct ib_share *share, *mr;
	int srcu_key;

	srcu_key = srcu_read_lock(&export->udev->disassociate_srcu);
	rcu_read_lock();
	share = rcu_dereference(export->share);
	if (share)
		seq_printf(m, "share-holders:\t%u\n", refcount_read(&share->holders));
	mr = ib_share_find(share, IB_SHARE_MR);
	if (mr)
		seq_printf(m, "share-mr-id:\t%llu\n", mr->mr_id);
	if (share && ib_share_show_device(m, export->udev)) {
		ib_share_show(m, share);
		seq_putc(m, '\n');
	}
	rcu_read_unlock();
	srcu_read_unlock(&export->udev->disassociate_srcu, srcu_key);
}

static const struct file_operations export_fops = {
	.owner = THIS_MODULE,
	.release = export_release,
	.poll = export_poll,
	.show_fdinfo = export_show_fdinfo,
};

/**
 * ib_share_file_create - Make the file of an export fd
 * @udev: The device of the caller's context
 * @share: What the file is to hold. It takes a hold of its own.
 *
 * Return: The file, or an ERR_PTR().
 */
struct file *ib_share_file_create(struct ib_uverbs_device *udev,
				  struct ib_share *share)
{
	struct ib_share_export *export;
	struct file *file;

	lockdep_assert(srcu_read_lock_held(&udev->disassociate_srcu));

	export = kzalloc_obj(*export, GFP_KERNEL_ACCOUNT);
	if (!export)
		return ERR_PTR(-ENOMEM);

	file = anon_inode_getfile("[rdma-share]", &export_fops, export, O_RDONLY);
	if (IS_ERR(file)) {
		kfree(export);
		return file;
	}

	init_waitqueue_head(&export->waiters);
	if (share->type == IB_SHARE_GRANT) {
		/* A revoker either sees the queue, or has finished before any poll. */
		guard(mutex)(&share->grant.lock);
		rcu_assign_pointer(share->grant.waiters, &export->waiters);
	}

	INIT_LIST_HEAD(&export->in_queue);
	get_device(&udev->dev);
	export->udev = udev;
	RCU_INIT_POINTER(export->share, ib_share_get(share));

	spin_lock(&udev->exports_lock);
	list_add(&export->list, &udev->exports);
	if (ib_share_to_queue(share))
		list_add(&export->in_queue, &ib_share_to_queue(share)->exports);
	spin_unlock(&udev->exports_lock);
	return file;
}

/**
 * ib_share_get_from_fd - Take a hold on what an export fd holds
 * @udev: The device of the caller's context
 * @fd: Any file descriptor
 *
 * Return: The share, or an ERR_PTR().
 */
struct ib_share *ib_share_get_from_fd(struct ib_uverbs_device *udev, int fd)
{
	struct ib_share_export *export;
	struct ib_share *share;

	CLASS(fd, f)(fd);
	if (fd_empty(f) || fd_file(f)->f_op != &export_fops)
		return ERR_PTR(-EBADF);
	export = fd_file(f)->private_data;

	if (export->udev != udev)
		return ERR_PTR(rcu_access_pointer(export->share) ? -EXDEV : -EIO);

	/*
	 * The fd's hold cannot go meanwhile: the file is open, and removal drops
	 * exports only after the caller's context has ended.
	 */
	share = srcu_dereference(export->share, &udev->disassociate_srcu);
	return ib_share_get(share);
}

/**
 * ib_share_drop_exports - Take the hold of every export fd of a device away
 * @udev: A device that is being removed, whose contexts have all ended
 *
 * On return nothing shared is left, and no export fd will reach the driver.
 */
void ib_share_drop_exports(struct ib_uverbs_device *udev)
{
	struct ib_share *share;

	spin_lock(&udev->exports_lock);
	while (!list_empty(&udev->exports)) {
		share = export_take_hold(list_first_entry(&udev->exports,
							  struct ib_share_export,
							  list));
		spin_unlock(&udev->exports_lock);
		ib_share_put(share);
		cond_resched();
		spin_lock(&udev->exports_lock);
	}
	spin_unlock(&udev->exports_lock);

	synchronize_srcu(&udev->disassociate_srcu);
}
