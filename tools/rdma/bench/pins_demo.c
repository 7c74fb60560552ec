// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Unmodified processes, started apart with no prefix, on the stock modules and on ours.
 *
 *   rdma-share-pins-demo --stock DEVICE,DEVICE >FILE    on the stock modules
 *   rdma-share-pins-demo DEVICE,DEVICE [FILE]           on ours
 *
 * With no FILE, ours stand in for the stock ones, with shared pins turned off.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "job.h"
#include "lib/usage.h"
#include "measure.h"

#define PROCESSES 8
#define ADAPTERS 2
#define SIZE (128 * MB)
#define MS_PER_NS 0.000001

/* The last two are medians of the processes that came after the first. */
struct cost {
	double pins;
	double charge;
	double first_ns;
	double start_ns;
	double register_ns;
};

static struct cost start_apart(const struct job *job)
{
	struct job page = { .device = job->device, .file = job->file, .size = getpagesize() };
	double start[PROCESSES], registering[PROCESSES];
	struct engine engines[PROCESSES];
	struct cost cost = {};
	long idle = pins();

	/* Load the program, so that the first does not pay for that. */
	engine_start(engines, &page);
	engines_stop(engines, 1);
	wait_for_pins(idle);

	for (int i = 0; i < PROCESSES; i++) {
		engine_start(&engines[i], job);
		start[i] = engines[i].start_ns;
		registering[i] = engines[i].register_ns;
		cost.charge += need_ok(usage_vm_pin(engines[i].proc.pid), "read VmPin");
	}
	cost.pins = pins() - idle;
	cost.charge /= PROCESSES;
	cost.first_ns = start[0];
	cost.start_ns = median(start + 1, PROCESSES - 1);
	cost.register_ns = median(registering + 1, PROCESSES - 1);
	engines_stop(engines, PROCESSES);
	wait_for_pins(idle);
	return cost;
}

static struct cost baseline(const struct job *job, const char *path)
{
	struct cost cost;
	FILE *file;

	if (path) {
		file = need(fopen(path, "r"), "open the stock modules' figures");
		expect(fread(&cost, sizeof(cost), 1, file), "the stock modules were measured");
		fclose(file);
	} else {
		set_shared_pin_min(0);
		cost = start_apart(job);
		restore_shared_pin_min();
	}
	return cost;
}

static void print_row(const char *what, const char *unit, double scale, double stock, double ours)
{
	printf("   %-32s %10.0f %-3s %10.0f %-3s %6.1fx\n", what, stock * scale, unit,
	       ours * scale, unit, stock / ours);
}

int main(int argc, char **argv)
{
	bool on_stock = argc == 3 && !strcmp(argv[1], "--stock");
	double pages = SIZE / getpagesize();
	struct job job = { .size = SIZE };
	struct cost stock, ours;

	if (argc < 2 || argc > 3 || !strchr(argv[1 + on_stock], ','))
		errx(2, "usage: %s --stock DEVICE,DEVICE | DEVICE,DEVICE [FILE]", argv[0]);
	expect(has_shared_pins() != on_stock,
	       on_stock ? "these are the stock modules" : "these modules share pins");
	job.device = argv[1 + on_stock];
	job.file = job_file(SIZE);
	if (on_stock) {
		stock = start_apart(&job);
		return !fwrite(&stock, sizeof(stock), 1, stdout);
	}

	setlinebuf(stdout);
	printf("\n== Programs as they are, with no prefix ==\n\n");
	printf("%d processes start one after another. Each maps the same file of %lu MiB,\n",
	       PROCESSES, SIZE / MB);
	printf("and registers it on %d adapters, %s.\n\n", ADAPTERS, job.device);
	stock = baseline(&job, argv[2]);
	ours = start_apart(&job);

	printf("   %-32s %14s %14s %7s\n", "", argv[2] ? "stock modules" : "sharing off",
	       "our modules", "ratio");
	print_row("page pins, in all", "", 1, stock.pins, ours.pins);
	print_row("memlock charge of each", "MiB", 1. * getpagesize() / MB, stock.charge,
		  ours.charge);
	print_row("start-up of the first", "ms", MS_PER_NS, stock.first_ns, ours.first_ns);
	print_row("start-up of each later one", "ms", MS_PER_NS, stock.start_ns, ours.start_ns);
	print_row("  of that, in ibv_reg_mr()", "ms", MS_PER_NS, stock.register_ns,
		  ours.register_ns);
	printf("\n   Start-up is from exec to the last key, by the clock of an emulator.\n");

	expect(stock.pins == PROCESSES * ADAPTERS * pages && stock.charge == ADAPTERS * pages,
	       "the stock modules pin and charge for each registration");
	expect(ours.pins == pages, "ours pin each page once");
	expect(ours.charge == pages, "ours charge each process once");
	return 0;
}
