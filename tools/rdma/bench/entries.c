// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What each way to reach a pool asks of an mlx5 adapter, as its model counts it. */
#include <sys/mman.h>
#include <unistd.h>
#include <rdma-share/pool.h>

#include "bench.h"
#include "guest/client.h"
#include "lib/mem.h"

#define HOLDERS (quick ? 10 : 1000)
#define POOL (quick ? 8 * MB : GB)

enum way { REGISTER, IMPORT, VIEW_SAME_PD, VIEW_OTHER_PD, WAYS };

static const char *const ways[WAYS] = { "register", "import", "view-same-pd", "view-other-pd" };

static void report_count(const char *row, uint64_t column, const char *what, double value)
{
	reportf(&value, 1, "mlx5/%s/%s/%ju", what, row, (uintmax_t)column);
}

static struct ibv_mr *hold(enum way way, struct ibv_context *own, void *pool, int fd)
{
	bool shared = way == IMPORT || way == VIEW_SAME_PD;
	struct ibv_pd *pd = need(shared ? rdma_share_import_pd(own, fd) : ibv_alloc_pd(own),
				 "get a PD");

	if (way == REGISTER)
		return ibv_reg_mr(pd, pool, POOL, ACCESS_RW);
	return way == IMPORT ? rdma_share_import_mr(pd, fd, NULL) :
			       rdma_share_view_mr(pd, fd, NULL, NULL, NULL);
}

/* Those who register need no shared MR, so its entries do not count for them. */
static void count_holders(enum way way, void *pool, int fd, uint64_t idle)
{
	struct ibv_context *own = need(ibv_open_device(dev.ibv), "open the device");
	uint64_t entries = way == REGISTER ? MODEL_GET(entries_in_use) : idle;
	uint64_t commands = MODEL_GET(commands);

	for (int holders = 1, next = 1; holders <= HOLDERS; holders++) {
		need(hold(way, own, pool, fd), "get a key");
		if (holders < next)
			continue;
		report_count(ways[way], holders, "entries", MODEL_GET(entries_in_use) - entries);
		report_count(ways[way], holders, "commands", MODEL_GET(commands) - commands);
		next *= 10;
	}
	ibv_close_device(own);
}

/* An IOVA that is off by a small page makes huge pages look like small ones. */
static void count_view_bytes(const char *row, struct ibv_pd *pd, int fd, uint64_t iova)
{
	for (uint64_t length = POOL; length >= 2 * MB; length /= 8) {
		struct rdma_share_range range = { 0, length, ACCESS_RW };
		uint64_t bytes = MODEL_GET(command_bytes);
		struct ibv_mr *mr = need(rdma_share_view_mr(pd, fd, &range, &iova, NULL),
					 "make a view");

		report_count(row, length, "bytes", MODEL_GET(command_bytes) - bytes);
		need_ok(-ibv_dereg_mr(mr), "destroy a view");
	}
}

static void count_pool(const char *row, uint64_t page_size)
{
	const struct rdma_share_serve_attr attr = {
		.comp_mask = RDMA_SHARE_SERVE_ATTR_PAGE_SIZE,
		.size = POOL,
		.device = dev.name,
		.page_size = page_size,
	};
	uint64_t idle = MODEL_GET(entries_in_use);
	struct rdma_share_server *server = rdma_share_serve("bench-entries", &attr);

	expect(server, rdma_share_last_error());
	report_count(row, POOL, "pool", MODEL_GET(entries_in_use) - idle);
	need_sys(rdma_share_server_close(server), "close the pool");
}

void bench_mlx5(void)
{
	struct ibv_pd *pd, *other;
	struct ibv_mr *mr;
	uint64_t idle;
	void *pool;
	int fd;

	if (!model_open(dev.name))
		return;
	count_pool("default", 0);
	count_pool("--page-size 4K", getpagesize());
	idle = MODEL_GET(entries_in_use);
	/* No two of its huge pages are neighbours, which would make them one larger page. */
	need_ok(mem_add_huge_pages(1), "reserve a huge page");
	pool = need(mem_map_repeated(POOL), "map the pool");
	pd = need(rdma_share_alloc_pd(context), "allocate a shareable PD");
	other = need(ibv_alloc_pd(context), "allocate a PD");
	mr = need(ibv_reg_mr(pd, pool, POOL, ACCESS_RW), "register the pool");
	fd = need_sys(rdma_share_export_mr(mr), "export the MR");

	for (enum way way = 0; way < WAYS; way++)
		count_holders(way, pool, fd, idle);
	count_view_bytes("view-same-pd", pd, fd, getpagesize());
	count_view_bytes("view-other-pd, 2 MiB pages", other, fd, 0);
	count_view_bytes("view-other-pd, 4 KiB pages", other, fd, getpagesize());

	close(fd);
	need_ok(-ibv_dereg_mr(mr), "release the pool");
	munmap(pool, POOL);
	need_ok(mem_add_huge_pages(-1), "free a huge page");
}
