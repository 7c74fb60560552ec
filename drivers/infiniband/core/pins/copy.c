// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A second set of the same pieces, which charges them to another account.
 */
#include "copy.h"

/**
 * ib_pins_copy - Use the pieces of a set again
 * @pins: The set
 * @account: A count of pages, which is charged for those pieces that it is not
 *	charged for already, or NULL. The caller keeps it until the copy is put.
 * @limit: The most that it may reach
 *
 * Return: A set for ib_pins_put(), or ERR_PTR(-ENOMEM).
 */
struct ib_pins *ib_pins_copy(const struct ib_pins *pins, atomic_long_t *account,
			     unsigned long limit)
{
	struct ib_pin_taker taker = { .account = account, .limit = limit };
	struct ib_pins *copy = ib_pins_alloc();
	struct ib_pins_part *part;

	if (!copy)
		return ERR_PTR(-ENOMEM);

	list_for_each_entry(part, &pins->parts, entry) {
		if (IS_ERR(ib_pins_add(copy, ib_pin_take_piece(&taker, part->use->piece)))) {
			ib_pins_put(copy);
			copy = ERR_PTR(-ENOMEM);
			break;
		}
		cond_resched();
	}
	ib_pin_taker_destroy(&taker);
	return copy;
}
