// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The program's ioctls, and which of them the shim answers. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/param.h>
#include <unistd.h>
#include <infiniband/verbs.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include "shim.h"

/* The method behind ibv_reg_mr_ex(), which Debian 12's headers lack */
#define METHOD_REG_MR	5
/* So many take no more entries than a view that shares them. */
#define SMALL_PAGES	8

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
	const struct ib_uverbs_reg_mr *cmd = call_buffer(&req->call, UVERBS_ATTR_CORE_IN,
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

static void drop_atomics(struct request *req)
{
	const uint32_t both = IB_UVERBS_ACCESS_REMOTE_ATOMIC | IB_UVERBS_ACCESS_RELAXED_ORDERING;
	const struct call *call = &req->call;
	struct ib_uverbs_reg_mr *cmd;

	if ((req->access & both) != both)
		return;
	req->access &= ~IB_UVERBS_ACCESS_REMOTE_ATOMIC;
	if (call->hdr->object_id == UVERBS_OBJECT_MR) {
		call_attr(call, REG_ACCESS)->len = sizeof(uint64_t);
		call_attr(call, REG_ACCESS)->data = req->access;
	} else {
		cmd = call_buffer(call, UVERBS_ATTR_CORE_IN, sizeof(*cmd));
		cmd->access_flags = req->access;
	}
}

/* Of a registration that the kernel has made */
static uint32_t new_handle(const struct call *call)
{
	const struct ib_uverbs_reg_mr_resp *resp = call_buffer(call, UVERBS_ATTR_CORE_OUT,
							       sizeof(*resp));

	return call->hdr->object_id == UVERBS_OBJECT_MR ? call_attr(call, REG_HANDLE)->data :
							  resp->mr_handle;
}

static int refuse(const struct request *req, enum outcome outcome)
{
	shim_report(req, outcome, true);
	errno = EPERM;
	return -1;
}

/* Ask the kernel what the new MR has cost. @outcome is what the pools had to say. */
static int judge(struct request *req, enum outcome outcome)
{
	static const enum outcome outcomes[] = {
		[IB_UVERBS_SHARE_REUSE_NOT_ASKED] = NO_DOMAIN,
		[IB_UVERBS_SHARE_REUSE_JOINED] = JOINED,
		[IB_UVERBS_SHARE_REUSE_FIRST] = FIRST,
		[IB_UVERBS_SHARE_REUSE_SMALL] = SMALL,
		[IB_UVERBS_SHARE_REUSE_MEMORY] = UNSHARED_MEMORY,
		[IB_UVERBS_SHARE_REUSE_ACCESS] = ODD_REQUEST,
		[IB_UVERBS_SHARE_REUSE_DRIVER] = DEVICE_DECLINES,
		[IB_UVERBS_SHARE_REUSE_MISSED] = MISSED,
	};
	struct ib_uverbs_share_reuse_info info = {};
	uint32_t mr = new_handle(&req->call);
	bool fault = false;
	enum outcome reuse;

	if (outcome == VIEW)
		req->pinned = 0;
	if (!method_query_reuse(&req->call, mr, &info))
		req->pinned = info.pinned;
	reuse = outcomes[MIN(info.outcome, IB_UVERBS_SHARE_REUSE_MISSED)];

	if (outcome == VIEW) {
		outcome = reuse == JOINED ? VIEW : VIEW_APART;
		fault = outcome == VIEW_APART && shim_run(RUN_AUTO) && shim_run(RUN_ONE_PD) &&
			req->length > SMALL_PAGES * (uint64_t)getpagesize();
	} else if (reuse != NO_DOMAIN || (outcome == NOT_POOL_MEMORY && shim_run(RUN_AUTO))) {
		req->error = 0;
		outcome = reuse;
		fault = reuse >= FIRST_FAULT;
	}
	if (fault && shim_run(RUN_STRICT)) {
		method_destroy_mr(&req->call, mr);
		return refuse(req, outcome);
	}
	shim_report(req, outcome, false);
	return 0;
}

static int register_memory(const struct call *call)
{
	struct request req = { .call = *call, .pinned = -1 };
	enum outcome outcome;

	if (!(call->hdr->object_id == UVERBS_OBJECT_MR ? read_method(&req) : read_command(&req)))
		return pass_on(call);
	if (shim_run(RUN_NO_ATOMICS))
		drop_atomics(&req);

	outcome = register_view(&req);
	/* With --auto, what no pool offers is shared as other memory is. */
	if (outcome >= FIRST_FAULT && shim_run(RUN_STRICT) && !shim_run(RUN_AUTO))
		return refuse(&req, outcome);
	if (outcome == VIEW) {
		answer(&req);
	} else if (pass_on(call)) {
		shim_report_failure(&req, outcome);
		return -1;
	}

	if (shim_run(RUN_SUMMARY))
		return judge(&req, outcome);
	shim_report(&req, outcome, false);
	return 0;
}

/* Say why, if the call failed for being in a domain or on a view. */
static int explain_refusal(const struct call *call)
{
	if (!pass_on(call))
		return 0;
	if (errno == EOPNOTSUPP && is_command(call, IB_USER_VERBS_CMD_ALLOC_MW)) {
		if (shim_first(NOTICE_WINDOW))
			run_say("a memory window was refused; run this program without --one-pd or --domain");
	} else if (errno == EOPNOTSUPP && is_command(call, IB_USER_VERBS_CMD_REREG_MR)) {
		if (shim_first(NOTICE_REREGISTER))
			run_say("re-registering was refused; it always is under --one-pd or --domain, and for a view of a pool");
	} else if (call->hdr->object_id == MLX5_IB_OBJECT_DEVX_OBJ && shim_first(NOTICE_DEVX)) {
		run_say("a DEVX object was refused; if it names a PD, run this program without --one-pd or --domain");
	}
	return -1;
}

static bool can_have_views(void)
{
	return shim_env()->nr_pools || shim_run(RUN_ONE_PD);
}

static int (*handler_of(const struct call *call))(const struct call *call)
{
	if (is_command(call, IB_USER_VERBS_CMD_REG_MR) ||
	    is_method(call, UVERBS_OBJECT_MR, METHOD_REG_MR))
		return shim_env()->nr_pools || shim_run(RUN_SUMMARY | RUN_NO_ATOMICS) ?
		       register_memory : NULL;
	if (is_command(call, IB_USER_VERBS_CMD_REREG_MR) && can_have_views())
		return explain_refusal;

	if (!shim_run(RUN_ONE_PD))
		return NULL;
	if (is_command(call, IB_USER_VERBS_CMD_ALLOC_PD))
		return domain_alloc_pd;
	if (is_command(call, IB_USER_VERBS_CMD_ALLOC_MW) ||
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

/*
 * The kernel refuses a view before it touches it, but libibverbs would tell the program
 * that the MR was spoilt. The provider's library leads to the right libibverbs, which
 * need not be in the global scope.
 */
int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	typeof(ibv_rereg_mr) *next = NULL;
	void *provider = NULL;
	Dl_info info;
	int ret;

	if (dladdr(mr->context->ops.poll_cq, &info))
		provider = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (provider) {
		next = dlsym(provider, "ibv_rereg_mr");
		dlclose(provider);
	}
	/* The program, or another preloaded library, may have its own poll_cq(). */
	if (!next || next == ibv_rereg_mr)
		next = dlsym(RTLD_NEXT, "ibv_rereg_mr");
	ret = next(mr, flags, pd, addr, length, access);
	return ret == IBV_REREG_MR_ERR_CMD && errno == EOPNOTSUPP && can_have_views() ?
	       IBV_REREG_MR_ERR_INPUT : ret;
}
