// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdarg.h>
#include <string.h>

#include "../pool/fd.h"
#include "../verbs/modules.h"
#include "environment.h"
#include "tally.h"

void run_say(const char *fmt, ...)
{
	char text[1024] = "rdma-share: ";
	size_t length = strlen(text);
	int err = errno;
	va_list args;

	va_start(args, fmt);
	vsnprintf(text + length, sizeof(text) - length, fmt, args);
	va_end(args);
	length = strlen(text);
	text[length] = '\n';
	TEMP_FAILURE_RETRY(write(STDERR_FILENO, text, length + 1));
	errno = err;
}

const char *outcome_text(enum outcome outcome)
{
	static const char *const texts[NR_OUTCOMES] = {
		[VIEW] = "it is a view of a pool, in the pool's PD",
		[JOINED] = "an earlier registration has the same pages",
		[VIEW_APART] = "it is a view of a pool, in another PD, or with other ordering or rights than can be shared",
		[FIRST] = "it is the first with these bytes and rights, and later ones can share them",
		[NOT_POOL_MEMORY] = "it is not pool memory",
		[NO_DOMAIN] = "its PD is not that of --auto --one-pd or --domain",
		[SMALL] = "it is too small to save any",
		[UNSHARED_MEMORY] = "it is not all shared memory",
		[DEVICE_DECLINES] = "the device cannot share them with these rights or this alignment; see --no-atomics",
		[MISSED] = "something ran short, or the memory changed meanwhile",
		[ODD_REQUEST] = "it asks for an access flag, such as on-demand paging, or an attribute that a view cannot have",
		[NOT_ONE_FILE] = "the range does not map consecutive bytes of one file",
		[BAD_MAPPING] = "the mapping is private, not readable, or read-only and to be written",
		[LEAVES_POOL] = "the range leaves the pool",
		[BEYOND_GRANT] = "the grant or the pool's MR does not allow that",
		[OTHER_DEVICE] = "the pool belongs to another RDMA device",
		[POOL_NOT_REGISTERED] = "the pool has no registration to share",
		[PAGES_DISCARDED] = "pages of the pool were discarded; see 'rdma-share rekey'",
		[NO_PROC] = "/proc/thread-self/maps cannot be read",
		[OUT_OF_REACH] = "the process has closed the run's fds, and cannot get them again",
		[KERNEL_REFUSED] = "the kernel refused a view",
	};

	return outcome == NO_KERNEL ? why_kernel_cannot_share() : texts[outcome];
}

const char *outcome_entries(enum outcome outcome)
{
	return outcome <= JOINED ? "shared entries" : "own entries";
}

static void print_line(const struct tally_line *line, const char *what, const char *detail)
{
	uint64_t count = line->count;

	run_say("in all: %ju bytes in %ju registration%s, %s%s%s", (uintmax_t)line->bytes,
		(uintmax_t)count, count == 1 ? "" : "s", what, detail ? ": " : "", detail ?: "");
}

static void print_total(const struct tally *tally)
{
	uintmax_t peak = tally->host_peak, page = getpagesize();
	struct tally_line all = {};
	char pinned[128];

	for (enum outcome why = 0; why < NR_OUTCOMES; why++) {
		all.count += tally->done[why].count;
		all.bytes += tally->done[why].bytes;
	}
	if (peak)
		sprintf(pinned, "and at the most the host had %ju registered and %ju pinned",
			(peak >> 32) * page, (uint32_t)peak * page);
	else if (tally->untold)
		strcpy(pinned, "each pinned in full");
	else
		sprintf(pinned, "pinned %ju", (uintmax_t)tally->pinned);
	print_line(&all, pinned, NULL);
}

void tally_print(struct tally *tally, unsigned int flags)
{
	bool shared = false;

	if (atomic_exchange(&tally->printed, true))
		return;
	if (flags & RUN_VERBOSE)
		print_total(tally);
	for (enum outcome why = 0; why < NR_OUTCOMES; why++) {
		/* Outside a domain, pins are all that there is to share. */
		shared |= tally->done[why].count && (why <= FIRST || why == NO_DOMAIN);
		if ((flags & RUN_VERBOSE) && tally->done[why].count)
			print_line(&tally->done[why], outcome_entries(why), outcome_text(why));
		if ((flags & RUN_VERBOSE) && tally->refused[why].count)
			print_line(&tally->refused[why], "refused", outcome_text(why));
	}
	if ((flags & RUN_STRICT) && !shared)
		run_say("nothing was shared in this run (--strict)%s",
			flags & RUN_VERBOSE ? "" : "; --verbose says why");
}
