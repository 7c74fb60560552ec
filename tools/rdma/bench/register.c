// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Importing a resident pool, beside the other ways for a worker to get at it. */
#include <err.h>
#include <liburing.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench.h"
#include "lib/mem.h"

#define ROUNDS (quick ? 1 : 3)

/* Since Linux 6.12, and so not in every liburing. */
#define URING_CLONE_BUFFERS 30
struct uring_clone {
	uint32_t src_fd;
	uint32_t unused[7];
};

/* A NULL @map is a fresh mapping for each sample. */
struct registration {
	struct ibv_pd *pd;
	int file;
	void *map;
	unsigned int access;
};

static double time_register(void *arg)
{
	struct registration *r = arg;
	void *map = r->map ?: map_file(r->file, MEDIUM_POOL);
	uint64_t start = now();
	struct ibv_mr *mr = ibv_reg_mr(r->pd, map, MEDIUM_POOL, r->access);
	double time = since(start);

	need_ok(-ibv_dereg_mr(need(mr, "register the pool")), "deregister the pool");
	if (!r->map)
		munmap(map, MEDIUM_POOL);
	return time;
}

static double time_library_import(void *arg)
{
	struct importer *importer = arg;
	uint64_t start = now();
	struct ibv_mr *mr = rdma_share_import_mr(importer->pd, importer->fd, NULL);
	double time = since(start);

	need_ok(-ibv_dereg_mr(need(mr, "import the MR")), "release the MR");
	return time;
}

/* A mapped view of @file, which the export fd @fd holds, in place of a registration */
struct mapped {
	struct ibv_pd *pd;
	int file;
	int fd;
};

static double time_mapped_view(void *arg)
{
	struct mapped *m = arg;
	void *map = map_file(m->file, MEDIUM_POOL);
	uint64_t start = now();
	struct ibv_mr *mr = rdma_share_view_mapping(m->pd, m->fd, NULL, map);
	double time = since(start);

	need_ok(-ibv_dereg_mr(need(mr, "make a mapped view")), "destroy a view");
	munmap(map, MEDIUM_POOL);
	return time;
}

struct one_page {
	struct ibv_pd *pd;
	const struct region *region;
	uint64_t offset;
};

static double time_page_view(void *arg)
{
	struct one_page *p = arg;
	struct rdma_share_range range = { p->offset, getpagesize(), 0 };
	uint64_t start = now();
	struct ibv_mr *mr = rdma_share_view_mapping(p->pd, p->region->fd, &range,
						    p->region->mr->addr + p->offset);
	double time = since(start);

	need_ok(-ibv_dereg_mr(need(mr, "make a mapped view")), "destroy a view");
	return time;
}

/* Allocating the even pages first leaves no two neighbours together. */
static void compare_ends(struct ibv_pd *pd)
{
	size_t page = getpagesize(), size = MEDIUM_POOL / 8;
	struct region region;
	struct one_page first = { pd, &region, 0 }, last = { pd, &region, size - page };
	int file;
	char *map = need(mem_map(size, 0, &file), "map a pool");

	for (size_t at = 0; at < 2 * size; at += 2 * page)
		map[at % size + at / size * page] = 1;
	munmap(map, size);
	region_open(&region, file, size);
	COMPARE(MANY,
		{ "mapped.first", time_page_view, &first, 0 },
		{ "mapped.last", time_page_view, &last, 0 });
	region_close(&region);
	close(file);
}

/* An importer that reads the pool with the CPU still pays this. */
static double time_touch(void *file)
{
	char *map = map_file(*(int *)file, MEDIUM_POOL);
	size_t page = getpagesize();
	uint64_t start = now();
	double time;

	for (size_t offset = 0; offset < MEDIUM_POOL; offset += page)
		asm volatile("" : : "r" (map[offset]));
	time = since(start);
	munmap(map, MEDIUM_POOL);
	return time;
}

/* The kernel's pool shrinks again when the file is closed. */
static int huge_file(void)
{
	static int file = -1;
	size_t page = mem_huge_page_size();

	if (file >= 0)
		return file;
	if (!page || MEDIUM_POOL % page)
		errx(1, "this kernel has no suitable huge pages");
	need_ok(mem_add_huge_pages(MEDIUM_POOL / page), "reserve huge pages");
	munmap(need(mem_map(MEDIUM_POOL, MFD_HUGETLB, &file), "map huge pages"), MEDIUM_POOL);
	need_ok(mem_add_huge_pages(-(long)(MEDIUM_POOL / page)), "give back huge pages");
	make_resident(file, MEDIUM_POOL);
	return file;
}

static double time_uring_clone(void *arg)
{
	struct uring_clone clone = { .src_fd = ((struct io_uring *)arg)[0].ring_fd };
	struct io_uring *target = (struct io_uring *)arg + 1;
	uint64_t start = now();
	int ret = io_uring_register(target->ring_fd, URING_CLONE_BUFFERS, &clone, 1);
	double time = since(start);

	need_ok(ret, "clone an io_uring buffer");
	need_ok(io_uring_unregister_buffers(target), "unregister an io_uring buffer");
	return time;
}

/* This has a thread of its own, as closing a ring later interrupts its user. */
static void *compare_uring(void *map)
{
	struct iovec buffer = { map, MEDIUM_POOL };
	struct io_uring rings[2];
	uint64_t start;

	need_ok(io_uring_queue_init(1, &rings[0], 0) ?: io_uring_queue_init(1, &rings[1], 0),
		"create an io_uring");
	start = now();
	need_ok(io_uring_register_buffers(&rings[0], &buffer, 1), "register an io_uring buffer");
	report("uring.register", &(double){ since(start) }, 1);
	COMPARE(MANY, { "uring.clone", time_uring_clone, rings, 0 });

	/* Closing a ring would unpin later, during another benchmark. */
	need_ok(io_uring_unregister_buffers(&rings[0]), "unregister an io_uring buffer");
	io_uring_queue_exit(&rings[0]);
	io_uring_queue_exit(&rings[1]);
	return NULL;
}

struct toucher {
	struct conn *conn;
	struct op op;
	size_t stride;
};

static double time_write(void *arg)
{
	struct toucher *t = arg;
	uint64_t start;

	t->op.remote_addr += t->stride;
	start = now();
	need_success(conn_do(t->conn, &t->op), "write to on-demand memory");
	return since(start);
}

static void compare_odp(struct ibv_pd *pd, int file)
{
	struct registration odp = { pd, file, NULL, ACCESS_RW | IBV_ACCESS_ON_DEMAND };
	struct ibv_device_attr_ex attr;
	struct toucher first, again;
	struct ibv_mr *mr;
	struct conn a, b;

	need_ok(-ibv_query_device_ex(context, NULL, &attr), "query the device");
	if (!(attr.odp_caps.per_transport_caps.rc_odp_caps & IBV_ODP_SUPPORT_WRITE))
		return;
	COMPARE(quick ? 1 : 11, { "reg.odp", time_register, &odp, 0 });

	mr = need(ibv_reg_mr(pd, map_file(file, MEDIUM_POOL), MEDIUM_POOL, odp.access),
		  "register on-demand memory");
	need_ok(conn_open(&a, pd) ?: conn_open(&b, pd) ?: conn_pair(&a, &b), "connect two QPs");
	again = (struct toucher){
		.conn = &a,
		.op.opcode = IBV_WR_RDMA_WRITE,
		.op.local = { (uintptr_t)mr->addr, 8, mr->lkey },
		.op.remote_addr = (uintptr_t)mr->addr + 8,
		.op.rkey = mr->rkey,
	};
	time_write(&again);
	first = again;
	first.stride = getpagesize();
	COMPARE(MANY,
		{ "odp.first", time_write, &first, 0 },
		{ "odp.again", time_write, &again, 0 });
	munmap(mr->addr, MEDIUM_POOL);
	need_ok(conn_close(&a) ?: conn_close(&b) ?: -ibv_dereg_mr(mr), "release on-demand memory");
}

void bench_register(void)
{
	struct ibv_pd *pd = need(ibv_alloc_pd(context), "allocate a PD");
	struct importer importer, huge_importer;
	struct registration fresh, warm, huge;
	struct region region, huge_region;
	struct mapped mapped, mapped_huge;
	pthread_t thread;

	region_open(&huge_region, huge_file(), MEDIUM_POOL);
	region_open(&region, resident_file(MEDIUM_POOL), MEDIUM_POOL);
	importer_open(&importer, region.fd);
	importer_open(&huge_importer, huge_region.fd);
	fresh = (struct registration){ pd, region.file, NULL, ACCESS_RW };
	warm = (struct registration){ pd, region.file, region.mr->addr, ACCESS_RW };
	huge = (struct registration){ pd, huge_region.file, NULL, ACCESS_RW };
	mapped = (struct mapped){ pd, region.file, region.fd };
	mapped_huge = (struct mapped){ pd, huge_region.file, huge_region.fd };

	/* Or these would reuse the region's pins, which "second" measures. */
	set_shared_pin_min(0);
	COMPARE(ROUNDS,
		{ "reg.fresh", time_register, &fresh, 0 },
		{ "lib.import", time_library_import, &importer, MANY / 3 },
		{ "mapped", time_mapped_view, &mapped, 6 },
		{ "reg.warm", time_register, &warm, 0 },
		{ "reg.huge", time_register, &huge, 0 },
		{ "lib.import_huge", time_library_import, &huge_importer, MANY / 3 },
		{ "mapped.huge", time_mapped_view, &mapped_huge, 6 },
		{ "touch", time_touch, &region.file, 0 });
	restore_shared_pin_min();
	need_ok(-(pthread_create(&thread, NULL, compare_uring, warm.map) ?:
		  pthread_join(thread, NULL)), "run a thread");
	compare_odp(pd, region.file);
	compare_ends(pd);

	importer_close(&importer);
	importer_close(&huge_importer);
	region_close(&region);
	region_close(&huge_region);
	need_ok(-ibv_dealloc_pd(pd), "free a PD");
}
