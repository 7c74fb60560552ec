// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A pinned page of a private mapping is exclusive to its mm, and stays at its
 * address until an MMU notifier is told otherwise.
 *
 * Most events change no pinned page: migration, NUMA balancing and KSM all ask
 * before they find the pin. So an event only withdraws trust. Whoever then pins
 * the same pages again restores it.
 */
#include <linux/sched.h>

#include "watch.h"

enum {
	WATCH_INSERTING,
	WATCH_INSERTED,
	/* The pages have been pinned with FOLL_WRITE. */
	WATCH_WRITABLE,
};

/* Pinning this many pages costs about 20 times what mm_take_all_locks() does for a VMA. */
#define PAGES_PER_VMA 64

static bool watch_invalidate(struct mmu_interval_notifier *notifier,
			     const struct mmu_notifier_range *range, unsigned long seq)
{
	struct ib_pin_watch *watch = container_of(notifier, struct ib_pin_watch, notifier);

	switch (range->event) {
	case MMU_NOTIFY_PROTECTION_VMA:
	case MMU_NOTIFY_PROTECTION_PAGE:
	case MMU_NOTIFY_SOFT_DIRTY:
		break;
	default:
		/*
		 * The pinner's own faults replace only pages that it has yet to pin.
		 * That is not so of a file, whose fault may carry out a truncation.
		 */
		if (READ_ONCE(watch->pinner) != current)
			mmu_interval_set_seq(notifier, seq);
	}
	return true;
}

static const struct mmu_interval_notifier_ops watch_ops = {
	.invalidate = watch_invalidate,
};

/*
 * An mm's first notifier locks each of its VMAs. Tell whether that is lost in
 * the cost of pinning @npages, which may never be registered again.
 */
bool ib_pin_watch_is_cheap(unsigned long npages)
{
	return mm_has_notifiers(current->mm) ||
	       npages / PAGES_PER_VMA >= READ_ONCE(current->mm->map_count);
}

/* Any pending signal can fail this. The pages are then not trusted, and the next caller tries. */
void ib_pin_watch_insert(struct ib_pin_watch *watch, unsigned long address, unsigned long npages)
{
	if (test_and_set_bit(WATCH_INSERTING, &watch->flags))
		return;

	if (mmu_interval_notifier_insert(&watch->notifier, current->mm, address,
					 npages << PAGE_SHIFT, &watch_ops)) {
		clear_bit_unlock(WATCH_INSERTING, &watch->flags);
		return;
	}
	/* Pairs with ib_pin_watch_begin(), which then finds a whole notifier. */
	smp_mb__before_atomic();
	set_bit(WATCH_INSERTED, &watch->flags);
}

void ib_pin_watch_remove(struct ib_pin_watch *watch)
{
	if (test_bit(WATCH_INSERTED, &watch->flags))
		mmu_interval_notifier_remove(&watch->notifier);
}

/* Call this before pinning. Return a sequence for ib_pin_watch_trust(). */
unsigned long ib_pin_watch_begin(struct ib_pin_watch *watch)
{
	if (!test_bit_acquire(WATCH_INSERTED, &watch->flags))
		return 0;
	return mmu_interval_read_begin(&watch->notifier);
}

/* Pinning gave the watched pages. If two callers race, either's @seq is right. */
void ib_pin_watch_trust(struct ib_pin_watch *watch, unsigned long seq, bool write)
{
	if (write)
		set_bit(WATCH_WRITABLE, &watch->flags);
	if (seq)
		WRITE_ONCE(watch->trusted, seq);
}

bool ib_pin_watch_is_trusted(struct ib_pin_watch *watch, bool write)
{
	unsigned long seq = READ_ONCE(watch->trusted);

	return seq && !mmu_interval_check_retry(&watch->notifier, seq) &&
	       (!write || test_bit(WATCH_WRITABLE, &watch->flags));
}
