// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The methods that hand CQs and QPs from one context to another.
 */
#include <linux/file.h>
#include <rdma/ib_user_share.h>

#include "rdma_core.h"
#include "share_fd.h"
#include "share_queue.h"

/* Nobody may find the fd before the queue is committed, and nothing may fail after. */
static int install_fd(struct uverbs_attr_bundle *attrs, u16 fd_attr,
		      struct ib_share_queue *queue, struct ib_uobject *uobj)
{
	struct file *file;
	int fd, ret;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;

	ret = uverbs_copy_to(attrs, fd_attr, &fd, sizeof(fd));
	if (ret)
		goto err_fd;

	file = ib_share_file_create(attrs->ufile->device, &queue->share);
	if (IS_ERR(file)) {
		ret = PTR_ERR(file);
		goto err_fd;
	}

	if (!uobj_share(uobj))
		ib_share_commit_queue(queue, uobj);
	fd_install(fd, file);
	return 0;

err_fd:
	put_unused_fd(fd);
	return ret;
}

static int export_queue(struct uverbs_attr_bundle *attrs, u16 handle_attr, u16 fd_attr,
			struct ib_share_queue *(*prepare)(struct ib_uobject *uobj))
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs, handle_attr);
	struct ib_share_queue *queue;
	int ret;

	if (!ib_handover_ops(attrs->context->device))
		return -EOPNOTSUPP;

	/* Locking the handle for writing instead would fail other threads' doorbells. */
	guard(mutex)(&attrs->ufile->ucontext_lock);
	queue = ib_share_to_queue(uobj_share(uobj));
	if (queue)
		return install_fd(attrs, fd_attr, queue, uobj);

	queue = prepare(uobj);
	if (IS_ERR(queue))
		return PTR_ERR(queue);
	ret = install_fd(attrs, fd_attr, queue, uobj);
	ib_share_put(&queue->share);
	return ret;
}

static struct ib_share_queue *get_queue(struct uverbs_attr_bundle *attrs, u16 fd_attr,
					enum ib_share_type type)
{
	struct ib_share *share;
	int fd, ret;

	if (!ib_handover_ops(attrs->context->device))
		return ERR_PTR(-EOPNOTSUPP);

	ret = uverbs_get_raw_fd(&fd, attrs, fd_attr);
	if (ret)
		return ERR_PTR(ret);

	share = ib_share_get_from_fd(attrs->ufile->device, fd);
	if (IS_ERR(share))
		return ERR_CAST(share);
	if (share->type != type) {
		ib_share_put(share);
		return ERR_PTR(-EINVAL);
	}
	return ib_share_to_queue(share);
}

static int UVERBS_HANDLER(UVERBS_METHOD_CQ_EXPORT)(struct uverbs_attr_bundle *attrs)
{
	return export_queue(attrs, UVERBS_ATTR_CQ_EXPORT_HANDLE, UVERBS_ATTR_CQ_EXPORT_RESP_FD,
			    ib_share_prepare_cq);
}

static int UVERBS_HANDLER(UVERBS_METHOD_QP_EXPORT)(struct uverbs_attr_bundle *attrs)
{
	return export_queue(attrs, UVERBS_ATTR_QP_EXPORT_HANDLE, UVERBS_ATTR_QP_EXPORT_RESP_FD,
			    ib_share_prepare_qp);
}

static int UVERBS_HANDLER(UVERBS_METHOD_CQ_ADOPT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs, UVERBS_ATTR_CQ_ADOPT_HANDLE);
	struct ib_share_queue *queue = get_queue(attrs, UVERBS_ATTR_CQ_ADOPT_FD, IB_SHARE_CQ);
	int ret;

	if (IS_ERR(queue))
		return PTR_ERR(queue);

	ret = ib_share_adopt_cq(queue, uobj);
	ib_share_put(&queue->share);
	return ret;
}

static int UVERBS_HANDLER(UVERBS_METHOD_QP_ADOPT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs, UVERBS_ATTR_QP_ADOPT_HANDLE);
	struct ib_share_queue *queue = get_queue(attrs, UVERBS_ATTR_QP_ADOPT_FD, IB_SHARE_QP);
	int ret;

	if (IS_ERR(queue))
		return PTR_ERR(queue);

	/* Adoption cannot be undone, so the copy comes first. */
	ret = uverbs_copy_to(attrs, UVERBS_ATTR_QP_ADOPT_RESP_QP_NUM, &queue->qp->qp_num,
			     sizeof(queue->qp->qp_num));
	if (!ret)
		ret = ib_share_adopt_qp(queue, uobj);
	ib_share_put(&queue->share);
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

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_QP_EXPORT,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_QP_EXPORT_HANDLE,
					    UVERBS_OBJECT_QP, UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_QP_EXPORT_RESP_FD,
						UVERBS_ATTR_TYPE(s32), UA_MANDATORY));

DECLARE_UVERBS_NAMED_METHOD(UVERBS_METHOD_QP_ADOPT,
			    UVERBS_ATTR_IDR(UVERBS_ATTR_QP_ADOPT_HANDLE,
					    UVERBS_OBJECT_QP, UVERBS_ACCESS_WRITE, UA_MANDATORY),
			    UVERBS_ATTR_RAW_FD(UVERBS_ATTR_QP_ADOPT_FD, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(UVERBS_ATTR_QP_ADOPT_RESP_QP_NUM,
						UVERBS_ATTR_TYPE(u32), UA_MANDATORY));

ADD_UVERBS_METHODS(handover_cq_methods, UVERBS_OBJECT_CQ,
		   &UVERBS_METHOD(UVERBS_METHOD_CQ_EXPORT),
		   &UVERBS_METHOD(UVERBS_METHOD_CQ_ADOPT));

ADD_UVERBS_METHODS(handover_qp_methods, UVERBS_OBJECT_QP,
		   &UVERBS_METHOD(UVERBS_METHOD_QP_EXPORT),
		   &UVERBS_METHOD(UVERBS_METHOD_QP_ADOPT));

const struct uapi_definition uverbs_def_handover[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_CQ, &handover_cq_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &handover_qp_methods),
	{}
};
