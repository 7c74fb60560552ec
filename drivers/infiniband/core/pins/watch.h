/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_PINS_WATCH_H
#define _RDMA_PINS_WATCH_H

#include <linux/mmu_notifier.h>

/**
 * struct ib_pin_watch - Whether pinned pages are still those of a private mapping
 * @notifier: On their addresses, once it has been inserted
 * @flags: See watch.c
 * @trusted: The notifier's sequence when they were last seen to be, or 0
 * @pinner: The task that is pinning anonymous memory for the first time, or NULL
 *
 * It starts as all zeroes.
 */
struct ib_pin_watch {
	struct mmu_interval_notifier notifier;
	unsigned long flags;
	unsigned long trusted;
	struct task_struct *pinner;
};

bool ib_pin_watch_is_cheap(unsigned long npages);
void ib_pin_watch_insert(struct ib_pin_watch *watch, unsigned long address, unsigned long npages);
void ib_pin_watch_remove(struct ib_pin_watch *watch);
unsigned long ib_pin_watch_begin(struct ib_pin_watch *watch);
void ib_pin_watch_trust(struct ib_pin_watch *watch, unsigned long seq, bool write);
bool ib_pin_watch_is_trusted(struct ib_pin_watch *watch, bool write);

#endif /* _RDMA_PINS_WATCH_H */
