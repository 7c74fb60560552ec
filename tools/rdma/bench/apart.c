// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The translation entries of unmodified processes that start apart, on the model of mlx5. */
#include "bench.h"
#include "guest/client.h"
#include "job.h"

#define PROCESSES (quick ? 2 : 64)
#define SIZE (quick ? MB : 16 * MB)
#define CHUNKS 4

static void count_job(const struct job *job, int count, const char *how)
{
	uint64_t idle = MODEL_GET(entries_in_use);
	struct engine engines[count];
	double entries;

	for (int i = 0; i < count; i++)
		engine_start(&engines[i], job);
	entries = MODEL_GET(entries_in_use) - idle;
	engines_stop(engines, count);
	reportf(&entries, 1, "apart/%d/%s/%s/%d", job->chunks, job->relaxed ? "relaxed" : "strict",
		how, count);
}

void bench_apart(void)
{
	struct job job = { .device = dev.name, .size = SIZE };

	if (!model_open(dev.name))
		return;
	job.file = job_file(SIZE);
	for (int i = 0; i < 4; i++) {
		job.chunks = i / 2 ? CHUNKS : 1;
		job.relaxed = i % 2;
		job.domain = false;
		count_job(&job, 1, "alone");
		if (!i)
			count_job(&job, PROCESSES, "no-prefix");
		job.domain = true;
		count_job(&job, PROCESSES, "domain");
	}
}
