// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Pods that start apart, on the model of an adapter whose table is too small for them. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "guest/client.h"
#include "job.h"
#include "measure.h"

#define PODS 8
#define SIZE (16 * MB)
#define TABLE 20000

static struct engine pods[PODS];
static uint64_t idle;

static uint64_t print_row(const char *what, int running, int error)
{
	uint64_t entries = MODEL_GET(entries_in_use) - idle;

	printf("   %-34s %4d %8ju", what, running, (uintmax_t)entries);
	if (error)
		printf("   pod %d fails: %s", running + 1, strerror(error));
	printf("\n");
	return entries;
}

static void without_domain(const struct job *job)
{
	int count = 0, error;

	do
		error = engine_try(&pods[count], job);
	while (++count < PODS && !error);
	print_row("no prefix", count - !!error, error);
	expect(error == ENOMEM && count > 1, "pods with no prefix run out of entries");
	engines_stop(pods, count);
}

static void in_domain(const struct job *job, uint64_t one)
{
	uint64_t all;

	for (int i = 0; i < PODS; i++)
		engine_start(&pods[i], job);
	all = print_row("run --auto --domain FILE", PODS, 0);
	expect(all <= one + 8 * PODS, "a domain takes one registration's entries, and 8 a pod");

	engines_stop(pods, 1);
	print_row("  the first pod leaves", PODS - 1, 0);
	engine_start(pods, job);
	expect(print_row("  and starts again", PODS, 0) == all, "a restarted pod shares too");
	engines_stop(pods, PODS);
	expect(!print_row("  all leave", 0, 0), "the last pod frees the entries");
}

int main(int argc, char **argv)
{
	struct job job = { .size = SIZE, .pod = true };
	uint64_t one;

	if (argc != 2 || !model_open(argv[1]))
		errx(2, "name the model of an mlx5 adapter");
	job.device = argv[1];
	job.file = job_file(SIZE);
	idle = MODEL_GET(entries_in_use);
	MODEL_SET(table_size, MODEL_GET(entries) + TABLE);

	setlinebuf(stdout);
	printf("\n== %s: pods that start apart, on a model of an adapter ==\n\n", argv[1]);
	printf("Its table has room for %d translation entries. %d pods start one after\n",
	       TABLE, PODS);
	printf("another, each in PID and mount namespaces of its own. Each runs an unmodified\n");
	printf("program, which registers the same file of %lu MiB.\n\n", SIZE / MB);
	printf("   %-34s %4s %8s\n", "", "pods", "entries");

	engine_start(pods, &job);
	one = print_row("one alone", 1, 0);
	engines_stop(pods, 1);
	without_domain(&job);
	job.domain = true;
	in_domain(&job, one);
	printf("\n   The pods have two files in common: the memory, and the one that names their\n");
	printf("   domain. There is no daemon.\n");
	MODEL_SET(table_size, 0);
	return 0;
}
