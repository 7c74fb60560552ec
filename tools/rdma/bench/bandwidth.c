// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* RDMA WRITEs between the halves of one pool, with each kind of key at both ends. */
#include <err.h>
#include <string.h>
#include <sys/mman.h>

#include "bench.h"
#include "lib/mem.h"

#define MESSAGE (64 * KB)
#define MESSAGES (quick ? 2 : 8)
#define HALF (MESSAGES * MESSAGE)

struct stream {
	struct conn *conn;
	struct ibv_mr *mr;
	char *map;
};

static double time_writes(void *arg)
{
	struct stream *s = arg;
	uint64_t iova = (uintptr_t)s->mr->addr, start;
	struct op op = {
		.opcode = IBV_WR_RDMA_WRITE,
		.local = { iova, MESSAGE, s->mr->lkey },
		.remote_addr = iova + HALF,
		.rkey = s->mr->rkey,
	};
	double time;

	memset(s->map + HALF, 0, HALF);
	start = now();
	for (int i = 1; i < MESSAGES; i++) {
		need_ok(conn_post(s->conn, &op), "post a WRITE");
		op.local.addr += MESSAGE;
		op.remote_addr += MESSAGE;
	}
	for (int i = 1; i < MESSAGES; i++)
		need_success(conn_wait(s->conn, NULL), "RDMA WRITE");
	/* When this returns, all the bytes are in place. */
	need_success(conn_do(s->conn, &op), "RDMA WRITE");
	time = since(start);

	if (memcmp(s->map, s->map + HALF, HALF))
		errx(1, "RDMA WRITE moved the wrong bytes");
	return time;
}

static void connect_pair(struct conn pair[2], struct ibv_pd *pd)
{
	need_ok(conn_open(&pair[0], pd) ?: conn_open(&pair[1], pd) ?: conn_pair(&pair[0], &pair[1]),
		"connect two QPs");
}

void bench_bandwidth(void)
{
	struct ibv_pd *pd = need(ibv_alloc_pd(context), "allocate a PD");
	struct conn private_pair[2], shared_pair[2];
	struct ibv_mr *private, *import, *view;
	struct importer importer;
	struct region region;
	char *map;

	region_open(&region, resident_file(2 * HALF), 2 * HALF);
	importer_open(&importer, region.fd);
	map = region.mr->addr;
	mem_fill(map, HALF, 1);
	private = need(ibv_reg_mr(pd, map, region.size, ACCESS_RW), "register the pool");
	import = need(rdma_share_import_mr(importer.pd, region.fd, NULL), "import the MR");
	view = need(rdma_share_view_mr(pd, region.fd, NULL, NULL, NULL), "make a view");
	connect_pair(private_pair, pd);
	connect_pair(shared_pair, importer.pd);

	COMPARE(quick ? 1 : 51,
		{ "write.private", time_writes, &(struct stream){ private_pair, private, map }, 0 },
		{ "write.import", time_writes, &(struct stream){ shared_pair, import, map }, 0 },
		{ "write.view", time_writes, &(struct stream){ private_pair, view, map }, 0 });

	for (int i = 0; i < 2; i++)
		need_ok(conn_close(&private_pair[i]) ?: conn_close(&shared_pair[i]), "disconnect");
	need_ok(-(ibv_dereg_mr(private) ?: ibv_dereg_mr(import) ?: ibv_dereg_mr(view) ?:
		  ibv_dealloc_pd(pd)), "release the keys");
	importer_close(&importer);
	region_close(&region);
}
