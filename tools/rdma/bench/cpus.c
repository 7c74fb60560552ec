// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Imports per second from one and two CPUs, each with a process and a context
 * of its own. QUERY_MR takes no common lock, so it shows how the machine
 * scales. An ordinary PD shows what any new handle pays.
 */
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"
#include "lib/proc.h"

#define CPUS 2
#define RUN_NS (quick ? 5000000 : 100000000)
#define START_NS 20000000
#define BATCH 16

enum operation { IMPORT, IMPORT_APART, ALLOC_PD, QUERY_MR, OPERATIONS };

static const char *const names[OPERATIONS] = { "import", "import_apart", "alloc_pd", "query_mr" };

struct order {
	enum operation operation;
	uint64_t start;
};

struct race {
	struct proc *procs;
	int cpus;
	enum operation operation;
	char series[32];
};

static void pin_to_cpu(int nth)
{
	cpu_set_t set;
	int cpu;

	need_sys(sched_getaffinity(0, sizeof(set), &set), "find the CPUs");
	if (CPU_COUNT(&set) < CPUS)
		errx(1, "the scaling benchmark needs %d CPUs", CPUS);
	for (cpu = 0; !CPU_ISSET(cpu, &set) || nth--; cpu++)
		;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	need_sys(sched_setaffinity(0, sizeof(set), &set), "move to a CPU");
}

static double run_order(const struct side *side, uint64_t start)
{
	struct timespec at = { start / 1000000000, start % 1000000000 };
	unsigned long count = 0;

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL);
	do {
		for (int i = 0; i < BATCH; i++, count++)
			side->sample(side->arg);
	} while (now() < start + RUN_NS);
	/* Counting from the common start, a late runner cannot inflate the sum. */
	return count * 1e9 / (now() - start);
}

static int runner(int sock, void *file)
{
	struct importer common, apart;
	struct region region;
	struct order order;
	int nth, fd, ret;

	need_ok(msg_recv(sock, &nth, sizeof(nth), &fd), "get the export fd");
	pin_to_cpu(nth);
	importer_open(&common, fd);
	context = common.context;
	need_ok(msg_recv(sock, &nth, sizeof(nth), file), "get the pool's file");
	region_open(&region, *(int *)file, getpagesize());
	importer_open(&apart, region.fd);

	const struct side sides[OPERATIONS] = {
		[IMPORT] = { .sample = time_import_and_release, .arg = &common },
		[IMPORT_APART] = { .sample = time_import_and_release, .arg = &apart },
		[ALLOC_PD] = { .sample = time_ordinary_pd, .arg = context },
		[QUERY_MR] = { .sample = time_query_mr, .arg = region.mr },
	};

	ret = msg_send(sock, "", 1, -1);
	while (!ret && !msg_recv(sock, &order, sizeof(order), NULL)) {
		double rate = run_order(&sides[order.operation], order.start);

		ret = msg_send(sock, &rate, sizeof(rate), -1);
	}
	return ret;
}

static double total_rate(void *arg)
{
	struct race *race = arg;
	struct order order = { race->operation, now() + START_NS };
	double total = 0, rate;

	for (int i = 0; i < race->cpus; i++)
		need_ok(msg_send(race->procs[i].sock, &order, sizeof(order), -1), "start a run");
	for (int i = 0; i < race->cpus; i++) {
		need_ok(msg_recv(race->procs[i].sock, &rate, sizeof(rate), NULL), "finish a run");
		total += rate;
	}
	return total;
}

void bench_scaling(void)
{
	struct race races[OPERATIONS * CPUS];
	struct side sides[OPERATIONS * CPUS];
	struct proc procs[CPUS];
	struct region region;

	region_open(&region, resident_file(getpagesize()), getpagesize());
	for (int i = 0; i < CPUS; i++)
		need_ok(proc_start(&procs[i], runner, &(int){ -1 }) ?:
			msg_send(procs[i].sock, &i, sizeof(i), region.fd) ?:
			msg_send(procs[i].sock, &i, sizeof(i), region.file) ?:
			msg_recv(procs[i].sock, &(char){ 0 }, 1, NULL), "start a runner");

	for (size_t i = 0; i < ARRAY_SIZE(races); i++) {
		struct race *race = &races[i];

		*race = (struct race){ procs, 1 + i % CPUS, i / CPUS, "" };
		snprintf(race->series, sizeof(race->series), "rate.%s.%d", names[race->operation],
			 race->cpus);
		sides[i] = (struct side){ race->series, total_rate, race, 0 };
	}
	compare(sides, ARRAY_SIZE(sides), quick ? 1 : 9);

	for (int i = 0; i < CPUS; i++)
		need_ok(proc_wait(&procs[i]), "stop a runner");
	region_close(&region);
}
