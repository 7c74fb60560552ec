// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Charging pinned pages to a user.
 *
 * Every umem counts in its process's mm->pinned_vm, but that bounds nothing
 * once the process has exited and the pin lives on. user->locked_vm lasts as
 * long as the pin does. io_uring, iommufd and MSG_ZEROCOPY draw on it too.
 *
 * A umem is charged at most once, and stays charged until it is unpinned.
 * Pins that several umems share are charged to each user once.
 */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/moduleparam.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>

#include "pins/copy.h"
#include "umem_charge.h"

/* Off by default: MPI jobs rely on each rank having a limit of its own. */
static bool pin_per_user;
module_param(pin_per_user, bool, 0644);
MODULE_PARM_DESC(pin_per_user,
		 "Count all pinned memory against a per-user RLIMIT_MEMLOCK (default: only exported MRs)");

/**
 * ib_umem_payer_init - Record the current process as a payer
 * @payer: To be released with ib_umem_payer_destroy()
 */
void ib_umem_payer_init(struct ib_umem_payer *payer)
{
	payer->user = get_current_user();
	payer->limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;
	/* Lacking the capability denies nothing, so it is not worth auditing. */
	payer->exempt = ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);
}
EXPORT_SYMBOL_GPL(ib_umem_payer_init);

void ib_umem_payer_destroy(struct ib_umem_payer *payer)
{
	free_uid(payer->user);
}
EXPORT_SYMBOL_GPL(ib_umem_payer_destroy);

static int charge_user(struct ib_user_charge *charge, const struct ib_pins *pins,
		       unsigned long npages, const struct ib_umem_payer *payer)
{
	atomic_long_t *locked_vm = &payer->user->locked_vm;
	long locked;

	if (charge->user || payer->exempt)
		return 0;

	if (IS_ENABLED(CONFIG_INFINIBAND_SHARED_PINS) && pins) {
		struct ib_pins *copy = ib_pins_copy(pins, locked_vm, payer->limit);

		if (IS_ERR(copy))
			return PTR_ERR(copy);
		charge->pins = copy;
	} else {
		locked = atomic_long_read(locked_vm);
		do {
			if (locked + npages > payer->limit)
				return -ENOMEM;
		} while (!atomic_long_try_cmpxchg(locked_vm, &locked, locked + npages));
		charge->pages = npages;
	}

	charge->user = get_uid(payer->user);
	return 0;
}

/**
 * ib_umem_charge - Charge a umem's pages, unless they already are
 * @umem: A pinned umem. The caller serializes calls for it.
 * @payer: Who pinned it, which need not be the current process
 *
 * Return: 0, or -ENOMEM if the payer would be over its limit.
 */
int ib_umem_charge(struct ib_umem *umem, const struct ib_umem_payer *payer)
{
	might_sleep();

	return charge_user(ib_umem_user_charge(umem), to_umem_pinned(umem)->pins,
			   ib_umem_num_pages(umem), payer);
}
EXPORT_SYMBOL_GPL(ib_umem_charge);

/* Charge current for registering @pins, or else @npages of its own, if policy says so. */
int ib_user_charge_new(struct ib_user_charge *charge, const struct ib_pins *pins,
		       unsigned long npages)
{
	struct ib_umem_payer payer;
	int ret;

	if (!READ_ONCE(pin_per_user))
		return 0;

	ib_umem_payer_init(&payer);
	ret = charge_user(charge, pins, npages, &payer);
	ib_umem_payer_destroy(&payer);
	return ret;
}
EXPORT_SYMBOL_GPL(ib_user_charge_new);

void __ib_user_uncharge(struct ib_user_charge *charge)
{
	if (IS_ENABLED(CONFIG_INFINIBAND_SHARED_PINS) && charge->pins)
		ib_pins_put(charge->pins);
	else
		atomic_long_sub(charge->pages, &charge->user->locked_vm);
	free_uid(charge->user);
	*charge = (struct ib_user_charge){};
}
EXPORT_SYMBOL_GPL(__ib_user_uncharge);
