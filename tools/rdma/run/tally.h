/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What became of a run's registrations, in memory that its processes share. */
#ifndef RUN_TALLY_H
#define RUN_TALLY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum outcome {
	SHARED,
	/* Not the shim's business, even with --strict */
	NOT_POOL_MEMORY,
	PRIVATE_MEMORY,
	OWN_SHAREABLE_PD,
	/* A view would differ from what the program asked for */
	ON_DEMAND,
	ODD_REQUEST,
	NOT_ONE_FILE,
	PRIVATE_MAPPING,
	NOT_READABLE,
	NOT_WRITABLE,
	/* The pool does not offer it */
	LEAVES_POOL,
	BEYOND_GRANT,
	OTHER_DEVICE,
	POOL_NOT_REGISTERED,
	/* From here on the user cannot have expected it, and is told once. */
	FIRST_SURPRISE,
	PAGES_DISCARDED = FIRST_SURPRISE,
	NO_MAPPED_VIEWS,
	NO_DRIVER,
	NO_PROC,
	NO_KEEPER,
	CANNOT_PIN,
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

struct tally {
	_Atomic uint64_t notices;
	struct tally_line done[NR_OUTCOMES];
	struct tally_line refused[NR_OUTCOMES];
};

/* Why a registration was not shared */
const char *outcome_text(enum outcome outcome);
/* The end of a run with these RUN_* flags, on stderr */
void tally_print(struct tally *tally, unsigned int flags);

#endif /* RUN_TALLY_H */
