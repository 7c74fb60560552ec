// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Enough of uverbs and mlx5_ib for libmlx5 to make a QP, and the sharing
 * methods. A request that a kernel would refuse for its form fails the test.
 */
#include <stdarg.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "../tap.h"
#include "standin.h"

#define MAX_IDS		256
#define METHOD(object, method) ((uint32_t)(object) << 16 | (method))

struct standin standin;

/* Handles, PD numbers and keys differ, so that one cannot pass for another. */
static uint32_t next_handle = 5, next_pdn = 0x700, next_key = 0x9000;
static struct standin_object *handles[MAX_IDS];
static struct standin_object exports[MAX_IDS];
static struct ib_uverbs_ioctl_hdr *request;

static struct ib_uverbs_attr *find(uint16_t id)
{
	for (int i = 0; i < request->num_attrs; i++)
		if (request->attrs[i].attr_id == id)
			return &request->attrs[i];
	return NULL;
}

static struct ib_uverbs_attr *need(uint16_t id, uint16_t len)
{
	struct ib_uverbs_attr *attr = find(id);

	CHECK(attr && attr->len == len && !attr->attr_data.reserved);
	return attr;
}

static void *input(uint16_t id)
{
	struct ib_uverbs_attr *attr = find(id);

	CHECK(attr);
	return attr->len <= sizeof(attr->data) ? &attr->data : (void *)(uintptr_t)attr->data;
}

static void output(uint16_t id, const void *value, uint16_t len)
{
	struct ib_uverbs_attr *attr = need(id, len);

	memcpy((void *)(uintptr_t)attr->data, value, len);
	attr->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
}

/* For answers that may have grown since the caller was built, or the reverse. */
static void *cleared_output(uint16_t id)
{
	struct ib_uverbs_attr *attr = find(id);

	return attr ? memset((void *)(uintptr_t)attr->data, 0, attr->len) : NULL;
}

struct standin_object *standin_lookup(uint32_t handle)
{
	return handle < MAX_IDS ? handles[handle] : NULL;
}

static struct standin_object *object(uint32_t handle, uint16_t type)
{
	CHECK(standin_lookup(handle) && handles[handle]->type == type);
	return handles[handle];
}

static struct standin_object *object_attr(uint16_t id, uint16_t type)
{
	return object(need(id, 0)->data, type);
}

static uint32_t new_handle(struct standin_object value)
{
	CHECK(next_handle < MAX_IDS);
	handles[next_handle] = malloc(sizeof(value));
	*handles[next_handle] = value;
	standin.live_handles++;
	return next_handle++;
}

static int destroy(uint32_t handle, uint16_t type)
{
	free(object(handle, type));
	handles[handle] = NULL;
	standin.live_handles--;
	return 0;
}

static uint32_t alloc_pd(bool shareable)
{
	struct mlx5_ib_alloc_pd_resp resp = { .pdn = next_pdn++ };

	/* Linux 6.12 writes this whether or not there is room for it. */
	output(UVERBS_ATTR_UHW_OUT, &resp, sizeof(resp));
	return new_handle((struct standin_object){
		.type = UVERBS_OBJECT_PD, .shareable = shareable, .pdn = resp.pdn });
}

static uint32_t new_mr(const struct standin_object *pd, uint64_t iova,
		       uint64_t length, uint32_t access)
{
	uint32_t key = next_key++;

	return new_handle((struct standin_object){
		.type = UVERBS_OBJECT_MR, .shareable = pd->shareable, .pdn = pd->pdn,
		.info = { iova, length, key, key, access, 0 } });
}

static int export(uint16_t type)
{
	struct standin_object *source = object_attr(0, type);
	int fd;

	if (!source->shareable)
		return -EPERM;
	fd = eventfd(0, EFD_CLOEXEC);
	CHECK(fd >= 0 && fd < MAX_IDS);
	exports[fd] = *source;
	output(1, &fd, sizeof(fd));
	return 0;
}

static struct standin_object *export_attr(void)
{
	int64_t fd = need(1, 0)->data_s64;

	CHECK(fd >= 0 && fd < MAX_IDS && exports[fd].shareable);
	return &exports[fd];
}

static int reply_mr(uint32_t handle)
{
	need(0, 0)->data = handle;
	output(3, &handles[handle]->info, 32);
	return 0;
}

static int view(void)
{
	const struct ib_uverbs_share_range *range;

	CHECK(export_attr()->type == UVERBS_OBJECT_MR);
	range = (void *)(uintptr_t)need(4, 24)->data;
	CHECK(!range->reserved);
	return reply_mr(new_mr(object_attr(2, UVERBS_OBJECT_PD), need(5, 8)->data,
			       range->length, range->access));
}

/* The numbers are the ABI's, and so are not taken from the library's header. */
static int share(void)
{
	struct standin_object pd;

	switch (METHOD(request->object_id, request->method_id)) {
	case METHOD(UVERBS_OBJECT_PD, 18):
		need(0, 0)->data = alloc_pd(true);
		return 0;
	case METHOD(UVERBS_OBJECT_PD, 19):
	case METHOD(UVERBS_OBJECT_MR, 19):
		return export(request->object_id);
	case METHOD(UVERBS_OBJECT_PD, 20):
		pd = *export_attr();
		pd.type = UVERBS_OBJECT_PD;
		need(0, 0)->data = new_handle(pd);
		return 0;
	case METHOD(UVERBS_OBJECT_MR, 18):
		return view();
	case METHOD(UVERBS_OBJECT_MR, 20):
		if (object_attr(2, UVERBS_OBJECT_PD)->pdn != export_attr()->pdn)
			return -EINVAL;
		return reply_mr(new_handle(*export_attr()));
	}
	return -EPROTONOSUPPORT;
}

static int get_context(void)
{
	struct mlx5_ib_alloc_ucontext_resp *resp;
	uint64_t core_support = 0;
	uint32_t vectors = 1;

	output(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, &vectors, sizeof(vectors));
	output(UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, &core_support, sizeof(core_support));
	if (request->driver_id != RDMA_DRIVER_MLX5)
		return 0;
	resp = cleared_output(UVERBS_ATTR_UHW_OUT);
	resp->qp_tab_size = 1 << 16;
	resp->bf_reg_size = 512;
	resp->tot_bfregs = 16;
	resp->cache_line_size = 64;
	resp->max_sq_desc_sz = 512;
	resp->max_rq_desc_sz = 512;
	resp->max_send_wqebb = 1024;
	resp->max_recv_wr = 1024;
	return 0;
}

/* The commands that began as write()s, to which libibverbs falls back. */
static int invoke_write(void)
{
	void *resp = cleared_output(UVERBS_ATTR_CORE_OUT);
	struct ib_uverbs_create_qp *qp;
	struct ib_uverbs_reg_mr *mr;
	uint32_t handle;

	cleared_output(UVERBS_ATTR_UHW_OUT);
	switch (need(UVERBS_ATTR_WRITE_CMD, 8)->data) {
	case IB_USER_VERBS_CMD_ALLOC_PD:
		((struct ib_uverbs_alloc_pd_resp *)resp)->pd_handle = alloc_pd(false);
		return 0;
	case IB_USER_VERBS_CMD_REG_MR:
		mr = input(UVERBS_ATTR_CORE_IN);
		handle = new_mr(object(mr->pd_handle, UVERBS_OBJECT_PD), mr->hca_va,
				mr->length, mr->access_flags);
		*(struct ib_uverbs_reg_mr_resp *)resp = (struct ib_uverbs_reg_mr_resp){
			handle, handles[handle]->info.lkey, handles[handle]->info.rkey };
		return 0;
	case IB_USER_VERBS_CMD_CREATE_CQ:
	case IB_USER_VERBS_CMD_MODIFY_QP:
		return 0;
	case IB_USER_VERBS_CMD_CREATE_QP:
		qp = input(UVERBS_ATTR_CORE_IN);
		standin.qp_pdn = object(qp->pd_handle, UVERBS_OBJECT_PD)->pdn;
		return 0;
	}
	return -EOPNOTSUPP;
}

static int query_pd(void)
{
	struct standin_object *pd = object_attr(MLX5_IB_ATTR_QUERY_PD_HANDLE, UVERBS_OBJECT_PD);

	output(MLX5_IB_ATTR_QUERY_PD_RESP_PDN, &pd->pdn, sizeof(pd->pdn));
	return 0;
}

static int query_mr(void)
{
	struct standin_object *mr = object_attr(UVERBS_ATTR_QUERY_MR_HANDLE, UVERBS_OBJECT_MR);

	output(UVERBS_ATTR_QUERY_MR_RESP_LKEY, &mr->info.lkey, sizeof(mr->info.lkey));
	output(UVERBS_ATTR_QUERY_MR_RESP_RKEY, &mr->info.rkey, sizeof(mr->info.rkey));
	output(UVERBS_ATTR_QUERY_MR_RESP_LENGTH, &mr->info.length, sizeof(mr->info.length));
	return 0;
}

static int dispatch(void)
{
	int32_t fd;

	switch (METHOD(request->object_id, request->method_id)) {
	case METHOD(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT):
		return get_context();
	case METHOD(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE):
		return invoke_write();
	case METHOD(UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC):
		fd = eventfd(0, EFD_CLOEXEC);
		need(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, 0)->data = fd;
		return 0;
	}

	if (request->driver_id != RDMA_DRIVER_MLX5)
		return -EINVAL;
	switch (METHOD(request->object_id, request->method_id)) {
	case METHOD(UVERBS_OBJECT_PD, MLX5_IB_METHOD_PD_QUERY):
		return -standin.query_errno ?: query_pd();
	case METHOD(UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR):
		return -standin.query_errno ?: query_mr();
	case METHOD(UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY):
	case METHOD(UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY):
		return destroy(need(0, 0)->data, request->object_id);
	}
	return standin.stock ? -EPROTONOSUPPORT : share();
}

int ioctl(int fd, unsigned long command, ...)
{
	va_list args;
	int err;

	va_start(args, command);
	request = va_arg(args, void *);
	va_end(args);
	CHECK(fd >= 0 && command == RDMA_VERBS_IOCTL);
	CHECK(!request->reserved1 && !request->reserved2);
	CHECK(request->length == sizeof(*request) + request->num_attrs * sizeof(*request->attrs));

	standin.calls++;
	err = dispatch();
	if (err)
		errno = -err;
	return err ? -1 : 0;
}
