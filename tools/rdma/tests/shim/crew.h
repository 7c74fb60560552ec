/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Processes that each open the device and register memory that they inherit. */
#ifndef TESTS_SHIM_CREW_H
#define TESTS_SHIM_CREW_H

#include "lib/proc.h"
#include "program.h"

/**
 * struct task - What one process registers
 * @addr: Its memory
 * @length: Number of bytes
 * @chunk: Bytes in each registration, or 0 for all
 * @access: IBV_ACCESS_*
 * @on: The device, or NULL for the one under test
 * @no_memlock: Do it as another user, with no allowance
 * @proc: The process
 */
struct task {
	char *addr;
	size_t length;
	size_t chunk;
	unsigned int access;
	struct ibv_device *on;
	bool no_memlock;
	struct proc proc;
};

/* Each opens its device, and then they all start to register. */
void crew_start(struct task *tasks, int count);
/* Until they have all done so */
void crew_wait(struct task *tasks, int count);
void crew_register(struct task *tasks, int count);
/* Each runs check_bytes() on its last MR. */
void crew_check(struct task *tasks, int count);
void crew_kill(struct task *tasks, int count);

/* A shared mapping of a new memfd, with pseudo-random bytes */
char *new_memory(size_t length);
/* Waits until nothing is pinned, and returns the milliseconds that took. */
long wait_for_no_pins(void);

#endif /* TESTS_SHIM_CREW_H */
