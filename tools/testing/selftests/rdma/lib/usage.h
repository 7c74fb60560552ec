/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Everything that a call could leave behind. Reading it takes root, and a
 * machine where nothing else pins memory or uses the device.
 */
#ifndef RDMA_LIB_USAGE_H
#define RDMA_LIB_USAGE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "dev.h"
#include "nldev.h"

/**
 * struct meter - What usage_read() needs. It stays valid across fork().
 * @uid: A user that nothing else runs as, for drop_privileges()
 * @ring: An io_uring of that user's, which shares the user's locked_vm
 * @ring_pages: What the ring itself is charged
 * @cgroup: Directory of the cgroup that meter_open() moved the caller to
 * @home: Directory of the cgroup that it came from
 */
struct meter {
	uid_t uid;
	int ring;
	long ring_pages;
	char cgroup[64];
	char home[PATH_MAX];
};

/**
 * struct usage - A snapshot. Memory is in pages.
 * @pins: Pinned on the whole machine
 * @locked: The locked_vm of the meter's user, which is its limit less what
 *	remains of its allowance
 * @vm_pin: VmPin of the caller
 * @fds: Open in the caller
 * @contexts: hca_handle in rdma.current
 * @objects: hca_object in rdma.current
 * @res: What "rdma resource" counts
 */
struct usage {
	long pins;
	long locked;
	long vm_pin;
	long fds;
	long contexts;
	long objects;
	struct nldev_counts res;
};

int meter_open(struct meter *meter);
/* The caller must be the last process in the cgroup. */
int meter_close(struct meter *meter);
/* Writes @limits, such as "hca_object=3" or "hca_object=max", to rdma.max. */
int meter_limit(const struct meter *meter, const struct dev *dev, const char *limits);

/* With a NULL @dev, or one that is gone, the device's counts are 0. */
int usage_read(struct usage *usage, const struct meter *meter, const struct dev *dev);
/* Prints each field that differs, as a TAP comment. */
bool usage_equal(const struct usage *expected, const struct usage *seen);

/*
 * Fills in what an adapter takes for itself, and has its driver make whatever
 * it keeps from the first registration on. rxe and siw need none of this.
 */
int usage_calibrate(const struct meter *meter, struct dev *dev);

/* Single fields, or a negative errno. */
long usage_pins(void);
long usage_vm_pin(pid_t pid);
long usage_locked(const struct meter *meter);
/* Pins since boot, whether or not they have been released. */
long usage_pins_taken(void);

#endif /* RDMA_LIB_USAGE_H */
