// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Run benchmarks on RDMA devices, and print each series of samples as a line of JSON. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "cmd/size.h"
#include "job.h"

struct dev dev;
struct ibv_context *context;
bool quick;
struct dev *devices;
int device_count;
const char *series_prefix = "";
uint64_t largest;

static const char *memory_pattern = "";
static regex_t memory_regex;

bool memory_is_wanted(const char *name)
{
	return !regexec(&memory_regex, name, 0, NULL, 0);
}

/* This program again, under "rdma-share run" */
static void bench_domain_first(void)
{
	const char *argv[16 + device_count], **next = argv;
	char size[24];

	if (dev.ibv != devices[0].ibv)
		return;
	sprintf(size, "%ju", (uintmax_t)largest);
	next = mempcpy(next, (const char *[]){ "rdma-share-bench", "--only=first",
		       "--only=notifier", "--prefix=domain:", "--largest", size, "--memory",
		       memory_pattern }, 8 * sizeof(*argv));
	if (quick)
		*next++ = "--quick";
	for (int i = 0; i < device_count; i++)
		*next++ = devices[i].name;
	*next = NULL;
	job_run_in_domain(argv);
}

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
	{ "handover", bench_handover, "handing a connection over, and reconnecting", false },
	{ "mlx5", bench_mlx5, "entries and commands, if the device is the model of mlx5", false },
	{ "apart", bench_apart, "entries of 64 processes in a domain, on that model", false },
	{ "notifier", bench_notifier, "a process's first MMU notifier", false },
	{ "second", bench_second, "a second process on 1 GiB of shared memory", false },
	{ "adapters", bench_adapters, "1 GiB of private memory on eight adapters", false },
	{ "crowd", bench_crowd, "registering among 100,000 pieces, and 1,000 users", false },
	{ "first", bench_first, "a first registration, of each kind of memory and size", false },
	{ "domain-second", bench_domain_second, "a second process, in a domain", false },
	{ "domain-first", bench_domain_first, "each kind of memory and size, in a domain", false },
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
	fprintf(out, "usage: %s [OPTION]... DEVICE...\n\n", program_invocation_short_name);
	fputs("  --only BENCHMARK  run only that one; may be repeated\n"
	      "  --memory REGEX    only those kinds of memory, where there are several\n"
	      "  --largest SIZE    the largest registration of first and domain-first: 8G\n"
	      "  --prefix TEXT     put that before the names of their series\n"
	      "  --quick           use tiny sizes\n\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(benchmarks); i++)
		fprintf(out, "  %-14s %s\n", benchmarks[i].name, benchmarks[i].what);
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
		{ "memory", required_argument, NULL, 'm' },
		{ "largest", required_argument, NULL, 'l' },
		{ "prefix", required_argument, NULL, 'p' },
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
		case 'm':
			memory_pattern = optarg;
			break;
		case 'l':
			if (!size_parse(optarg, &largest) || largest < 4 * KB)
				errx(2, "'%s' is not a size of at least 4K", optarg);
			break;
		case 'p':
			series_prefix = optarg;
			break;
		default:
			help(opt == 'h' ? stdout : stderr);
		}
	}
	if (optind == argc)
		help(stderr);
	if (regcomp(&memory_regex, memory_pattern, REG_EXTENDED | REG_NOSUB))
		errx(2, "'%s' is not a regular expression", memory_pattern);
	largest = largest ?: LARGE_POOL;

	/* A wrong name must not wait for minutes of benchmarks. */
	device_count = argc - optind;
	devices = need(calloc(device_count, sizeof(*devices)), "allocate memory");
	for (int i = 0; i < device_count; i++)
		if (dev_find(&devices[i], argv[optind + i]))
			errx(1, "there is no RDMA device named '%s'", argv[optind + i]);
	measure_clock();
	for (int i = 0; i < device_count; i++) {
		dev = devices[i];
		run_benchmarks(all);
	}
	return 0;
}
