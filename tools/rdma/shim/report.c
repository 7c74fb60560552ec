// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the user is told, at once and in the summary. */
#include <sys/mman.h>
#include <sys/param.h>

#include "../pool/fd.h"
#include "../pool/pins.h"
#include "shim.h"

/* A process that cannot reach the tally keeps one of its own. */
static struct tally *tally_of(const struct run *run)
{
	static struct tally *_Atomic tallies[RUN_ENV_MAX_RUNS];
	static struct tally own = { .printed = true };
	size_t i = run - shim_env()->runs;
	struct tally *tally, *none = NULL;
	int err = errno;

	if (tallies[i])
		return tallies[i];

	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED,
		     shim_fd(run, &run->tally, NULL), 0);
	if (tally == MAP_FAILED)
		atomic_compare_exchange_strong(&tallies[i], &none, &own);
	else if (!atomic_compare_exchange_strong(&tallies[i], &none, tally))
		munmap(tally, sizeof(*tally));
	errno = err;
	return tallies[i];
}

bool shim_first(unsigned int notice)
{
	const struct run_env *env = shim_env();
	uint64_t bit = UINT64_C(1) << notice;
	const struct run *run = env->runs;

	while (run->tally.fd < 0 && run + 1 < env->runs + env->nr_runs)
		run++;
	return !(atomic_fetch_or(&tally_of(run)->notices, bit) & bit);
}

/* If the program has closed or moved its stderr, this is left to the keeper. */
void shim_summarize(const struct run *run)
{
	if (run_fd_is(&run->output, STDERR_FILENO))
		tally_print(tally_of(run), run->flags);
}

/* @host is as &tally.host_peak. */
static void count(const struct request *req, enum outcome outcome, bool refused, uint64_t host)
{
	const struct run_env *env = shim_env();

	for (const struct run *run = env->runs; run < env->runs + env->nr_runs; run++) {
		struct tally_line *line;
		struct tally *tally;
		uint64_t peak = 0;

		if (!(run->flags & RUN_SUMMARY))
			continue;
		tally = tally_of(run);
		line = refused ? &tally->refused[outcome] : &tally->done[outcome];
		line->count++;
		line->bytes += req->length;
		if (refused)
			continue;
		tally->pinned += MAX(req->pinned, 0);
		if (req->pinned < 0)
			tally->untold = true;
		while (peak < host && !atomic_compare_exchange_weak(&tally->host_peak, &peak, host))
			;
	}
}

/* A kernel that only shares pins counts for the whole host. Returns those counts, if used. */
static uint64_t describe_pins(const struct request *req, char *text)
{
	uint64_t registered, pinned, page = getpagesize();

	if (req->pinned >= 0) {
		sprintf(text, "pinned %jd", (intmax_t)req->pinned);
		return 0;
	}
	if (!pool_pins_count(&registered, &pinned)) {
		strcpy(text, "pinned in full");
		return 0;
	}
	sprintf(text, "the host has %ju registered and %ju pinned", (uintmax_t)registered,
		(uintmax_t)pinned);
	return MIN(registered / page, UINT32_MAX) << 32 | MIN(pinned / page, UINT32_MAX);
}

void shim_report(const struct request *req, enum outcome outcome, bool refused)
{
	const char *colon = req->error ? ": " : "", *cause = req->error ? strerror(req->error) : "";
	uintmax_t length = req->length, address = req->address;
	char pins[96], pool[128] = "";
	uint64_t host = 0;

	if (refused) {
		run_say("refused %ju bytes at %#jx (--strict): %s%s%s", length, address,
			outcome_text(outcome), colon, cause);
	} else if (shim_run(RUN_VERBOSE)) {
		host = describe_pins(req, pins);
		if (req->pool)
			sprintf(pool, " (offset %ju of '%s')", (uintmax_t)req->pool_offset,
				req->pool->name);
		run_say("registered %ju bytes at %#jx, %s, %s: %s%s%s%s", length, address, pins,
			outcome_entries(outcome), outcome_text(outcome), colon, cause, pool);
	} else if (outcome >= FIRST_SURPRISE && shim_first(outcome)) {
		run_say("warning: a registration is no view of its pool: %s%s%s",
			outcome_text(outcome), colon, cause);
	}
	count(req, outcome, refused, host);
}

void shim_report_failure(const struct request *req, enum outcome outcome)
{
	bool fault = outcome >= FIRST_FAULT;

	if (shim_run(RUN_VERBOSE) || (outcome >= FIRST_SURPRISE && shim_first(outcome)))
		run_say("the kernel refused %ju bytes at %#jx: %m%s%s", (uintmax_t)req->length,
			(uintmax_t)req->address, fault ? "; it is no view, as " : "",
			fault ? outcome_text(outcome) : "");
}
