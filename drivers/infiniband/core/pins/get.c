// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Getting the pages of a range, from pieces where that is possible.
 * See Documentation/infiniband/shared_pins.rst.
 *
 *  1. Cover the range with pieces that lie inside it, and make empty ones for
 *     the gaps. That settles the charge before anything is faulted in.
 *  2. Pin each empty piece that nobody else has claimed. Those who start
 *     together thus divide the work.
 *  3. Check each of the others, once it is filled.
 *
 * A claim only saves work. Whoever tires of waiting, or cannot show that a piece
 * is right, pins the pages as well, and then compares. So nobody depends on
 * another, and what is pinned twice for a moment does not stay so.
 */
#include <linux/capability.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "set.h"

/* How long one registration waits for all others together */
#define PATIENCE (3 * HZ / 2)

struct getter {
	const struct ib_pins_request *request;
	struct ib_pins *pins;
	struct ib_pin_taker taker;
	long parts_left;
	unsigned long deadline;
	unsigned long probed;
};

static unsigned long first_page(const struct ib_pins_request *request)
{
	return untagged_addr(request->address) & PAGE_MASK;
}

static unsigned long end_of_pages(const struct ib_pins_request *request)
{
	return PAGE_ALIGN(untagged_addr(request->address) + request->length);
}

static bool has_keys(const struct ib_pins_request *request)
{
	unsigned long address = first_page(request), end = end_of_pages(request);
	struct ib_pin_run run;
	unsigned long runs;

	for (runs = 0; address != end; address += ib_pin_key_pages(&run.key) << PAGE_SHIFT)
		if (++runs > request->max_runs ||
		    !ib_pin_find_run(&run, address, end, request->gup_flags) ||
		    (request->files_only && !run.key.is_file))
			return false;
	return true;
}

/* Whether this is memory that ib_pins_get() can share. Nothing is pinned. */
bool ib_pins_have_keys(const struct ib_pins_request *request)
{
	bool ret;

	if (mmap_read_lock_killable(current->mm))
		return false;
	ret = has_keys(request);
	mmap_read_unlock(current->mm);
	return ret;
}
EXPORT_SYMBOL_GPL(ib_pins_have_keys);

/*
 * How many pages a new piece at @address may have. A page that is only partly in
 * the range gets a piece of its own, as the next slice of a buffer has it too.
 */
static unsigned long new_pages(unsigned long address, unsigned long first, unsigned long after)
{
	if (address < first || after - address < PAGE_SIZE)
		return 1;
	return (after - address) >> PAGE_SHIFT;
}

static int cover_run(struct getter *getter, const struct ib_pin_run *run, unsigned long address)
{
	unsigned long first = untagged_addr(getter->request->address);
	unsigned long after = first + getter->request->length;
	struct ib_pin_key key = run->key;
	struct ib_pins_part *part;

	while (key.start != run->key.end) {
		unsigned long npages = min(run->key.end - key.start,
					   IB_PIN_MAX_PAGES - key.start % IB_PIN_MAX_PAGES);
		struct ib_pin_use *use;

		key.end = key.start + npages;
		npages = min(npages, new_pages(address, first, after));
		/* Anybody who can read a file can cut it into tiny pieces. */
		if (getter->parts_left-- > 0)
			use = ib_pin_take_first(&getter->taker, &key, key.start + npages);
		else
			use = ib_pin_take_exact(&getter->taker, &key, false);
		part = ib_pins_add(getter->pins, use);
		if (IS_ERR(part))
			return PTR_ERR(part);
		part->address = address;
		part->rank = run->rank;
		part->anonymous = run->anonymous;

		address += ib_pin_key_pages(&use->piece->key) << PAGE_SHIFT;
		key.start = use->piece->key.end;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	return 0;
}

static int cover(struct getter *getter)
{
	const struct ib_pins_request *request = getter->request;
	unsigned long address = first_page(request), end = end_of_pages(request);
	struct ib_pin_run run;
	int ret;

	ret = mmap_read_lock_killable(current->mm);
	if (ret)
		return ret;

	if (!has_keys(request))
		ret = -EOPNOTSUPP;
	for (; !ret && address != end; address += ib_pin_key_pages(&run.key) << PAGE_SHIFT) {
		ib_pin_find_run(&run, address, end, request->gup_flags);
		ret = cover_run(getter, &run, address);
	}

	mmap_read_unlock(current->mm);
	return ret;
}

/* Offer pinned pages to a piece. If it now has the same, they are no longer the caller's. */
static bool settle(struct getter *getter, struct ib_pin_piece *piece,
		   struct ib_pin_extents *extents, unsigned long seq)
{
	bool filled = ib_pin_piece_fill(piece, extents);

	if (!filled && !ib_pin_extents_equal(&piece->extents, extents))
		return false;

	ib_pin_watch_trust(&piece->watch, seq, getter->request->gup_flags & FOLL_WRITE);
	if (filled)
		getter->pins->fresh += ib_pin_key_pages(&piece->key);
	else
		ib_pin_extents_put(extents, false);
	return true;
}

/*
 * Exchange a piece for one that has @extents. Others may be doing the same, so
 * look once for theirs. If a piece is right for its file, it is the caller's
 * mapping that has changed, and others must go on finding that piece.
 */
static int exchange(struct getter *getter, struct ib_pins_part *part,
		    struct ib_pin_extents *extents)
{
	struct ib_pin_piece *piece = part->use->piece;
	struct ib_pin_key key = piece->key;
	struct ib_pin_use *use;
	bool looked = false;

	do {
		bool stale = !key.is_file ||
			     !ib_pin_extents_in_file(&piece->extents, key.object, key.start);

		if (stale)
			ib_pin_piece_hide(piece);
		ib_pin_use_put(part->use);
		part->use = NULL;

		use = ib_pin_take_exact(&getter->taker, &key, looked || !stale);
		if (IS_ERR(use)) {
			ib_pin_extents_put(extents, false);
			return PTR_ERR(use);
		}
		part->use = use;
		piece = use->piece;
		looked = true;
	} while (!settle(getter, piece, extents, 0));

	wake_up_all(&piece->wait);
	return 0;
}

/*
 * A process is charged for a piece once, so only one of its threads may pin that
 * range at a time. The others would stall on the same pages, and need no deadline.
 */
static bool start_pinning(struct ib_pin_use *use)
{
	return !atomic_cmpxchg(&use->pinning, 0, 1);
}

static void stop_pinning(struct ib_pin_use *use)
{
	atomic_set(&use->pinning, 0);
	wake_up_all(&use->piece->wait);
}

static bool claim(struct ib_pins_part *part)
{
	struct ib_pin_piece *piece = part->use->piece;
	unsigned int rank = READ_ONCE(piece->claim);

	if (rank >= part->rank || ib_pin_piece_is_filled(piece) || !start_pinning(part->use))
		return false;
	if (cmpxchg(&piece->claim, rank, part->rank) == rank)
		return true;
	stop_pinning(part->use);
	return false;
}

/* Really pin a part's pages, and leave it with a piece that has them. This stops pinning. */
static int pin_part(struct getter *getter, struct ib_pins_part *part, bool claimed)
{
	struct ib_pin_piece *piece = part->use->piece;
	unsigned long npages = ib_pin_key_pages(&piece->key), seq;
	bool own_faults = claimed && part->anonymous;
	struct ib_pin_extents extents;
	bool settled;
	int ret;

	if (!piece->key.is_file && (!claimed || ib_pin_watch_is_cheap(getter->pins->npages)))
		ib_pin_watch_insert(&piece->watch, part->address, npages);
	seq = ib_pin_watch_begin(&piece->watch);

	if (own_faults)
		WRITE_ONCE(piece->watch.pinner, current);
	ret = ib_pin_extents_get(&extents, part->address, npages, getter->request->gup_flags);
	if (own_faults)
		WRITE_ONCE(piece->watch.pinner, NULL);

	settled = !ret && settle(getter, piece, &extents, seq);
	if (ret && claimed)
		cmpxchg(&piece->claim, part->rank, 0);
	stop_pinning(part->use);

	part->checked = true;
	return ret || settled ? ret : exchange(getter, part, &extents);
}

static bool claim_ended(const struct ib_pins_part *part)
{
	const struct ib_pin_piece *piece = part->use->piece;

	return ib_pin_piece_is_filled(piece) ||
	       (READ_ONCE(piece->claim) < part->rank && !atomic_read(&part->use->pinning));
}

static int check_part(struct getter *getter, struct ib_pins_part *part)
{
	struct ib_pin_piece *piece = part->use->piece;

	for (;;) {
		bool filled = ib_pin_piece_is_filled(piece);
		long left = getter->deadline - jiffies;

		if (filled && ib_pin_piece_is_mapped(piece, part->address,
						     getter->request->gup_flags, &getter->probed))
			return 0;
		if (claim(part))
			return pin_part(getter, part, true);
		if ((filled || left <= 0) && start_pinning(part->use))
			return pin_part(getter, part, false);

		if (filled || left <= 0)
			left = wait_event_killable(piece->wait, !atomic_read(&part->use->pinning));
		else
			left = wait_event_killable_timeout(piece->wait, claim_ended(part), left);
		if (left < 0)
			return -EINTR;
	}
}

static int get(struct getter *getter)
{
	struct ib_pins_part *part;
	int ret;

	ret = cover(getter);
	if (ret)
		return ret;

	list_for_each_entry(part, &getter->pins->parts, entry) {
		ret = claim(part) ? pin_part(getter, part, true) : 0;
		if (ret)
			return ret;
	}

	getter->deadline = jiffies + PATIENCE;
	list_for_each_entry_reverse(part, &getter->pins->parts, entry) {
		ret = part->checked ? 0 : check_part(getter, part);
		if (ret)
			return ret;
		if (getter->request->writable)
			WRITE_ONCE(part->use->piece->dirty, true);
		cond_resched();
	}
	return 0;
}

/**
 * ib_pins_get - Get the pages that pinning would, and charge the caller's mm
 * @request: Which, and how
 *
 * Return: A set for ib_pins_put(), or ERR_PTR(-EOPNOTSUPP) if this memory cannot
 * be shared, or another ERR_PTR(). Pinning it plainly may give a different error
 * or none, so that is how to find the right one.
 */
struct ib_pins *ib_pins_get(const struct ib_pins_request *request)
{
	struct getter getter = {
		.request = request,
		.pins = ib_pins_alloc(),
		.taker.account = &current->mm->pinned_vm,
		.taker.limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT,
		.parts_left = 2 * request->max_runs + PFN_DOWN(request->length) / IB_PIN_MAX_PAGES,
		.probed = ULONG_MAX,
	};
	int ret;

	if (!getter.pins)
		return ERR_PTR(-ENOMEM);

	/* Lacking the capability denies nothing yet, so it is not worth auditing. */
	if (ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK))
		getter.taker.limit = ULONG_MAX;

	ret = get(&getter);
	ib_pin_taker_destroy(&getter.taker);
	if (ret) {
		ib_pins_put(getter.pins);
		return ERR_PTR(ret);
	}

	getter.pins->mm = current->mm;
	mmgrab(current->mm);
	atomic_long_add(getter.pins->npages, &ib_pins_registered);
	return getter.pins;
}
EXPORT_SYMBOL_GPL(ib_pins_get);
