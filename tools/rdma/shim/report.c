// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the user is told, at once and in the summary. */
#include <stdarg.h>
#include <sys/mman.h>

#include "../pool/fd.h"
#include "shim.h"

/* One write(), so that lines from threads do not mix and stdio is left alone. */
void shim_say(const char *fmt, ...)
{
	int err = errno;
	char text[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	dprintf(STDERR_FILENO, "rdma-share: %s\n", text);
	errno = err;
}

/* With no keeper, a process counts for itself. */
static struct tally *tally_of(unsigned int run)
{
	static struct tally *_Atomic tallies[RUN_ENV_MAX_RUNS];
	static struct tally own;
	struct tally *tally, *none = NULL;
	int err = errno, fd;

	if (tallies[run])
		return tallies[run];

	fd = link_ask(&shim_env()->runs[run], LINK_TALLY, 0);
	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	pool_close(&fd);
	if (tally == MAP_FAILED)
		atomic_compare_exchange_strong(&tallies[run], &none, &own);
	else if (!atomic_compare_exchange_strong(&tallies[run], &none, tally))
		munmap(tally, sizeof(*tally));
	errno = err;
	return tallies[run];
}

bool shim_first(unsigned int notice)
{
	uint64_t bit = UINT64_C(1) << notice;

	return !(atomic_fetch_or(&tally_of(0)->notices, bit) & bit);
}

static void count(const struct request *req, enum outcome outcome, bool refused)
{
	unsigned int interested = outcome == SHARED ? RUN_VERBOSE | RUN_STRICT : RUN_VERBOSE;
	const struct run_env *env = shim_env();

	for (unsigned int i = 0; i < env->nr_runs; i++) {
		struct tally_line *line;

		if (!(env->runs[i].flags & interested))
			continue;
		line = refused ? &tally_of(i)->refused[outcome] : &tally_of(i)->done[outcome];
		line->count++;
		line->bytes += req->length;
	}
}

void shim_report(const struct request *req, enum outcome outcome, bool refused)
{
	const char *colon = req->error ? ": " : "", *cause = req->error ? strerror(req->error) : "";
	uintmax_t length = req->length, address = req->address;
	bool verbose = shim_run(RUN_VERBOSE);

	count(req, outcome, refused);
	if (refused)
		shim_say("refused %ju bytes at %#jx (--strict): %s%s%s", length, address,
			 outcome_text(outcome), colon, cause);
	else if (verbose && outcome != SHARED)
		shim_say("passed on %ju bytes at %#jx: %s%s%s", length, address,
			 outcome_text(outcome), colon, cause);
	else if (verbose && req->pool)
		shim_say("shared %ju bytes at %#jx: offset %ju of pool '%s'", length, address,
			 (uintmax_t)req->pool_offset, req->pool->name);
	else if (verbose)
		shim_say("shared %ju bytes at %#jx", length, address);
	else if (outcome >= FIRST_SURPRISE && shim_first(outcome))
		shim_say("warning: a registration is passed on: %s%s%s", outcome_text(outcome),
			 colon, cause);
}
