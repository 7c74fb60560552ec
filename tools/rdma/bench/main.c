// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Run benchmarks on RDMA devices, and print each series of samples as a line of JSON. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

struct dev dev;
struct ibv_context *context;
bool quick;

/* The short ones come first, and those that use the large region last. */
static struct benchmark {
	const char *name;
	void (*run)(void);
	const char *what;
	bool selected;
} benchmarks[] = {
	{ "ordinary", bench_ordinary, "PDs, MRs and QPs that are not shared", false },
	{ "calls", bench_calls, "each sharing ioctl, and QUERY_MR", false },
	{ "memory", bench_memory, "kernel memory of an import and of a view", false },
	{ "holders", bench_holders, "import and release among 10,000 holders", false },
	{ "teardown", bench_teardown, "closing a context with many imports", false },
	{ "scaling", bench_scaling, "imports per second on 1 and 2 CPUs", false },
	{ "bandwidth", bench_bandwidth, "RDMA WRITE through each kind of key", false },
	{ "shim", bench_shim, "registering private memory, with and without the shim", false },
	{ "handover", bench_handover, "handing a connection over, and reconnecting", false },
	{ "mlx5", bench_mlx5, "entries and commands, if the device is the model of mlx5", false },
	{ "register", bench_register, "registering 1 GiB in each way, and importing it", false },
	{ "pool", bench_pool, "joining, reading and listing a default pool", false },
	{ "create", bench_create, "making a pool on 1 and 2 CPUs", false },
	{ "workers", bench_workers, "up to 1,000 processes, on pools of up to 8 GiB", false },
	{ "size", bench_size, "import and view of 8 GiB and of a page", false },
	{ "revoke", bench_revoke, "revoking views, beside destroying them", false },
	{ "named", bench_named, "joining named pools of 8 GiB and 8 MiB", false },
};

static void help(FILE *out)
{
	fprintf(out, "usage: %s [--quick] [--only BENCHMARK]... DEVICE...\n\n",
		program_invocation_short_name);
	for (size_t i = 0; i < ARRAY_SIZE(benchmarks); i++)
		fprintf(out, "  %-10s %s\n", benchmarks[i].name, benchmarks[i].what);
	fprintf(out, "\nRun it as root, on an idle machine with 12 GiB to spare.\n");
	exit(out == stdout ? 0 : 2);
}

static void select_benchmark(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(benchmarks); i++) {
		if (!strcmp(benchmarks[i].name, name)) {
			benchmarks[i].selected = true;
			return;
		}
	}
	errx(2, "there is no benchmark named '%s': see --help", name);
}

static void find_device(const char *name)
{
	if (dev_find(&dev, name))
		errx(1, "there is no RDMA device named '%s'", name);
}

static void run_benchmarks(bool all)
{
	context = need(ibv_open_device(dev.ibv), "open the device");
	for (size_t i = 0; i < ARRAY_SIZE(benchmarks); i++) {
		if (!all && !benchmarks[i].selected)
			continue;
		fprintf(stderr, "  %s: %s\n", dev.name, benchmarks[i].what);
		benchmarks[i].run();
	}
	large_region_close();
	ibv_close_device(context);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "quick", no_argument, NULL, 'q' },
		{ "only", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	bool all = true;
	int opt;

	while ((opt = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		switch (opt) {
		case 'q':
			quick = true;
			break;
		case 'o':
			select_benchmark(optarg);
			all = false;
			break;
		default:
			help(opt == 'h' ? stdout : stderr);
		}
	}
	if (optind == argc)
		help(stderr);

	/* A wrong name must not wait for minutes of benchmarks. */
	for (int i = optind; i < argc; i++)
		find_device(argv[i]);
	for (int i = optind; i < argc; i++) {
		find_device(argv[i]);
		run_benchmarks(all);
	}
	return 0;
}
