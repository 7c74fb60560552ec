// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Pieces, the tree that finds them, and who is charged for them.
 *
 * Pieces may overlap. The tree is ordered by object, start and end, and holds
 * no reference. A new piece is empty, and any of its users may fill it.
 *
 * One lock covers the tree and all uses. It is a spinlock so that no holder can
 * be throttled or stopped, and nothing under it depends on the size of a piece.
 */
#include <linux/slab.h>

#include "piece.h"

/* Each use has its own scatterlist, and only the charge bounds those. */
#define USES_PER_CHARGE 64
/* How many pieces that stick out of a range to pass over, in search of one inside it */
#define MAX_MISFITS 16

static DEFINE_SPINLOCK(pieces_lock);
static struct rb_root pieces;

atomic_long_t ib_pin_piece_pages;

static struct ib_pin_piece *to_piece(const struct rb_node *node)
{
	return rb_entry_safe(node, struct ib_pin_piece, node);
}

static bool key_before(const struct ib_pin_key *a, const struct ib_pin_key *b)
{
	if (a->object != b->object)
		return a->object < b->object;
	if (a->start != b->start)
		return a->start < b->start;
	return a->end < b->end;
}

static bool piece_before(struct rb_node *a, const struct rb_node *b)
{
	return key_before(&to_piece(a)->key, &to_piece(b)->key);
}

/* Return the longest piece that starts @key and lies in it, and the next in the tree. */
static struct ib_pin_piece *find(const struct ib_pin_key *key, struct ib_pin_piece **above)
{
	struct rb_node *node = pieces.rb_node;
	struct ib_pin_piece *below = NULL;

	lockdep_assert_held(&pieces_lock);

	for (*above = NULL; node;) {
		if (key_before(key, &to_piece(node)->key)) {
			*above = to_piece(node);
			node = node->rb_left;
		} else {
			below = to_piece(node);
			node = node->rb_right;
		}
	}
	if (below && below->key.object == key->object && below->key.start == key->start &&
	    below->key.is_file == key->is_file)
		return below;
	return NULL;
}

/* Where the first piece that lies in @key starts, looking from @piece on */
static unsigned long end_of_gap(const struct ib_pin_key *key, struct ib_pin_piece *piece)
{
	unsigned int i;

	for (i = 0; piece && i < MAX_MISFITS; i++, piece = to_piece(rb_next(&piece->node))) {
		if (piece->key.object != key->object || piece->key.start >= key->end)
			break;
		if (piece->key.end <= key->end)
			return piece->key.start;
	}
	return key->end;
}

static struct ib_pin_use *to_use(const struct rb_node *node)
{
	return rb_entry_safe(node, struct ib_pin_use, node);
}

static int use_compare(struct rb_node *a, const struct rb_node *b)
{
	return (to_use(a)->account > to_use(b)->account) -
	       (to_use(a)->account < to_use(b)->account);
}

static int charge(struct ib_pin_taker *taker, unsigned long npages)
{
	long pages;

	if (!taker->account)
		return 0;

	pages = atomic_long_read(taker->account);
	do {
		if (pages + npages > taker->limit)
			return -ENOMEM;
	} while (!atomic_long_try_cmpxchg(taker->account, &pages, pages + npages));
	return 0;
}

/* What @use is charged for going from its count to the next */
static unsigned long next_charge(const struct ib_pin_use *use)
{
	return use->count % USES_PER_CHARGE ? 0 : ib_pin_key_pages(&use->piece->key);
}

static struct ib_pin_use *take(struct ib_pin_taker *taker, struct ib_pin_piece *piece)
{
	struct ib_pin_use *use;
	int ret;

	lockdep_assert_held(&pieces_lock);

	*taker->use = (struct ib_pin_use){ .piece = piece, .account = taker->account };
	use = to_use(rb_find_add(&taker->use->node, &piece->uses, use_compare)) ?: taker->use;

	ret = charge(taker, next_charge(use));
	if (ret) {
		if (!use->count)
			rb_erase(&use->node, &piece->uses);
		return ERR_PTR(ret);
	}
	if (!use->count++)
		taker->use = NULL;
	return use;
}

static struct ib_pin_use *take_new(struct ib_pin_taker *taker, const struct ib_pin_key *key,
				   bool alone)
{
	struct ib_pin_piece *piece = taker->piece;
	struct ib_pin_use *use;

	piece->key = *key;
	use = take(taker, piece);
	if (IS_ERR(use))
		return use;

	taker->piece = NULL;
	init_waitqueue_head(&piece->wait);
	if (alone)
		RB_CLEAR_NODE(&piece->node);
	else
		rb_add(&piece->node, &pieces, piece_before);
	return use;
}

static bool has_spares(struct ib_pin_taker *taker, bool piece)
{
	if (!taker->use)
		taker->use = kmalloc_obj(*taker->use, GFP_KERNEL_ACCOUNT);
	if (piece && !taker->piece)
		taker->piece = kzalloc_obj(*taker->piece, GFP_KERNEL_ACCOUNT);
	return taker->use && (!piece || taker->piece);
}

void ib_pin_taker_destroy(struct ib_pin_taker *taker)
{
	kfree(taker->use);
	kfree(taker->piece);
}

/**
 * ib_pin_take_first - Use a piece that starts a range, and has no page outside it
 * @taker: Who is charged
 * @within: The range
 * @new_end: If a piece must be made, it ends here at the latest
 *
 * Return: The use, or ERR_PTR(-ENOMEM) for want of memory or of allowance.
 */
struct ib_pin_use *ib_pin_take_first(struct ib_pin_taker *taker, const struct ib_pin_key *within,
				     unsigned long new_end)
{
	struct ib_pin_piece *piece, *above;
	struct ib_pin_key gap = *within;
	struct ib_pin_use *use;

	if (!has_spares(taker, true))
		return ERR_PTR(-ENOMEM);

	spin_lock(&pieces_lock);
	piece = find(within, &above);
	if (piece) {
		use = take(taker, piece);
	} else {
		gap.end = min(end_of_gap(within, above), new_end);
		use = take_new(taker, &gap, false);
	}
	spin_unlock(&pieces_lock);
	return use;
}

/* The same for a piece with just this key. If @alone, it is new, and nobody will find it. */
struct ib_pin_use *ib_pin_take_exact(struct ib_pin_taker *taker, const struct ib_pin_key *key,
				     bool alone)
{
	struct ib_pin_piece *piece, *above;
	struct ib_pin_use *use;

	if (!has_spares(taker, true))
		return ERR_PTR(-ENOMEM);

	spin_lock(&pieces_lock);
	piece = alone ? NULL : find(key, &above);
	if (piece && piece->key.end == key->end)
		use = take(taker, piece);
	else
		use = take_new(taker, key, alone);
	spin_unlock(&pieces_lock);
	return use;
}

/* The same for a piece that the caller keeps meanwhile */
struct ib_pin_use *ib_pin_take_piece(struct ib_pin_taker *taker, struct ib_pin_piece *piece)
{
	struct ib_pin_use *use;

	if (!has_spares(taker, false))
		return ERR_PTR(-ENOMEM);

	spin_lock(&pieces_lock);
	use = take(taker, piece);
	spin_unlock(&pieces_lock);
	return use;
}

static void hide(struct ib_pin_piece *piece)
{
	lockdep_assert_held(&pieces_lock);

	if (!RB_EMPTY_NODE(&piece->node)) {
		rb_erase(&piece->node, &pieces);
		RB_CLEAR_NODE(&piece->node);
	}
}

/* Let nobody else find a piece that is stale. Its users keep it. */
void ib_pin_piece_hide(struct ib_pin_piece *piece)
{
	spin_lock(&pieces_lock);
	hide(piece);
	spin_unlock(&pieces_lock);
}

/* Return true if the piece took over @extents, and false if it already had some. */
bool ib_pin_piece_fill(struct ib_pin_piece *piece, const struct ib_pin_extents *extents)
{
	bool empty;

	spin_lock(&pieces_lock);
	empty = !piece->filled;
	if (empty) {
		piece->extents = *extents;
		/* Pairs with ib_pin_piece_is_filled(). */
		smp_store_release(&piece->filled, true);
	}
	spin_unlock(&pieces_lock);

	if (empty)
		atomic_long_add(ib_pin_key_pages(&piece->key), &ib_pin_piece_pages);
	return empty;
}

static void piece_free(struct ib_pin_piece *piece)
{
	ib_pin_watch_remove(&piece->watch);
	if (piece->filled) {
		ib_pin_extents_put(&piece->extents, piece->dirty);
		atomic_long_sub(ib_pin_key_pages(&piece->key), &ib_pin_piece_pages);
	}
	kfree(piece);
}

/* Drop one use. The last one of a piece unpins it. */
void ib_pin_use_put(struct ib_pin_use *use)
{
	struct ib_pin_piece *piece = use->piece;
	bool last_of_account, last;

	spin_lock(&pieces_lock);
	last_of_account = !--use->count;
	if (use->account)
		atomic_long_sub(next_charge(use), use->account);
	if (last_of_account)
		rb_erase(&use->node, &piece->uses);
	last = RB_EMPTY_ROOT(&piece->uses);
	if (last)
		hide(piece);
	spin_unlock(&pieces_lock);

	if (last_of_account)
		kfree(use);
	if (last)
		piece_free(piece);
}
