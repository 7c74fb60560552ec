// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Registering pages that are already pinned and charged for.
 *
 * A driver's reg_user_mr() takes an address, and makes its own umem. So the pages
 * are lent to the calling task, and the umem that it makes for that range has them.
 */
#include <rdma/ib_verbs.h>

#include "copy.h"
#include "loan.h"

struct loan {
	struct list_head entry;
	struct task_struct *task;
	u64 start;
	u64 length;
	const struct ib_pins *pins;
	const struct ib_pins *copy;
};

static DEFINE_SPINLOCK(loans_lock);
static LIST_HEAD(loans);

static struct loan *find_loan(void)
{
	struct loan *loan, *found = NULL;

	/* The caller's own loan, if it has one, keeps the list from being empty. */
	if (likely(list_empty(&loans)))
		return NULL;

	spin_lock(&loans_lock);
	list_for_each_entry(loan, &loans, entry)
		if (loan->task == current)
			found = loan;
	spin_unlock(&loans_lock);
	return found;
}

/* As ib_umem_get_pins(), with what ib_reg_pins() lends. Nobody is charged. */
bool ib_umem_borrow_pins(struct ib_umem *umem)
{
	struct loan *loan = find_loan();

	if (!loan || loan->copy || loan->start != umem->address || loan->length != umem->length ||
	    !ib_umem_use_pins(umem, ib_pins_copy(loan->pins, NULL, 0)))
		return false;

	loan->copy = to_umem_pinned(umem)->pins;
	return true;
}
EXPORT_SYMBOL_GPL(ib_umem_borrow_pins);

/**
 * ib_reg_pins - Register an MR that has the pages of a set, and is charged to nobody
 * @pd: Its PD
 * @pins: The set, from ib_pins_get() with at least these rights
 * @start: The address that it was for
 * @length: The length that it was for
 * @iova: The MR's
 * @access: The MR's
 * @copy: Set to the MR's own set, which lasts as long as it does
 *
 * Return: The MR, or an ERR_PTR().
 */
struct ib_mr *ib_reg_pins(struct ib_pd *pd, const struct ib_pins *pins, u64 start, u64 length,
			  u64 iova, int access, const struct ib_pins **copy)
{
	struct loan loan = { .task = current, .start = start, .length = length, .pins = pins };
	struct ib_mr *mr;

	spin_lock(&loans_lock);
	list_add(&loan.entry, &loans);
	spin_unlock(&loans_lock);

	mr = ib_reg_user_mr(pd, start, length, iova, access);

	spin_lock(&loans_lock);
	list_del(&loan.entry);
	spin_unlock(&loans_lock);

	/* The umem ran out of memory and pinned for itself, or restrack has lost the MR. */
	if (!IS_ERR(mr) && (!loan.copy || !mr->res.valid)) {
		ib_dereg_mr(mr);
		return ERR_PTR(-ENOMEM);
	}
	*copy = loan.copy;
	return mr;
}
EXPORT_SYMBOL_GPL(ib_reg_pins);
