// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The mkeys of shared MRs and of views: what they reach, and what they cost. */
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "mlx5/fixture.h"
#include "pool/fixture.h"

#define LAYOUTS 12
#define VIEWS_EACH 8
#define MAX_PAGE_SHIFT 31

/* The edge cases are at 0 and at whole pages. */
static uint64_t random_cut(uint64_t limit)
{
	uint64_t choices[] = { 0, below(limit) & -PAGE, below(limit), below(limit) };

	return choices[below(4)];
}

/* With no IOMMU, these are what the adapter is given. */
static uint64_t *physical_pages(const char *bytes, size_t size)
{
	uint64_t *pages = calloc(size / PAGE, sizeof(*pages));
	ssize_t length = size / PAGE * sizeof(*pages);
	int fd = open("/proc/self/pagemap", O_RDONLY);

	CHECK(pread(fd, pages, length, (uintptr_t)bytes / PAGE * sizeof(*pages)) == length);
	close(fd);
	for (size_t i = 0; i < size / PAGE; i++)
		pages[i] *= PAGE;
	return pages;
}

/* Page by page: could pages of @size bytes describe the view? */
static bool page_size_fits(const uint64_t *pages, uint64_t offset, uint64_t length, uint64_t iova,
			   uint64_t size)
{
	uint64_t previous = 0;

	for (uint64_t at = 0; at < length; at += PAGE - (iova + at) % PAGE) {
		uint64_t inside = (iova + at) % size;
		uint64_t start = pages[(offset + at) / PAGE] + (offset + at) % PAGE - inside;

		if (start % size || (at && inside && start != previous))
			return false;
		previous = start;
	}
	return true;
}

static uint64_t blocks_spanned(uint64_t iova, uint64_t length, uint64_t size)
{
	return (iova + length - 1) / size - iova / size + 1;
}

/* Any IOVA that the kernel accepts for bytes that start at @dma */
static uint64_t random_iova(uint64_t dma, uint64_t length)
{
	uint64_t size = PAGE << below(16), offset = dma % PAGE;

	switch (below(8)) {
	case 0:
		return offset;
	case 1:
		return offset - roundup(offset + length, PAGE);
	case 2:
		return GB - (length / 2 & -PAGE) + offset;
	default:
		return (below(1ULL << 62) & -size) | dma % size;
	}
}

/* Returns the page size that the view ought to have, if it is in another PD. */
static uint64_t check_random_view(const struct shared *s, struct link *link, const uint64_t *pages,
				  bool check_bounds)
{
	uint64_t offset = random_cut(s->mr->length), left = s->mr->length - offset;
	uint64_t length = below(8) ? left - random_cut(left) : 1;
	uint64_t iova = random_iova(pages[offset / PAGE] + offset % PAGE, length);
	uint64_t entries, size = 1ULL << MAX_PAGE_SHIFT;
	struct ibv_pd *pd = link->near.qp->pd;
	struct ibv_mr *mr;

	entries = GROWTH(entries, mr = view(s, pd, offset, length, ACCESS_READ, iova));
	CHECK(link_reads(link, mr, 0, s->bytes + offset, length));
	if (check_bounds) {
		CHECK(try_once(IBV_WR_RDMA_READ, mr, -1) == IBV_WC_REM_ACCESS_ERR);
		CHECK(try_once(IBV_WR_RDMA_READ, mr, length - 7) == IBV_WC_REM_ACCESS_ERR);
	}
	CHECK(!ibv_dereg_mr(mr));

	if (pd == s->pd) {
		CHECK(entries == roundup(blocks_spanned(iova, length, GB), KLM_ALIGNMENT));
		return 0;
	}
	while (!page_size_fits(pages, offset, length, iova, size))
		size /= 2;
	CHECK(entries == roundup(blocks_spanned(iova, length, size), 2));
	return size;
}

static void random_layouts_translate_with_the_fewest_entries(void)
{
	unsigned int seed = atoi(getenv("RDMA_SHARE_SEED") ?: "1");
	uint64_t sizes = 0;

	dprintf(STDOUT_FILENO, "# seed %u\n", seed);
	srandom(seed);
	for (int layout = 0; layout < LAYOUTS; layout++) {
		size_t page = layout % 3 ? HUGE_PAGE : PAGE;
		size_t count = 1 + below(page == PAGE ? 64 : 3), size = count * page;
		char *bytes = shuffled(page, count, count, false);
		struct shared s = share(bytes, size, ACCESS_RW);
		uint64_t *pages = physical_pages(bytes, size);
		struct link own, other;

		link_open(&own, s.pd, size);
		link_open(&other, s.other, size);
		for (int i = 0; i < VIEWS_EACH; i++)
			sizes |= check_random_view(&s, i % 4 ? &other : &own, pages,
						   i == layout % 2);
		CHECK(link_reads(&own, s.mr, 0, bytes, size));
		link_close(&own);
		link_close(&other);
		close(s.fd);
		ibv_close_device(s.context);
		munmap(bytes, size);
	}
	/* Layouts that all ended up with small pages would prove little. */
	CHECK(__builtin_popcountll(sizes) >= 8);
}

/* Three huge pages, over and over. The view's last byte is at 2^64 - 1. */
static void views_span_gigabytes(void)
{
	const uint64_t size = 2 * GB + 8 * MB, offset = HUGE_PAGE + 64;
	const uint64_t length = size - offset - HUGE_PAGE;
	struct shared s = share(shuffled(HUGE_PAGE, size / HUGE_PAGE, 3, true), size, ACCESS_ALL);
	struct ibv_pd *pds[] = { s.pd, s.other };

	for (int i = 0; i < 2; i++) {
		uint64_t entries = MODEL_GET(entries);
		struct ibv_mr *mr = view(&s, pds[i], offset, length, ACCESS_ALL, -length);
		struct link link;

		CHECK((MODEL_GET(entries) - entries == KLM_ALIGNMENT) == (pds[i] == s.pd));
		link_open(&link, pds[i], PAGE);
		CHECK(link_reads(&link, mr, 0, s.bytes + offset, 64));
		CHECK(link_reads(&link, mr, length - 64, s.bytes + offset + length - 64, 64));
		for (uint64_t edge = length % GB; edge < length; edge += GB) {
			uint64_t *word = (uint64_t *)(s.bytes + offset + edge), old = *word;

			CHECK(link_reads(&link, mr, edge - 64, s.bytes + offset + edge - 64, 128));
			CHECK(!link_do(&link, IBV_WR_ATOMIC_FETCH_AND_ADD, mr, edge, 8));
			CHECK(*word == old + 1);
		}
	}
}

static void import_takes_no_command_and_no_entry(void)
{
	struct shared s = share(new_memory(MB, 0), MB, ACCESS_RW);
	struct ibv_context *context = open_model();
	uint64_t entries = MODEL_GET(entries), umrs = MODEL_GET(umrs);
	struct ibv_mr *mr;
	struct ibv_pd *pd;

	CHECK(!GROWTH(commands, pd = rdma_share_import_pd(context, s.fd)) && pd);
	CHECK(!GROWTH(commands, mr = rdma_share_import_mr(pd, s.fd, NULL)) && mr);
	CHECK(MODEL_GET(entries) == entries && MODEL_GET(umrs) == umrs);
	CHECK(try_once(IBV_WR_RDMA_READ, mr, 0) == IBV_WC_SUCCESS);
	CHECK(!GROWTH(commands, CHECK(!ibv_dereg_mr(mr))));
}

static void large_mr_takes_no_long_command(void)
{
	struct shared s = share(new_memory(PAGE, 0), PAGE, ACCESS_RW);
	char *bytes = shuffled(PAGE, 1024, 3, true);
	struct ibv_mr *mr;
	struct link link;

	MODEL_SET(longest_command, 0);
	CHECK(GROWTH(entries_in_use, mr = ibv_reg_mr(s.pd, bytes, 4 * MB, ACCESS_RW)) >= 1024);
	CHECK(MODEL_GET(longest_command) < SHORT_COMMAND);
	link_open(&link, s.pd, 4 * MB);
	CHECK(link_reads(&link, mr, 0, bytes, 4 * MB));
}

static void view_has_the_ordering_that_it_asks_for(void)
{
	for (int i = 0; i < 2; i++) {
		struct shared s = share(new_memory(PAGE, 0), PAGE, ACCESS_RW | (i ? RELAXED : 0));

		CHECK(is_relaxed(s.mr) == i);
		CHECK(is_relaxed(view(&s, s.pd, 0, PAGE, ACCESS_RW | RELAXED, 0)));
		CHECK(is_relaxed(view(&s, s.other, 0, PAGE, ACCESS_RW | RELAXED, 0)));
		CHECK(!is_relaxed(view(&s, s.pd, 0, PAGE, ACCESS_RW, 0)));
		CHECK(!is_relaxed(view(&s, s.other, 0, PAGE, ACCESS_RW, 0)));
		CHECK(!is_relaxed(rdma_share_view_mr(s.pd, s.fd, NULL, NULL, NULL)));
	}
}

static void pool_gives_its_ordering_to_all_who_join(void)
{
	struct rdma_share_serve_attr attr = { .size = POOL_SIZE, .device = DEVICE };
	struct rdma_share_join_attr own = { .pd = ibv_alloc_pd(open_model()) };
	struct rdma_share_pool *pool;

	start_server("ordered", attr, 0);
	CHECK(!is_relaxed(join("ordered")->mr));
	attr.flags = RDMA_SHARE_SERVE_RELAXED_ORDERING;
	start_server("relaxed", attr, 0);
	pool = join("relaxed");
	CHECK((pool->access & RELAXED) && is_relaxed(pool->mr));
	pool = rdma_share_join("relaxed", &own);
	CHECK(pool && is_relaxed(pool->mr));
	attr.flags |= RDMA_SHARE_SERVE_READ_ONLY;
	start_server("read-only", attr, 0);
	CHECK(is_relaxed(join("read-only")->mr));
}

static void slice_keeps_huge_pages(void)
{
	struct rdma_share_serve_attr attr = {
		.comp_mask = RDMA_SHARE_SERVE_ATTR_SLICE,
		.flags = RDMA_SHARE_SERVE_HUGEPAGES,
		.size = 4 * HUGE_PAGE,
		.device = DEVICE,
		.slice_offset = HUGE_PAGE + PAGE,
		.slice_length = 2 * HUGE_PAGE,
	};
	struct rdma_share_pool *pool;
	struct link link;

	start_server("slice", attr, 0);
	CHECK(GROWTH(entries, pool = join("slice")) <= 4);
	link_open(&link, pool->pd, PAGE);
	CHECK(link_reads(&link, pool->mr, 0, GREETING, sizeof(GREETING)));
}

static void atomic_view_falls_back_to_mtts(void)
{
	struct shared s = share(shuffled(PAGE, 64, 3, true), 64 * PAGE, ACCESS_ALL);
	uint64_t *word = (uint64_t *)s.bytes, old = *word;
	struct ibv_mr *mr;

	MODEL_SET(no_indirect_atomics, 1);
	CHECK(GROWTH(entries, view(&s, s.pd, 0, 64 * PAGE, ACCESS_RW, 0)) == KLM_ALIGNMENT);
	CHECK(GROWTH(entries, mr = rdma_share_view_mr(s.pd, s.fd, NULL, NULL, NULL)) == 64 && mr);
	MODEL_SET(no_indirect_atomics, 0);
	CHECK(try_once(IBV_WR_ATOMIC_FETCH_AND_ADD, mr, 0) == IBV_WC_SUCCESS && *word == old + 1);
}

static uint64_t entries_of_view(const struct shared *s, uint64_t offset, uint64_t length,
				unsigned int access)
{
	struct ibv_mr *mr;
	uint64_t entries = GROWTH(entries, mr = view(s, s->pd, offset, length, access, offset));

	CHECK(!(access & IBV_ACCESS_REMOTE_ATOMIC) ||
	      try_once(IBV_WR_ATOMIC_FETCH_AND_ADD, mr, 0) == IBV_WC_SUCCESS);
	return entries;
}

/* The firmware is asked all the same, so a device that allows more takes fewer entries. */
static void relaxed_or_unaligned_atomic_view_falls_back_to_mtts(void)
{
	const uint64_t size = 64 * PAGE;
	char *bytes = shuffled(PAGE, 64, 3, true);
	struct shared strict = share(bytes, size, ACCESS_ALL);
	struct shared relaxed = share(bytes, size, ACCESS_ALL | RELAXED);

	for (int allowed = 1; allowed >= 0; allowed--) {
		uint64_t expected = allowed ? KLM_ALIGNMENT : 64;

		MODEL_SET(relaxed_atomics, allowed);
		MODEL_SET(unaligned_atomics, allowed);
		CHECK(entries_of_view(&relaxed, 0, size, ACCESS_ALL | RELAXED) == expected);
		CHECK(entries_of_view(&strict, 8, size - 32, ACCESS_ALL) == expected);
		CHECK(entries_of_view(&strict, 0, size - 8, ACCESS_ALL) == expected);
	}
	CHECK(entries_of_view(&relaxed, 8, size - 9, ACCESS_RW | RELAXED) == KLM_ALIGNMENT);
	CHECK(entries_of_view(&strict, 32, size - 64, ACCESS_ALL) == KLM_ALIGNMENT);
}

/* This is why a PD is one trust domain, and why a tenant gets a view. */
static void holder_can_invalidate_the_mr_but_nobody_a_short_view(void)
{
	struct shared s = share(new_memory(PAGE, 0), PAGE, ACCESS_RW);
	struct ibv_mr *indirect = view(&s, s.pd, 0, PAGE, ACCESS_RW, 0);
	struct ibv_mr *direct = view(&s, s.other, 0, PAGE, ACCESS_RW, 0);

	CHECK(invalidate(indirect) == IBV_WC_MW_BIND_ERR);
	CHECK(invalidate(direct) == IBV_WC_MW_BIND_ERR);
	CHECK(try_once(IBV_WR_RDMA_READ, indirect, 0) == IBV_WC_SUCCESS);
	CHECK(invalidate(s.mr) == IBV_WC_SUCCESS);
	CHECK(try_once(IBV_WR_RDMA_READ, s.mr, 0) == IBV_WC_REM_ACCESS_ERR);
	CHECK(try_once(IBV_WR_RDMA_READ, direct, 0) == IBV_WC_SUCCESS);
}

static void stale_key_does_not_reach_the_next_view_at_its_index(void)
{
	struct shared s = share(new_memory(PAGE, 0), PAGE, ACCESS_RW);
	struct ibv_mr *mr = view(&s, s.other, 0, PAGE, ACCESS_RW, 0), stale = *mr;

	CHECK(!ibv_dereg_mr(mr));
	mr = view(&s, s.other, 0, PAGE, ACCESS_RW, 0);
	CHECK(mr->rkey >> 8 == stale.rkey >> 8);
	CHECK(try_once(IBV_WR_RDMA_READ, &stale, 0) == IBV_WC_REM_ACCESS_ERR);
}

static void old_adapter_needs_neither_klms_nor_umr(void)
{
	uint64_t refused, umrs;
	struct ibv_mr *mr;
	struct shared s;

	MODEL_SET(no_indirect_mkeys, 1);
	MODEL_SET(no_umr_pages, 1);
	reload_driver();
	s = share(shuffled(HUGE_PAGE, 2, 2, true), 4 * MB, ACCESS_RW);
	refused = MODEL_GET(refused_commands);
	umrs = MODEL_GET(umrs);
	MODEL_SET(slow_mailbox, 1);
	CHECK(GROWTH(entries, mr = view(&s, s.pd, 0, 4 * MB, ACCESS_RW, PAGE)) == 1024);
	MODEL_SET(slow_mailbox, 0);
	CHECK(MODEL_GET(refused_commands) == refused && MODEL_GET(umrs) == umrs);
	CHECK(try_once(IBV_WR_RDMA_WRITE, mr, 4 * MB - 8) == IBV_WC_SUCCESS);
	CHECK(try_once(IBV_WR_RDMA_WRITE, s.mr, 0) == IBV_WC_SUCCESS);
	MODEL_SET(no_indirect_mkeys, 0);
	MODEL_SET(no_umr_pages, 0);
	reload_driver();
}

/* Each kind of key is made with relaxed ordering from the start, and none is given it unasked. */
static void adapter_may_refuse_strict_ordering(void)
{
	struct rdma_share_serve_attr attr = {
		.size = POOL_SIZE,
		.device = DEVICE,
		.flags = RDMA_SHARE_SERVE_RELAXED_ORDERING,
	};
	struct rdma_share_join_attr own = {};
	struct rdma_share_pool *pool;
	struct shared s;

	MODEL_SET(relaxed_only, 1);
	reload_driver();
	s = share(shuffled(HUGE_PAGE, 2, 2, true), 4 * MB, ACCESS_RW | RELAXED);
	CHECK(GROWTH(entries, view(&s, s.pd, 0, MB, ACCESS_RW | RELAXED, 0)) == KLM_ALIGNMENT);
	CHECK(!GROWTH(umrs, view(&s, s.other, 0, MB, ACCESS_RW | RELAXED, 0)));
	CHECK(GROWTH(umrs, view(&s, s.other, 0, 4 * MB, ACCESS_RW | RELAXED, PAGE)));
	CHECK_ERRNO(rdma_share_view_mr(s.pd, s.fd, NULL, NULL, NULL), EINVAL);

	start_server("only", attr, 0);
	CHECK(join("only")->access & RELAXED);
	own.pd = s.other;
	pool = rdma_share_join("only", &own);
	CHECK(pool && (pool->flags & RDMA_SHARE_POOL_VIEW));
	MODEL_SET(relaxed_only, 0);
	reload_driver();
}

int main(void)
{
	static const struct tap_case cases[] = {
		TAP_CASE(random_layouts_translate_with_the_fewest_entries),
		TAP_CASE(views_span_gigabytes),
		TAP_CASE(import_takes_no_command_and_no_entry),
		TAP_CASE(large_mr_takes_no_long_command),
		TAP_CASE(view_has_the_ordering_that_it_asks_for),
		TAP_CASE(pool_gives_its_ordering_to_all_who_join),
		TAP_CASE(slice_keeps_huge_pages),
		TAP_CASE(atomic_view_falls_back_to_mtts),
		TAP_CASE(relaxed_or_unaligned_atomic_view_falls_back_to_mtts),
		TAP_CASE(holder_can_invalidate_the_mr_but_nobody_a_short_view),
		TAP_CASE(stale_key_does_not_reach_the_next_view_at_its_index),
		TAP_CASE(old_adapter_needs_neither_klms_nor_umr),
		TAP_CASE(adapter_may_refuse_strict_ordering),
		{}
	};

	return run_model_cases(cases);
}
