// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The program's ioctls, and which of them the shim answers. */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include "shim.h"

/* The method behind ibv_reg_mr_ex(), which Debian 12's headers lack */
#define METHOD_REG_MR	5

enum {
	REG_HANDLE,
	REG_PD,
	REG_DMA_HANDLE,
	REG_IOVA,
	REG_ADDRESS,
	REG_LENGTH,
	REG_ACCESS,
	REG_FD,
	REG_FD_OFFSET,
	REG_LKEY,
	REG_RKEY,
};

static int pass_on(const struct call *call)
{
	return shim_next_ioctl(call->fd, RDMA_VERBS_IOCTL, call->hdr);
}

static bool is_method(const struct call *call, uint16_t object, uint16_t method)
{
	return call->hdr->object_id == object && call->hdr->method_id == method;
}

/* The older commands travel inside one method. */
static bool is_command(const struct call *call, uint64_t command)
{
	const struct ib_uverbs_attr *attr;

	if (!is_method(call, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE))
		return false;
	attr = call_attr(call, UVERBS_ATTR_WRITE_CMD);
	return attr && attr->data == command;
}

static bool read_command(struct request *req)
{
	const struct ib_uverbs_reg_mr *cmd = call_input(&req->call, UVERBS_ATTR_CORE_IN,
							sizeof(*cmd));

	if (!cmd)
		return false;
	req->pd = cmd->pd_handle;
	req->address = cmd->start;
	req->length = cmd->length;
	req->iova = cmd->hca_va;
	req->access = cmd->access_flags;
	return true;
}

/* Flags may come in 32 bits. */
static uint64_t number(const struct ib_uverbs_attr *attr)
{
	uint32_t flags;

	memcpy(&flags, &attr->data, sizeof(flags));
	return attr->len == sizeof(flags) ? flags : attr->data;
}

/* Without an address, it registers a dma-buf. */
static bool read_method(struct request *req)
{
	const unsigned int needed = 1 << REG_HANDLE | 1 << REG_PD | 1 << REG_IOVA |
				    1 << REG_ADDRESS | 1 << REG_LENGTH | 1 << REG_ACCESS |
				    1 << REG_LKEY | 1 << REG_RKEY;
	const struct ib_uverbs_ioctl_hdr *hdr = req->call.hdr;
	uint64_t values[REG_RKEY + 1];
	unsigned int present = 0;

	for (const struct ib_uverbs_attr *a = hdr->attrs; a < hdr->attrs + hdr->num_attrs; a++) {
		if (a->attr_id <= REG_RKEY && (needed & 1 << a->attr_id)) {
			present |= 1 << a->attr_id;
			values[a->attr_id] = number(a);
		} else if (a->attr_id != UVERBS_ATTR_UHW_IN && a->attr_id != UVERBS_ATTR_UHW_OUT) {
			req->odd = true;
		}
	}
	if (present != needed)
		return false;
	req->pd = values[REG_PD];
	req->address = values[REG_ADDRESS];
	req->length = values[REG_LENGTH];
	req->iova = values[REG_IOVA];
	req->access = values[REG_ACCESS];
	return true;
}

/* No provider reads what its driver answers to a registration. */
static void answer(const struct request *req)
{
	const struct call *call = &req->call;

	if (call->hdr->object_id == UVERBS_OBJECT_MR) {
		call_attr(call, REG_HANDLE)->data = req->mr.mr_handle;
		call_output(call, REG_LKEY, &req->mr.lkey, sizeof(req->mr.lkey));
		call_output(call, REG_RKEY, &req->mr.rkey, sizeof(req->mr.rkey));
	} else {
		call_output(call, UVERBS_ATTR_CORE_OUT, &req->mr, sizeof(req->mr));
	}
	call_output(call, UVERBS_ATTR_UHW_OUT, "", 0);
}

static int register_memory(const struct call *call)
{
	struct request req = { .call = *call };
	enum outcome outcome;
	bool refused;
	int ret;

	if (!(call->hdr->object_id == UVERBS_OBJECT_MR ? read_method(&req) : read_command(&req)))
		return pass_on(call);

	outcome = register_view(&req);
	refused = outcome > OWN_SHAREABLE_PD && shim_run(RUN_STRICT);
	shim_report(&req, outcome, refused);
	if (refused) {
		errno = EPERM;
		return -1;
	}
	if (outcome == SHARED) {
		handles_add_view(&req);
		answer(&req);
		return 0;
	}

	ret = pass_on(call);
	/* What a process had when it died may still be using up the memlock allowance. */
	if (ret && errno == ENOMEM && shim_run(RUN_AUTO)) {
		link_ask(shim_run(RUN_AUTO), LINK_RELEASE, 0);
		ret = pass_on(call);
	}
	return ret;
}

/* The entry goes first: once the handle is free, another thread may get it. */
static int deregister_memory(const struct call *call)
{
	const struct ib_uverbs_attr *handle = call_attr(call, UVERBS_ATTR_DESTROY_MR_HANDLE);
	const struct ib_uverbs_dereg_mr *cmd = call_input(call, UVERBS_ATTR_CORE_IN, sizeof(*cmd));
	uint64_t release = 0;

	if (call->hdr->object_id == UVERBS_OBJECT_MR && handle)
		release = handles_remove(call->fd, handle->data);
	else if (cmd)
		release = handles_remove(call->fd, cmd->mr_handle);
	if (pass_on(call))
		return -1;
	if (release)
		link_ask(shim_run(RUN_AUTO), LINK_RELEASE, release);
	return 0;
}

/* Both methods have the new handle first. */
static int note_own_pd(const struct call *call)
{
	if (pass_on(call))
		return -1;
	handles_add_own_pd(call->fd, call_attr(call, UVERBS_ATTR_PD_IMPORT_HANDLE)->data);
	return 0;
}

/* Say why, if the call failed for being in the run's PD. */
static int explain_refusal(const struct call *call)
{
	if (!pass_on(call))
		return 0;
	if (errno == EOPNOTSUPP && is_command(call, IB_USER_VERBS_CMD_ALLOC_MW)) {
		if (shim_first(NOTICE_WINDOW))
			shim_say("a memory window was refused; run this program without --one-pd");
	} else if (errno == EOPNOTSUPP && is_command(call, IB_USER_VERBS_CMD_REREG_MR)) {
		if (shim_first(NOTICE_REREGISTER))
			shim_say("re-registering was refused; run this program without --one-pd");
	} else if (call->hdr->object_id == MLX5_IB_OBJECT_DEVX_OBJ && shim_first(NOTICE_DEVX)) {
		shim_say("a DEVX object was refused; if it names a PD, run this program without --one-pd (for UCX, or set UCX_IB_MLX5_DEVX=no)");
	}
	return -1;
}

static int (*handler_of(const struct call *call))(const struct call *call)
{
	if (is_command(call, IB_USER_VERBS_CMD_REG_MR) ||
	    is_method(call, UVERBS_OBJECT_MR, METHOD_REG_MR))
		return register_memory;
	if (is_command(call, IB_USER_VERBS_CMD_DEREG_MR) ||
	    is_method(call, UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY))
		return deregister_memory;
	if (is_method(call, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_ALLOC_SHAREABLE) ||
	    is_method(call, UVERBS_OBJECT_PD, UVERBS_METHOD_PD_IMPORT))
		return note_own_pd;

	if (!shim_run(RUN_ONE_PD))
		return NULL;
	if (is_command(call, IB_USER_VERBS_CMD_ALLOC_PD))
		return one_pd_alloc;
	if (is_command(call, IB_USER_VERBS_CMD_ALLOC_MW) ||
	    is_command(call, IB_USER_VERBS_CMD_REREG_MR) ||
	    (call->hdr->driver_id == RDMA_DRIVER_MLX5 &&
	     is_method(call, MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_CREATE)))
		return explain_refusal;
	return NULL;
}

int ioctl(int fd, unsigned long request, ...)
{
	int (*handler)(const struct call *call) = NULL;
	struct call call = { .fd = fd };
	int err = errno, cancel, ret;
	va_list args;

	va_start(args, request);
	call.hdr = va_arg(args, void *);
	va_end(args);
	if (request == RDMA_VERBS_IOCTL && call.hdr && shim_env()->nr_runs)
		handler = handler_of(&call);
	if (!handler)
		return shim_next_ioctl(fd, request, call.hdr);

	/* Our own system calls must not make this a cancellation point. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	ret = handler(&call);
	pthread_setcancelstate(cancel, NULL);
	if (!ret)
		errno = err;
	return ret;
}
