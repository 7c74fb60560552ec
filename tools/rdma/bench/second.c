// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A new, unmodified process registers shared memory that another has registered. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "bench.h"
#include "job.h"
#include "kinds.h"

#define MAX_ROUNDS 3

static void measure_size(const struct memory *m, size_t size, bool domain)
{
	const char *prefix = domain ? "domain:" : "";
	int rounds = quick ? 1 : MAX_ROUNDS;
	struct engine first, second;
	double samples[MAX_ROUNDS];
	char path[PATH_MAX];
	struct job job = { .device = dev.name, .file = path, .size = size, .domain = domain };

	sprintf(path, "/proc/%d/fd/%d", getpid(), m->file);
	engine_start(&first, &job);
	for (int i = 0; i < rounds; i++) {
		engine_start(&second, &job);
		samples[i] = second.register_ns;
		engines_stop(&second, 1);
	}
	engines_stop(&first, 1);
	if (size == MEDIUM_POOL)
		reportf(samples, rounds, "%ssecond/%s/pool", prefix, m->kind->name);
	else
		reportf(samples, rounds, "%ssecond/%s/%zu", prefix, m->kind->name, size);
}

static void measure_seconds(bool domain)
{
	static const char *const shared[] = { "hugetlbfs", "memfd", "memfd-scattered" };
	const size_t sizes[] = { MEDIUM_POOL, 4 * KB, 36 * KB, 2 * MB };
	struct memory m;

	for (size_t k = 0; k < ARRAY_SIZE(shared); k++) {
		if (!memory_is_wanted(shared[k]))
			continue;
		memory_open(&m, shared[k], MEDIUM_POOL);
		for (size_t i = 0; i < (quick ? 1 : ARRAY_SIZE(sizes)); i++)
			measure_size(&m, sizes[i], domain);
		memory_close(&m);
	}
}

void bench_second(void)
{
	measure_seconds(false);
}

void bench_domain_second(void)
{
	measure_seconds(true);
}
