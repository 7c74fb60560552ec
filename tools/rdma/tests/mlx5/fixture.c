// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>

#include "../pool/fixture.h"
#include "fixture.h"
#include "lib/dev.h"

struct ibv_context *open_model(void)
{
	struct ibv_context *context;
	struct dev dev;

	CHECK(!dev_find(&dev, DEVICE));
	context = ibv_open_device(dev.ibv);
	CHECK(context);
	return context;
}

char *new_memory(size_t size, unsigned int flags)
{
	char *bytes = mem_map(size, flags, NULL);

	CHECK(bytes);
	mem_fill(bytes, size, random());
	return bytes;
}

uint64_t below(uint64_t limit)
{
	return ((uint64_t)random() << 31 | random()) % limit;
}

char *shuffled(size_t page, unsigned int count, unsigned int file_pages, bool cycle)
{
	char *file, *bytes = mmap(NULL, (count + 1) * page, PROT_NONE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned int index = 0;
	int fd;

	file = mem_map(file_pages * page, page == HUGE_PAGE ? MFD_HUGETLB : 0, &fd);
	CHECK(file && bytes != MAP_FAILED);
	mem_fill(file, file_pages * page, random());
	munmap(file, file_pages * page);
	bytes += -(uintptr_t)bytes % page;
	for (unsigned int i = 0; i < count; i++) {
		/* Pages that were allocated in turn are often neighbours, either way round. */
		if (!cycle)
			index = below(3) ? index + below(2) * (file_pages - 2) : (uint64_t)random();
		CHECK(mmap(bytes + i * page, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			   fd, index++ % file_pages * page) != MAP_FAILED);
	}
	close(fd);
	return bytes;
}

struct shared share(void *bytes, size_t size, unsigned int access)
{
	struct shared s = { .context = open_model(), .bytes = bytes };

	s.pd = rdma_share_alloc_pd(s.context);
	CHECK(s.pd);
	s.other = ibv_alloc_pd(s.context);
	CHECK(s.other);
	s.mr = ibv_reg_mr_iova2(s.pd, bytes, size, 0, access);
	CHECK(s.mr);
	/* As in an import or a view, this is now the IOVA. */
	s.mr->addr = NULL;
	s.fd = rdma_share_export_mr(s.mr);
	CHECK(s.fd >= 0);
	return s;
}

struct ibv_mr *view(const struct shared *s, struct ibv_pd *pd, uint64_t offset, uint64_t length,
		    unsigned int access, uint64_t iova)
{
	struct rdma_share_range range = { offset, length, access };
	struct rdma_share_mr_info info;
	struct ibv_mr *mr = rdma_share_view_mr(pd, s->fd, &range, &iova, &info);

	CHECK(mr);
	CHECK(info.access == access);
	return mr;
}

void link_open(struct link *link, struct ibv_pd *pd, size_t size)
{
	struct ibv_pd *far = ibv_alloc_pd(pd->context);
	void *buffer = mem_map(size, 0, NULL);

	CHECK(far && buffer);
	link->buffer = ibv_reg_mr(far, buffer, size, ACCESS_RW);
	CHECK(link->buffer);
	CHECK(!conn_open(&link->near, pd));
	CHECK(!conn_open(&link->far, far));
	CHECK(!conn_pair(&link->near, &link->far));
}

void link_close(struct link *link)
{
	struct ibv_mr buffer = *link->buffer;

	CHECK(!conn_close(&link->near));
	CHECK(!conn_close(&link->far));
	CHECK(!ibv_dereg_mr(link->buffer));
	CHECK(!ibv_dealloc_pd(buffer.pd));
	munmap(buffer.addr, buffer.length);
}

int link_do(struct link *link, enum ibv_wr_opcode opcode, const struct ibv_mr *mr, uint64_t at,
	    uint32_t length)
{
	struct op op = {
		.opcode = opcode,
		.local = { (uintptr_t)link->buffer->addr, length, link->buffer->lkey },
		.remote_addr = (uintptr_t)mr->addr + at,
		.rkey = mr->rkey,
		.compare_add = 1,
	};

	return conn_do(&link->far, &op);
}

bool link_reads(struct link *link, const struct ibv_mr *mr, uint64_t at, const void *expected,
		uint32_t length)
{
	return link_do(link, IBV_WR_RDMA_READ, mr, at, length) == IBV_WC_SUCCESS &&
	       !memcmp(link->buffer->addr, expected, length);
}

int try_once(enum ibv_wr_opcode opcode, const struct ibv_mr *mr, uint64_t at)
{
	struct link link;
	int status;

	link_open(&link, mr->pd, PAGE);
	status = link_do(&link, opcode, mr, at, sizeof(uint64_t));
	link_close(&link);
	return status;
}

bool is_relaxed(const struct ibv_mr *mr)
{
	uint64_t read, written;
	struct link link;

	link_open(&link, mr->pd, PAGE);
	read = GROWTH(relaxed_bytes, CHECK(!link_do(&link, IBV_WR_RDMA_READ, mr, 0, PAGE)));
	written = GROWTH(relaxed_bytes, link_do(&link, IBV_WR_RDMA_WRITE, mr, 0, PAGE));
	link_close(&link);
	CHECK(read == PAGE || (!read && !written));
	return read;
}

int invalidate(const struct ibv_mr *mr)
{
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_LOCAL_INV,
		.send_flags = IBV_SEND_SIGNALED,
		.invalidate_rkey = mr->rkey,
	};
	struct link link;

	link_open(&link, mr->pd, PAGE);
	CHECK(!ibv_post_send(link.near.qp, &wr, &bad));
	return conn_wait(&link.near, NULL);
}

void reload_driver(void)
{
	CHECK(!RUN("modprobe", "-r", "mlx5_ib"));
	CHECK(!RUN("modprobe", "mlx5_ib"));
}

#define CLEAR(name, what) model_write(offsetof(struct control, name), 0);

static void clear_settings(void)
{
	CONTROL_SETTINGS(CLEAR)
	CONTROL_QUIRKS(CLEAR)
}

int run_model_cases(const struct tap_case *cases)
{
	int status;

	CHECK(model_open(DEVICE));
	CHECK(!mem_add_huge_pages(HUGE_PAGES));
	status = run_pool_cases(cases);
	clear_settings();
	mem_add_huge_pages(-HUGE_PAGES);
	return status;
}
