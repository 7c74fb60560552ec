/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_PINS_PIECE_H
#define _RDMA_PINS_PIECE_H

#include <linux/rbtree.h>
#include <linux/wait.h>

#include "extent.h"
#include "watch.h"

/**
 * struct ib_pin_key - Where pages are to be found
 * @object: An address_space or an mm_struct. It is not held, and only compared.
 * @start: The first page's index in that file, or its address in pages
 * @end: The same for the page after the last
 * @is_file: Which of the two @object is
 */
struct ib_pin_key {
	const void *object;
	unsigned long start;
	unsigned long end;
	bool is_file;
};

/**
 * struct ib_pin_piece - Pages that are pinned once for all their users
 * @node: In the tree of all pieces, unless it is known to be stale
 * @key: What it is found by. That is a hint, and no proof of what it has.
 * @uses: A struct ib_pin_use for each account. The piece goes with the last.
 * @extents: Its pages, once it is filled. They never change.
 * @filled: It has @extents
 * @dirty: Some user could write
 * @claim: The rank of whoever is filling it, or 0
 * @wait: Woken when it is filled, or somebody stops pinning it
 * @watch: For a piece of a private mapping
 */
struct ib_pin_piece {
	struct rb_node node;
	struct ib_pin_key key;
	struct rb_root uses;
	struct ib_pin_extents extents;
	bool filled;
	bool dirty;
	unsigned int claim;
	wait_queue_head_t wait;
	struct ib_pin_watch watch;
};

/**
 * struct ib_pin_use - All the uses of one piece that are charged to one account
 * @node: In the piece's tree of uses
 * @piece: The piece
 * @account: A count of pages, or NULL
 * @count: How many uses
 * @pinning: One of them is pinning the piece's range, which the charge covers
 */
struct ib_pin_use {
	struct rb_node node;
	struct ib_pin_piece *piece;
	atomic_long_t *account;
	unsigned long count;
	atomic_t pinning;
};

/**
 * struct ib_pin_taker - One who takes uses
 * @account: The count of pages to charge, which outlives the uses, or NULL
 * @limit: The most that it may reach
 * @piece: A spare, as nothing can be allocated under the lock. It starts as NULL.
 * @use: Likewise
 */
struct ib_pin_taker {
	atomic_long_t *account;
	unsigned long limit;
	struct ib_pin_piece *piece;
	struct ib_pin_use *use;
};

/* The pages of all pieces that are filled */
extern atomic_long_t ib_pin_piece_pages;

static inline unsigned long ib_pin_key_pages(const struct ib_pin_key *key)
{
	return key->end - key->start;
}

static inline bool ib_pin_piece_is_filled(const struct ib_pin_piece *piece)
{
	/* Pairs with ib_pin_piece_fill(), so that the extents can be read. */
	return smp_load_acquire(&piece->filled);
}

struct ib_pin_use *ib_pin_take_first(struct ib_pin_taker *taker, const struct ib_pin_key *within,
				     unsigned long new_end);
struct ib_pin_use *ib_pin_take_exact(struct ib_pin_taker *taker, const struct ib_pin_key *key,
				     bool alone);
struct ib_pin_use *ib_pin_take_piece(struct ib_pin_taker *taker, struct ib_pin_piece *piece);
void ib_pin_taker_destroy(struct ib_pin_taker *taker);
void ib_pin_use_put(struct ib_pin_use *use);

bool ib_pin_piece_fill(struct ib_pin_piece *piece, const struct ib_pin_extents *extents);
void ib_pin_piece_hide(struct ib_pin_piece *piece);

#endif /* _RDMA_PINS_PIECE_H */
