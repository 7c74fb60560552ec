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

#include "export.h"

struct ib_share_export {
	struct ib_uverbs_device *udev;	/* Its memory is kept, not its device */
	struct ib_share __rcu *share;	/* NULL once the hold is taken away */
	struct list_head list;		/* In all_exports while share is set */
	struct hlist_node in_share;	/* The same in share->exports */
	struct wait_queue_head waiters;	/* Not the share's, which can go first */
};

static LIST_HEAD(all_exports);
static DEFINE_SPINLOCK(exports_lock);

static struct ib_share *export_take_hold(struct ib_share_export *export)
{
	lockdep_assert_held(&exports_lock);

	list_del_init(&export->list);
	hlist_del_init(&export->in_share);
	return rcu_replace_pointer(export->share, NULL, lockdep_is_held(&exports_lock));
}

static int export_release(struct inode *inode, struct file *file)
{
	struct ib_share_export *export = file->private_data;
	struct ib_uverbs_device *udev = export->udev;
	struct ib_share *share;
	int srcu_key;

	srcu_key = srcu_read_lock(&udev->disassociate_srcu);
	spin_lock(&exports_lock);
	share = export_take_hold(export);
	spin_unlock(&exports_lock);
	ib_share_put(share);
	srcu_read_unlock(&udev->disassociate_srcu, srcu_key);

	put_device(&udev->dev);
	kfree(export);
	return 0;
}

static __poll_t export_poll(struct file *file, struct poll_table_struct *table)
{
	struct ib_share_export *export = file->private_data;
	struct ib_share *share;

	poll_wait(file, &export->waiters, table);

	guard(rcu)();
	share = rcu_dereference(export->share);
	if (!share)
		return EPOLLHUP;
	return share->ops->poll ? share->ops->poll(share) : 0;
}

/* Tell those who poll the export fds of a share that its poll() has news. */
void ib_share_wake(struct ib_share *share, __poll_t events)
{
	struct ib_share_export *export;

	spin_lock(&exports_lock);
	hlist_for_each_entry(export, &share->exports, in_share)
		wake_up_interruptible_poll(&export->waiters, events);
	spin_unlock(&exports_lock);
}

/*
 * Name the device, unless it is being disassociated. One that cannot be lasts
 * for the caller's SRCU read section if a holder was seen within it.
 */
bool ib_share_show_device(struct seq_file *m, struct ib_uverbs_device *udev)
{
	struct ib_device *device = srcu_dereference(udev->ib_dev, &udev->disassociate_srcu);

	if (device)
		seq_printf(m, "rdma-device:\t%s\n", device->name);
	return device;
}

static void export_show_fdinfo(struct seq_file *m, struct file *file)
{
	struct ib_share_export *export = file->private_data;
	struct ib_share *share, *held;
	int srcu_key;

	srcu_key = srcu_read_lock(&export->udev->disassociate_srcu);
	rcu_read_lock();
	share = rcu_dereference(export->share);
	if (!share)
		goto out;

	seq_printf(m, "share-holders:\t%u\n", refcount_read(&share->holders));
	for (held = share; held; held = READ_ONCE(held->parent))
		if (held->ops->show_id)
			held->ops->show_id(m, held);
	if (ib_share_show_device(m, export->udev)) {
		share->ops->show(m, share);
		seq_putc(m, '\n');
	}
out:
	rcu_read_unlock();
	srcu_read_unlock(&export->udev->disassociate_srcu, srcu_key);
}

static const struct file_operations export_fops = {
	.owner = THIS_MODULE,
	.release = export_release,
	.poll = export_poll,
	.show_fdinfo = export_show_fdinfo,
};

static struct file *export_create(struct ib_uverbs_device *udev, struct ib_share *share)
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
	get_device(&udev->dev);
	export->udev = udev;
	RCU_INIT_POINTER(export->share, ib_share_get(share));

	spin_lock(&exports_lock);
	list_add(&export->list, &all_exports);
	hlist_add_head(&export->in_share, &share->exports);
	spin_unlock(&exports_lock);
	return file;
}

/**
 * ib_share_export - Answer a call with a new export fd
 * @attrs: The call, of which this must be the last step that can fail
 * @fd_attr: Its output attribute
 * @share: What the fd is to take a hold on
 * @uobj: The handle that the call names
 *
 * Return: 0, or a negative errno.
 */
int ib_share_export(struct uverbs_attr_bundle *attrs, u16 fd_attr, struct ib_share *share,
		    struct ib_uobject *uobj)
{
	struct file *file;
	int fd, ret;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;

	ret = uverbs_copy_to(attrs, fd_attr, &fd, sizeof(fd));
	if (ret)
		goto err_fd;

	file = export_create(attrs->ufile->device, share);
	ret = PTR_ERR_OR_ZERO(file);
	if (ret)
		goto err_fd;

	ret = share->ops->export ? share->ops->export(share, uobj) : 0;
	if (ret)
		goto err_file;

	fd_install(fd, file);
	return 0;

err_file:
	fput(file);
err_fd:
	put_unused_fd(fd);
	return ret;
}

/* Take a hold on what the export fd in an attribute holds, or return an ERR_PTR(). */
struct ib_share *ib_share_get_from_fd(struct uverbs_attr_bundle *attrs, u16 fd_attr)
{
	struct ib_uverbs_device *udev = attrs->ufile->device;
	struct ib_share_export *export;
	int fd, ret;

	ret = uverbs_get_raw_fd(&fd, attrs, fd_attr);
	if (ret)
		return ERR_PTR(ret);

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
	return ib_share_get(srcu_dereference(export->share, &udev->disassociate_srcu));
}

/**
 * ib_share_drop_exports - Take the hold of every export fd of a device away
 * @udev: A device that is being removed, whose contexts have all ended
 *
 * On return nothing shared is left, and no export fd will reach the driver.
 */
void ib_share_drop_exports(struct ib_uverbs_device *udev)
{
	struct ib_share_export *export, *next;
	struct ib_share *share;
	LIST_HEAD(doomed);

	spin_lock(&exports_lock);
	list_for_each_entry_safe(export, next, &all_exports, list)
		if (export->udev == udev)
			list_move_tail(&export->list, &doomed);

	while ((export = list_first_entry_or_null(&doomed, typeof(*export), list))) {
		share = export_take_hold(export);
		wake_up_interruptible_poll(&export->waiters, EPOLLHUP);
		spin_unlock(&exports_lock);
		ib_share_put(share);
		cond_resched();
		spin_lock(&exports_lock);
	}
	spin_unlock(&exports_lock);

	synchronize_srcu(&udev->disassociate_srcu);
}
