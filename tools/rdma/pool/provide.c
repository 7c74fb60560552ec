// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Where a server's registration comes from. */
#include <linux/capability.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <rdma-share/verbs.h>

#include "error.h"
#include "fd.h"
#include "provide.h"
#include "reclaim.h"

/* Say so now, not after minutes of allocating. The kernel has the last word. */
static int check_memlock(uint64_t length)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3];
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY ||
	    length <= limit.rlim_cur || syscall(SYS_capget, &header, caps) ||
	    (caps[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK)))
		return 0;
	return pool_pin_failed(ENOMEM, length);
}

/* Leaves no PD, and succeeds, if the fallback is to be used. */
static int alloc_shareable_pd(struct pool *pool, const struct rdma_share_serve_attr *attr)
{
	const char *device = pool->offer.msg.device;

	pool->own_pd = true;
	pool->pub.pd = rdma_share_alloc_pd(pool->pub.context);
	if (pool->pub.pd)
		return 0;
	if (errno != EPROTONOSUPPORT && errno != EOPNOTSUPP)
		return pool_fail(errno, "cannot allocate a PD on %s: %s", device,
				 rdma_share_strerror(errno));
	if (attr->flags & RDMA_SHARE_SERVE_FALLBACK)
		return 0;
	if (errno == EOPNOTSUPP)
		return pool_fail(errno,
				 "the driver of %s cannot share memory regions; use an mlx5, rxe or siw device, or --fallback",
				 device);
	return pool_fail(errno,
			 "this kernel cannot share memory regions on %s; boot one with the rdma-share patches and CONFIG_INFINIBAND_USER_SHARE=y, or use --fallback",
			 device);
}

static int register_shared(struct pool *pool, struct pool_label *label)
{
	int *fd = &pool->offer.fds[POOL_FD_EXPORT];
	struct rdma_share_pool *pub = &pool->pub;
	struct proc_hold hold;

	/* With IOVA 0, an address in a work request is an offset in the pool. */
	pub->mr = ibv_reg_mr_iova2(pub->pd, pub->addr, pub->length, 0, pub->access);
	if (pub->mr)
		*fd = rdma_share_export_mr(pub->mr);
	if (*fd < 0)
		return pool_pin_failed(errno, pub->length);
	if (!proc_own_export_hold(*fd, &hold))
		return pool_fail(ENOENT,
				 "the registration is not in /proc/self/fdinfo; mount this PID namespace's /proc");
	pool->offer.msg.lkey = pub->mr->lkey;
	pool->offer.msg.rkey = pub->mr->rkey;
	label->flags |= POOL_LABEL_SHARED;
	label->mrn = hold.mrn;
	return 0;
}

static int create(struct pool *pool, struct pool_label *label,
		  const struct rdma_share_serve_attr *attr)
{
	struct pool_offer *offer = &pool->offer;

	if ((!attr->file && pool_make_file(pool, label->name, attr)) ||
	    check_memlock(offer->msg.length) ||
	    pool_use_device(pool, attr->context, attr->device))
		return -1;
	if (attr->flags & RDMA_SHARE_SERVE_RELAXED_ORDERING)
		offer->msg.access |= IBV_ACCESS_RELAXED_ORDERING;
	snprintf(offer->msg.device, sizeof(offer->msg.device), "%s",
		 ibv_get_device_name(pool->pub.context->device));
	if (alloc_shareable_pd(pool, attr) || pool_populate(pool, attr) ||
	    (pool->pub.pd ? register_shared(pool, label) : pool_register_private(pool)))
		return -1;

	label->msg = offer->msg;
	offer->fds[POOL_FD_LABEL] = pool_label_make(label);
	return offer->fds[POOL_FD_LABEL] < 0 ? -1 : 0;
}

/* Why the surviving pool is not the one asked for, or NULL if it is. */
static const char *mismatch(const struct pool_survivor *old, const struct pool_label *want,
			    const struct pool_msg *file, const struct rdma_share_serve_attr *attr)
{
	const struct pool_msg *msg = &old->label.msg;
	uint64_t size = attr->size;
	struct stat st;

	if (attr->device && strcmp(attr->device, msg->device))
		return "it is on another device";
	if ((old->label.flags ^ want->flags) & (POOL_LABEL_FILE | POOL_LABEL_HUGEPAGES))
		return "it was served with another kind of memory";
	if (attr->file && (file->file_dev != msg->file_dev || file->file_ino != msg->file_ino))
		return "its file has been replaced";
	/* Registering allocated every page, so a hole is a page that the MR has lost. */
	if (fstat(old->fds[POOL_FD_FILE], &st) || (uint64_t)st.st_size != msg->length ||
	    (uint64_t)st.st_blocks * 512 < msg->length)
		return "its file has been resized or has lost pages";
	if (want->flags & POOL_LABEL_HUGEPAGES)
		size = roundup(size, st.st_blksize);
	if (size && size != msg->length)
		return "it has another size";
	if (!pool_writable(msg) && !(attr->flags & RDMA_SHARE_SERVE_READ_ONLY))
		return "it was registered read-only";
	if (attr->flags & RDMA_SHARE_SERVE_RELAXED_ORDERING)
		return msg->access & IBV_ACCESS_RELAXED_ORDERING ?
		       NULL : "it was registered without relaxed ordering";
	if (msg->access & IBV_ACCESS_RELAXED_ORDERING)
		return "it was registered with relaxed ordering";
	return NULL;
}

static int take_back(struct pool *pool, struct pool_survivor *old, const struct pool_label *want,
		     const struct rdma_share_serve_attr *attr)
{
	const char *why = mismatch(old, want, &pool->offer.msg, attr);
	struct rdma_share_join_attr join = {
		.flags = attr->flags & RDMA_SHARE_SERVE_FALLBACK ? RDMA_SHARE_JOIN_FALLBACK : 0,
		.context = attr->context,
	};

	pool_offer_close(&pool->offer);
	pool->offer.msg = old->label.msg;
	memcpy(pool->offer.fds, old->fds, sizeof(old->fds));
	if (why && old->pid == getpid())
		return pool_fail(ESTALE,
				 "cannot take pool '%s' back from inherited fds: %s; stop the service and the pool's holders, or choose another name",
				 want->name, why);
	if (why)
		return pool_fail(ESTALE,
				 "cannot take pool '%s' back from process %d: %s; stop the pool's holders, or choose another name",
				 want->name, old->pid, why);
	pool->pub.flags = RDMA_SHARE_POOL_RECLAIMED;
	return pool_attach(pool, want->name, &join);
}

static int provide(struct pool *pool, const struct pool_claim *claim,
		   const struct rdma_share_serve_attr *attr)
{
	struct pool_label label = { .dir_dev = claim->dir_stat.st_dev };
	struct pool_survivor old;
	int found;

	strcpy(label.name, claim->name);
	strcpy(label.dir, claim->dir);
	if (attr->file)
		label.flags = POOL_LABEL_FILE;
	else if (attr->flags & RDMA_SHARE_SERVE_HUGEPAGES)
		label.flags = POOL_LABEL_HUGEPAGES;

	if (attr->file && pool_open_file(pool, attr))
		return -1;
	found = pool_find_survivor(&label, &old);
	if (found < 0)
		return -1;
	return found ? take_back(pool, &old, &label, attr) : create(pool, &label, attr);
}

struct pool *pool_provide(const struct pool_claim *claim,
			  const struct rdma_share_serve_attr *attr)
{
	struct pool *pool = pool_alloc();

	if (pool && provide(pool, claim, attr)) {
		pool_discard(pool);
		return NULL;
	}
	return pool;
}
