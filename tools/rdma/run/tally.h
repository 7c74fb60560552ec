/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What became of a run's registrations, in memory that its processes share. */
#ifndef RUN_TALLY_H
#define RUN_TALLY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum outcome {
	/* It has no translation entries of its own. */
	VIEW,
	JOINED,
	/* It has, and something is shared or can be. */
	VIEW_APART,
	FIRST,
	/* There was nothing to share. */
	NOT_POOL_MEMORY,
	NO_DOMAIN,
	SMALL,
	UNSHARED_MEMORY,
	/* From here on, --strict fails it. */
	FIRST_FAULT,
	DEVICE_DECLINES = FIRST_FAULT,
	MISSED,
	/* A view would differ from what the program asked for */
	ODD_REQUEST,
	NOT_ONE_FILE,
	BAD_MAPPING,
	/* The pool does not offer it */
	LEAVES_POOL,
	BEYOND_GRANT,
	OTHER_DEVICE,
	POOL_NOT_REGISTERED,
	/* From here on the user cannot have expected it, and is told once. */
	FIRST_SURPRISE,
	PAGES_DISCARDED = FIRST_SURPRISE,
	NO_KERNEL,
	NO_PROC,
	OUT_OF_REACH,
	KERNEL_REFUSED,
	NR_OUTCOMES,
};

/* What is said once a run. Each surprise is a notice too. */
enum notice {
	NOTICE_OWN_PD = NR_OUTCOMES,
	NOTICE_WINDOW,
	NOTICE_REREGISTER,
	NOTICE_DEVX,
};

struct tally_line {
	_Atomic uint64_t count;
	_Atomic uint64_t bytes;
};

/**
 * struct tally - A run's counts
 * @keeper: How the command learns its keeper's pid, or a negative errno
 * @printed: Someone has summed it up
 * @notices: Bit N: notice N has been given
 * @pinned: Bytes that its registrations have pinned
 * @untold: The kernel did not tell that of each
 * @host_peak: If so, the most pages that the host was seen to have registered, above
 *	how many of them were pinned, in 32 bits each
 * @done: By outcome
 * @refused: By outcome
 */
struct tally {
	int keeper;
	atomic_bool printed;
	_Atomic uint64_t notices;
	_Atomic uint64_t pinned;
	atomic_bool untold;
	_Atomic uint64_t host_peak;
	struct tally_line done[NR_OUTCOMES];
	struct tally_line refused[NR_OUTCOMES];
};

/* One line on stderr, in one write(), which leaves stdio and errno alone */
void run_say(const char *fmt, ...) __attribute__((format(printf, 1, 2)));

const char *outcome_text(enum outcome outcome);
const char *outcome_entries(enum outcome outcome);
/* The end of a run with these RUN_* flags. Only the first caller prints it. */
void tally_print(struct tally *tally, unsigned int flags);

#endif /* RUN_TALLY_H */
