// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What must not grow with the size of a region or the number of its holders. */
#include <err.h>
#include <unistd.h>
#include <rdma-share/pool.h>

#include "bench.h"

#define HOLDERS (quick ? 100 : 10000)
#define HOLDER_CONTEXTS 100

static void page_region_open(struct region *region)
{
	region_open(region, resident_file(getpagesize()), getpagesize());
}

void bench_size(void)
{
	struct importer small, large;
	struct region region;

	page_region_open(&region);
	importer_open(&small, region.fd);
	importer_open(&large, large_region()->fd);
	COMPARE(MANY,
		{ "import.small", time_import, &small, 0 },
		{ "import.large", time_import, &large, 0 },
		{ "view.small", time_view, &small, 0 },
		{ "view.large", time_view, &large, 0 });
	importer_close(&small);
	importer_close(&large);
	region_close(&region);
}

static double time_join(void *name)
{
	/* This program makes queue pairs with librdmacm, but not here. */
	uint64_t start = now();
	struct rdma_share_pool *pool = rdma_share_join(name, &own_context);
	double time = since(start);

	if (!pool || rdma_share_leave(pool))
		errx(1, "%s", rdma_share_last_error());
	return time;
}

void bench_named(void)
{
	large_region();
	COMPARE(MANY / 5,
		{ "named.small", time_join, SMALL_NAME, 0 },
		{ "named.large", time_join, LARGE_NAME, 0 });
}

/* A context's handles are in a tree, so where the other holders are matters. */
void bench_holders(void)
{
	struct importer one, many, own, others[HOLDER_CONTEXTS];
	struct region regions[3];

	for (size_t i = 0; i < ARRAY_SIZE(regions); i++)
		page_region_open(&regions[i]);
	importer_open(&one, regions[0].fd);
	importer_open(&many, regions[1].fd);
	for (int i = 0; i < HOLDER_CONTEXTS; i++) {
		importer_open(&others[i], regions[1].fd);
		hold_imports(&others[i], HOLDERS / HOLDER_CONTEXTS);
	}
	importer_open(&own, regions[2].fd);
	hold_imports(&own, HOLDERS);

	COMPARE(MANY,
		{ "holders.one", time_import_and_release, &one, 0 },
		{ "holders.many", time_import_and_release, &many, 0 },
		{ "holders.own", time_import_and_release, &own, 0 });

	importer_close(&one);
	importer_close(&many);
	importer_close(&own);
	for (int i = 0; i < HOLDER_CONTEXTS; i++)
		importer_close(&others[i]);
	for (size_t i = 0; i < ARRAY_SIZE(regions); i++)
		region_close(&regions[i]);
}

struct teardown {
	int fd;
	unsigned int handles;
};

static double time_close(int fd, unsigned int handles)
{
	struct importer importer;
	uint64_t start;

	importer_open(&importer, fd);
	hold_imports(&importer, handles);
	start = now();
	importer_close(&importer);
	return since(start);
}

/* The fixed cost of closing would flatter the larger context, so take it off. */
static double time_teardown(void *arg)
{
	struct teardown *t = arg;

	return (time_close(t->fd, 1 + t->handles) - time_close(t->fd, 1)) / t->handles;
}

void bench_teardown(void)
{
	struct region region;

	page_region_open(&region);
	COMPARE(quick ? 1 : 9,
		{ "teardown.few", time_teardown, &(struct teardown){ region.fd, HOLDERS / 10 }, 2 },
		{ "teardown.many", time_teardown, &(struct teardown){ region.fd, HOLDERS }, 0 });
	region_close(&region);
}

/* The first batches are left out: they fill slabs that are there already. */
static void measure_memory(const char *series, int fd,
			   void (*hold)(const struct importer *, unsigned int))
{
	const unsigned int batch = quick ? 64 : 8192;
	struct importer importer;
	double samples[5];

	importer_open(&importer, fd);
	hold(&importer, 4 * batch);
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		long before = kernel_bytes();

		hold(&importer, batch);
		samples[i] = (double)(kernel_bytes() - before) / batch;
	}
	report(series, samples, ARRAY_SIZE(samples));
	importer_close(&importer);
}

void bench_memory(void)
{
	struct region region;

	region_open(&region, resident_file(SMALL_POOL), SMALL_POOL);
	measure_memory("memory.import", region.fd, hold_imports);
	measure_memory("memory.view", region.fd, hold_views);
	region_close(&region);
}
