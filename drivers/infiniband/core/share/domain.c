// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Domains: shareable PDs that a file names, one on each device.
 *
 * The PD keeps the path that it was first opened by, so that the inode is not
 * reused and its file system does not go. Nothing keeps the PD but its holders.
 */
#include <linux/file.h>
#include <linux/path.h>
#include <rdma/ib_user_share.h>

#include "domain.h"
#include "name.h"

struct ib_share_domain {
	struct ib_share_name name;
	struct path path;
	struct callback_head on_destroy;
};

static void domain_free(struct callback_head *on_destroy)
{
	struct ib_share_domain *domain = container_of(on_destroy, typeof(*domain), on_destroy);

	ib_share_name_remove(&domain->name);
	path_put(&domain->path);
	kfree(domain);
}

static int open_pd(struct uverbs_attr_bundle *attrs, struct file *file)
{
	struct ib_share_domain *domain = kzalloc_obj(*domain, GFP_KERNEL_ACCOUNT);
	struct ib_share_pd *pd;
	struct ib_share *found;

	if (!domain)
		return -ENOMEM;
	/* A PD that a driver has made leak outlives its device, whose address may be reused. */
	domain->name.key[0] = (unsigned long)file_inode(file);
	domain->name.key[1] = attrs->context->device->index;

	found = ib_share_find_or_claim(&domain->name, MAX_SCHEDULE_TIMEOUT);
	if (found) {
		kfree(domain);
		if (IS_ERR(found))
			return PTR_ERR(found);
		uobj_share_create(attrs, UVERBS_ATTR_PD_OPEN_HANDLE, found, to_share_pd(found)->pd);
		return 0;
	}

	domain->path = file->f_path;
	path_get(&domain->path);
	domain->on_destroy.func = domain_free;

	pd = ib_share_alloc_pd(attrs, UVERBS_ATTR_PD_OPEN_HANDLE);
	if (IS_ERR(pd)) {
		domain_free(&domain->on_destroy);
		return PTR_ERR(pd);
	}
	pd->on_destroy = &domain->on_destroy;
	ib_share_name_publish(&domain->name, &pd->hw.share);
	return 0;
}

/* All of PD_OPEN but its flags */
int ib_share_open_pd(struct uverbs_attr_bundle *attrs)
{
	const fmode_t needed = FMODE_READ | FMODE_WRITE;
	struct file *file;
	int fd, ret;

	ret = uverbs_get_raw_fd(&fd, attrs, UVERBS_ATTR_PD_OPEN_FD);
	if (ret)
		return ret;

	file = fget(fd);
	if (!file)
		return -EBADF;
	if (S_ISREG(file_inode(file)->i_mode) && (file->f_mode & needed) == needed)
		ret = open_pd(attrs, file);
	else
		ret = -EBADF;
	fput(file);
	return ret;
}
