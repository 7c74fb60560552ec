/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An administrator who never stops looking: a process that dumps the PDs, MRs, CQs
 * and QPs of a device, and reads the fdinfo of its parent. Reading fdinfo holds
 * the file for a moment, so the last close of one may happen in the watcher.
 */
#ifndef RDMA_LIB_WATCHER_H
#define RDMA_LIB_WATCHER_H

#include <stdatomic.h>
#include <stdint.h>

#include "proc.h"

/**
 * struct watcher - Shared with the watching process
 * @proc: That process
 * @index: The device to dump, which may be removed or changed at any time
 * @dumps: How many listed a PD, an MR, a CQ or a QP
 * @infos: How many fdinfo files named a shared object
 */
struct watcher {
	struct proc proc;
	atomic_uint index;
	atomic_uint dumps;
	atomic_uint infos;
};

/* Returns NULL on failure. */
struct watcher *watcher_start(uint32_t index);
/* Until it has seen a shared object again, both in a dump and in fdinfo. */
int watcher_wait(struct watcher *w);
/* Fails if the watcher met an error. */
int watcher_stop(struct watcher *w);

#endif /* RDMA_LIB_WATCHER_H */
