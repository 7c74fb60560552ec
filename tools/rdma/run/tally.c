// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>
#include <unistd.h>

#include "environment.h"
#include "tally.h"
#include "verbs/modules.h"

const char *outcome_text(enum outcome outcome)
{
	static const char *const texts[NR_OUTCOMES] = {
		[NOT_POOL_MEMORY] = "it is not pool memory",
		[PRIVATE_MEMORY] = "it is private memory",
		[OWN_SHAREABLE_PD] = "the program shares that PD itself",
		[ON_DEMAND] = "it asks for on-demand paging",
		[ODD_REQUEST] = "it asks for an access flag or attribute that a view cannot have",
		[NOT_ONE_FILE] = "the range does not map consecutive bytes of one file",
		[PRIVATE_MAPPING] = "the mapping is private",
		[NOT_READABLE] = "the mapping is not readable",
		[NOT_WRITABLE] = "it asks to write to a read-only mapping",
		[LEAVES_POOL] = "the range leaves the pool",
		[BEYOND_GRANT] = "the grant or the pool's MR does not allow that",
		[OTHER_DEVICE] = "the pool belongs to another RDMA device",
		[POOL_NOT_REGISTERED] = "the pool has no registration to share",
		[PAGES_DISCARDED] = "pages of the pool were discarded; see 'rdma-share rekey'",
		[NO_DRIVER] = "the device's driver has not opted in to sharing; use mlx5, rxe or siw",
		[NO_PROC] = "/proc/thread-self/maps cannot be read",
		[NO_KEEPER] = "the run's keeper cannot be reached, or the wait for another process timed out",
		[CANNOT_PIN] = "it cannot be pinned for the whole run; see 'ulimit -l'",
		[KERNEL_REFUSED] = "the kernel refused a view",
	};

	if (outcome == NO_MAPPED_VIEWS)
		return why_kernel_cannot_share();
	return outcome == NO_DRIVER ? why_driver_cannot_share(texts[outcome]) : texts[outcome];
}

static void print_line(const char *verb, struct tally_line *line, const char *why)
{
	uint64_t count = line->count;

	dprintf(STDERR_FILENO, "rdma-share: in all: %ju bytes in %ju registration%s %s%s%s\n",
		(uintmax_t)line->bytes, (uintmax_t)count, count == 1 ? "" : "s", verb,
		why ? ": " : "", why ?: "");
}

void tally_print(struct tally *tally, unsigned int flags)
{
	if (flags & RUN_VERBOSE) {
		print_line("shared", &tally->done[SHARED], NULL);
		for (enum outcome why = SHARED + 1; why < NR_OUTCOMES; why++) {
			if (tally->done[why].count)
				print_line("passed on", &tally->done[why], outcome_text(why));
			if (tally->refused[why].count)
				print_line("refused", &tally->refused[why], outcome_text(why));
		}
	}
	if ((flags & RUN_STRICT) && !tally->done[SHARED].count)
		dprintf(STDERR_FILENO, "rdma-share: nothing was shared in this run (--strict)%s\n",
			flags & RUN_VERBOSE ? "" : "; --verbose says why");
}
