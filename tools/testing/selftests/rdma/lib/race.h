/* SPDX-License-Identifier: GPL-2.0 */
/* Making two threads collide, and knowing that they did. */
#ifndef RDMA_LIB_RACE_H
#define RDMA_LIB_RACE_H

#include <stdbool.h>

enum {
	RACE_FIRST_WON = 1,
	RACE_SECOND_WON = 2,
	RACE_EITHER = RACE_FIRST_WON | RACE_SECOND_WON,
};

/**
 * struct race - What to do in each round.
 * @prepare: Runs first, alone
 * @side: The two that race, on different CPUs
 * @settle: Runs last, alone, with what the sides returned. It cleans up, and
 *	returns the RACE_*_WON that it saw, or a negative errno.
 * @outcomes: The RACE_*_WON that must be seen
 * @rounds: How many to run at least, before RDMA_SHARE_SCALE
 * @self_timed: The sides find each other, and must start together
 */
struct race {
	int (*prepare)(void);
	int (*side[2])(void);
	int (*settle)(int first, int second);
	int outcomes;
	unsigned int rounds;
	bool self_timed;
};

/* Whether the caller may run on two CPUs. */
bool race_possible(void);

/*
 * Slides the start of one side over the whole length of the other. Rounds go on
 * until the sides have overlapped, and each outcome was seen, in one for every
 * twenty of @race->rounds. So a loaded machine takes longer but proves as much.
 */
int race_run(const struct race *race);

#endif /* RDMA_LIB_RACE_H */
