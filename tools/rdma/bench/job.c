// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "job.h"
#include "measure.h"

const char *const prefix_names[PREFIXES] = { "no prefix", "run --auto", "run --auto --one-pd" };

void job_run(enum prefix prefix, int out, const char *const argv[])
{
	char *self = need(realpath("/proc/self/exe", NULL), "find this program");
	char command[PATH_MAX], program[PATH_MAX], *dir = dirname(self);
	const char *words[16] = { command, "run", "--auto", "--one-pd" };
	int count = prefix == PREFIX_NONE ? 0 : prefix == PREFIX_AUTO ? 3 : 4;
	long idle = pins();

	snprintf(command, sizeof(command), "%s/../bin/rdma-share", dir);
	snprintf(program, sizeof(program), "%s/%s", dir, *argv);
	words[count++] = program;
	while (*argv++)
		words[count++] = *argv;
	need_ok(run(out, words), "run a job");
	wait_for_pins(idle);
	free(self);
}

struct job_cost job_engine(enum prefix prefix, const char *device, int workers, int mib)
{
	FILE *out = need(tmpfile(), "make a file");
	char count[16], size[16];
	struct job_cost cost;

	sprintf(count, "%d", workers);
	sprintf(size, "%d", mib);
	job_run(prefix, fileno(out),
		(const char *[]){ "rdma-share-engine", device, count, size, NULL });
	rewind(out);
	expect(fscanf(out, "%ld %ju %ju", &cost.pins, &cost.ns, &cost.entries) == 3,
	       "the job says what it took");
	fclose(out);
	return cost;
}
