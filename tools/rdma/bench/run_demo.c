// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An unmodified job, with and without "rdma-share run" in front. */
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "guest/client.h"
#include "job.h"
#include "measure.h"

#define WORKERS	16
#define MIB	128

int main(int argc, char **argv)
{
	long pages = MIB * MB / getpagesize();
	struct job_cost costs[PREFIXES];
	bool model;

	if (argc != 2)
		errx(2, "name an RDMA device");
	model = model_open(argv[1]);
	setlinebuf(stdout);
	printf("\n== %s: a program that knows nothing of sharing ==\n\n", argv[1]);
	printf("It makes %d MiB of shared memory, and each of its %d workers registers that.\n\n",
	       MIB, WORKERS);
	printf("   %-20s %10s %10s %10s\n", "rdma-share", "page pins", "start-up", "entries");

	for (enum prefix p = 0; p < PREFIXES; p++) {
		char entries[24] = "-";

		costs[p] = job_engine(p, argv[1], WORKERS, MIB);
		if (model)
			sprintf(entries, "%ju", costs[p].entries);
		printf("   %-20s %10ld %9.0f%% %10s\n", prefix_names[p], costs[p].pins,
		       100.0 * costs[p].ns / costs[PREFIX_NONE].ns, entries);
		expect(costs[p].pins == (p == PREFIX_NONE ? WORKERS : 1) * pages,
		       "the prefix makes one pin a page out of one a worker");
	}
	expect(!model || costs[PREFIX_ONE_PD].entries <= (uintmax_t)pages + 8 * WORKERS,
	       "one PD takes the entries of one registration, and 8 a worker");

	printf("\n   Start-up is the time until every worker has its key, under emulation.\n");
	if (!model)
		printf("   Only an adapter has translation entries: see make demo DEVICE=mlx5.\n");
	return 0;
}
