// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Join time and page pins against the number of workers and the pool's size. */
#include <stdlib.h>
#include <unistd.h>

#include "bench.h"
#include "worker.h"

#define WORKERS (quick ? 10 : 1000)

static void report_point(enum join_method method, size_t size, unsigned int workers,
			 const char *what, double value)
{
	reportf(&value, 1, "join/%s/%zu/%u/%s", method == JOIN_IMPORT ? "import" : "register",
		size, workers, what);
}

/* Reports at 1, 10, 100... workers, and returns the pins that all of them need. */
static long crowd(const struct region *region, enum join_method method, unsigned int count)
{
	struct worker *workers = need(calloc(count, sizeof(*workers)), "allocate memory");
	long before = pins(), total_pins = 0;
	double total_ns = 0;

	for (unsigned int i = 0, next = 1; i < count; i++) {
		worker_start(&workers[i], region->file);
		worker_join(&workers[i], &dev, method, region->size, region->fd);
		total_ns += workers[i].join_ns;
		if (i + 1 < next)
			continue;
		total_pins = region->pins + pins() - before;
		report_point(method, region->size, next, "time", total_ns);
		report_point(method, region->size, next, "pins", total_pins);
		next *= 10;
	}
	for (unsigned int i = 0; i < count; i++)
		need_ok(proc_wait(&workers[i].proc), "stop a worker");
	wait_for_pins(before);
	free(workers);
	return total_pins;
}

void bench_workers(void)
{
	const struct region *large;
	double per_page;

	allow_many_files();
	for (size_t size = MEDIUM_POOL; size >= (quick ? 32 * KB : 2 * MB); size /= 8) {
		unsigned int count = size <= (quick ? 32 * KB : 2 * MB) ? WORKERS : 1;
		struct region region;

		region_open(&region, resident_file(size), size);
		set_shared_pin_min(0);
		crowd(&region, JOIN_REGISTER, count);
		restore_shared_pin_min();
		crowd(&region, JOIN_IMPORT, count);
		region_close(&region);
	}

	large = large_region();
	per_page = (double)crowd(large, JOIN_IMPORT, WORKERS) * getpagesize() / large->size;
	report("pins_per_page", &per_page, 1);
}
