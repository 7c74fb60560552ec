// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * verbs DEVICE OTHER_DEVICE: what the library adds to the kernel's methods,
 * which the kselftests cover. verbs DEVICE: the same on a stock kernel.
 */
#include <string.h>
#include <sys/mman.h>
#include <rdma-share/verbs.h>

#include "lib/dev.h"
#include "lib/mem.h"
#include "tap.h"

#define SIZE	4096
#define ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ)

static struct dev dev, other_dev;
static struct ibv_context *context;
static char *buf;

static struct ibv_mr *new_mr(struct ibv_pd *pd)
{
	struct ibv_mr *mr;

	CHECK(pd);
	mr = ibv_reg_mr(pd, buf, SIZE, ACCESS);
	CHECK(mr);
	return mr;
}

/* No device here has ibv_alloc_null_mr(), so this is what libmlx5 would make. */
static void null_mr_is_not_taken_for_another(void)
{
	struct ibv_mr *mr = new_mr(rdma_share_alloc_pd(context));
	struct {
		struct ibv_mr mr;
		int type;
	} null = { { .context = context, .pd = mr->pd, .handle = mr->handle }, 1 };

	CHECK(rdma_share_export_mr(&null.mr) < 0 && errno == ENOENT);
}

static void is_not_inherited(void)
{
	CHECK(msync(buf, SIZE, MS_ASYNC) && errno == ENOMEM);
}

static void dereg_leaves_another_mrs_fork_protection(void)
{
	struct ibv_mr *mr = new_mr(rdma_share_alloc_pd(context));
	int fd = rdma_share_export_mr(mr);
	struct ibv_mr *imported = rdma_share_import_mr(mr->pd, fd, NULL);
	uint64_t iova = (uintptr_t)buf;
	struct ibv_mr *view = rdma_share_view_mr(mr->pd, fd, NULL, &iova, NULL);

	CHECK(imported && imported->addr == buf && view && view->addr == buf);
	/* A recent libibverbs leaves this out, as the kernel copies pinned pages on fork. */
	CHECK(!madvise(buf, SIZE, MADV_DONTFORK));
	CHECK(!ibv_dereg_mr(imported) && !ibv_dereg_mr(view));
	CHECK(tap_passes(is_not_inherited));
}

static void missing_grant_is_refused(void)
{
	CHECK(rdma_share_grant_mr(new_mr(rdma_share_alloc_pd(context)), NULL) == -1);
	CHECK(errno == EINVAL);
}

static void import_by_handle_keeps_no_fd(void)
{
	struct ibv_mr *mr = new_mr(rdma_share_alloc_pd(context)), *imported;
	struct ibv_context *own = ibv_open_device(dev.ibv);
	int next_fd = dup(STDIN_FILENO);
	struct ibv_pd *pd;

	CHECK(own && !close(next_fd));
	pd = rdma_share_import_pd_handle(own, context->cmd_fd, mr->pd->handle);
	CHECK(pd);
	imported = rdma_share_import_mr_handle(pd, context->cmd_fd, mr->handle, NULL);
	CHECK(imported && imported->rkey == mr->rkey && imported->length == SIZE);
	CHECK(dup(STDIN_FILENO) == next_fd);
	CHECK(!ibv_dereg_mr(imported) && !ibv_dealloc_pd(pd));
}

static void import_by_handle_names_a_bad_source(void)
{
	struct ibv_context *other = ibv_open_device(other_dev.ibv);
	struct ibv_pd *pd = rdma_share_alloc_pd(context);

	CHECK(other && pd);
	CHECK_ERRNO(rdma_share_import_pd_handle(other, context->cmd_fd, pd->handle), EXDEV);
	CHECK_ERRNO(rdma_share_import_pd_handle(context, memfd_create("x", 0), 0), EBADF);
	CHECK_ERRNO(rdma_share_import_mr_handle(pd, -1, 0, NULL), EBADF);
	CHECK_ERRNO(rdma_share_import_mr_handle(pd, context->cmd_fd, 999, NULL), ENOENT);
}

static void query_reports_imports_and_views(void)
{
	uint64_t caps = 0, both = RDMA_SHARE_CAP_IMPORT | RDMA_SHARE_CAP_VIEW;

	CHECK(!rdma_share_query(context, &caps));
	CHECK((caps & both) == both);
}

static void mapped_view_is_only_of_the_same_pages(void)
{
	char *mine = mem_map(SIZE, 0, NULL), *other = mem_map(SIZE, 0, NULL);
	int fd = rdma_share_export_mr(ibv_reg_mr(rdma_share_alloc_pd(context), mine, SIZE, ACCESS));
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_mr *view = rdma_share_view_mapping(pd, fd, NULL, mine);
	uint64_t caps;

	CHECK(!rdma_share_query(context, &caps) && (caps & RDMA_SHARE_CAP_MAPPED_VIEW));
	CHECK(view && view->addr == mine && view->length == SIZE);
	CHECK_ERRNO(rdma_share_view_mapping(pd, fd, NULL, other), ESTALE);
	CHECK(!munmap(other, SIZE));
	CHECK_ERRNO(rdma_share_view_mapping(pd, fd, NULL, other), EFAULT);
}

static void grants_are_revoked_by_fd_and_by_tag(void)
{
	struct ibv_mr *mr = new_mr(rdma_share_alloc_pd(context));
	struct rdma_share_range range = { 0, SIZE, ACCESS };
	int plain = rdma_share_grant_mr(mr, &range);
	int odd = rdma_share_grant_mr_tag(mr, &range, 5);
	int even = rdma_share_grant_mr_tag(mr, &range, 4);

	CHECK(rdma_share_revoke_tag(mr, 1, 1) == 1 && rdma_share_revoke_fd(mr, odd) == 0);
	CHECK(rdma_share_revoke_fd(mr, plain) == 1);
	CHECK_ERRNO(rdma_share_view_mr(mr->pd, plain, NULL, NULL, NULL), EKEYREVOKED);
	CHECK(rdma_share_view_mr(mr->pd, even, NULL, NULL, NULL));
	CHECK_ERRNO(rdma_share_revoke_id(context, UINT32_MAX, 0, 0) != -1, ENOENT);
}

static void every_call_says_the_kernel_lacks_sharing(void)
{
	struct rdma_share_range range = { 0, SIZE, ACCESS };
	struct ibv_mr *mr = new_mr(ibv_alloc_pd(context));
	int err = EPROTONOSUPPORT, fd = context->cmd_fd;
	struct ibv_pd *pd = mr->pd;
	uint64_t caps;

	CHECK_ERRNO(rdma_share_query(context, &caps) != -1, err);
	CHECK_ERRNO(rdma_share_alloc_pd(context), err);
	CHECK(strstr(rdma_share_strerror(errno), "CONFIG_INFINIBAND_USER_SHARE"));
	CHECK_ERRNO(rdma_share_export_pd(pd) != -1, err);
	CHECK_ERRNO(rdma_share_export_mr(mr) != -1, err);
	CHECK_ERRNO(rdma_share_grant_mr(mr, &range) != -1, err);
	CHECK_ERRNO(rdma_share_import_pd(context, fd), err);
	CHECK_ERRNO(rdma_share_import_mr(pd, fd, NULL), err);
	CHECK_ERRNO(rdma_share_import_pd_handle(context, fd, pd->handle), err);
	CHECK_ERRNO(rdma_share_import_mr_handle(pd, fd, mr->handle, NULL), err);
	CHECK_ERRNO(rdma_share_view_mr(pd, fd, &range, NULL, NULL), err);
	CHECK(!ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd));
}

int main(int argc, char **argv)
{
	static const struct tap_case cases[] = {
		TAP_CASE(dereg_leaves_another_mrs_fork_protection),
		TAP_CASE(null_mr_is_not_taken_for_another),
		TAP_CASE(missing_grant_is_refused),
		TAP_CASE(import_by_handle_keeps_no_fd),
		TAP_CASE(import_by_handle_names_a_bad_source),
		TAP_CASE(grants_are_revoked_by_fd_and_by_tag),
		TAP_CASE(query_reports_imports_and_views),
		TAP_CASE(mapped_view_is_only_of_the_same_pages),
		{}
	};
	static const struct tap_case stock_cases[] = {
		TAP_CASE(every_call_says_the_kernel_lacks_sharing),
		{}
	};

	CHECK(argc > 1 && !ibv_fork_init() && !dev_find(&dev, argv[1]));
	CHECK(argc == 2 || !dev_find(&other_dev, argv[2]));
	context = ibv_open_device(dev.ibv);
	buf = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(context && buf != MAP_FAILED);
	return tap_run(argc == 2 ? stock_cases : cases);
}
