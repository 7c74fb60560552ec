/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Failing the nth allocation or user copy of this thread. It takes
 * CONFIG_FAILSLAB, CONFIG_FAIL_PAGE_ALLOC, CONFIG_FAULT_INJECTION_USERCOPY and
 * CONFIG_FAULT_INJECTION_DEBUG_FS.
 */
#ifndef RDMA_LIB_FAULT_H
#define RDMA_LIB_FAULT_H

#include <stdbool.h>

#define FAULT_KNOBS 7
/* No call has this many points to fail at. */
#define FAULT_MAX_NTH 1000
/* A slab refill shifts the points after it, so one try could step over one. */
#define FAULT_TRIES 3

/* The thread's fail-nth file, and the settings that fault_restore() puts back. */
struct fault {
	int fd;
	char saved[FAULT_KNOBS][16];
};

/* -ENOENT if the kernel lacks one of those options. */
int fault_open(struct fault *fault);
int fault_restore(const struct fault *fault);

int fault_arm(const struct fault *fault, int nth);
/* Tells whether the fault has happened. */
bool fault_disarm(const struct fault *fault);

#endif /* RDMA_LIB_FAULT_H */
