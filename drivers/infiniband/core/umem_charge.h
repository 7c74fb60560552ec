/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_CORE_UMEM_CHARGE_H
#define _RDMA_CORE_UMEM_CHARGE_H

#include "pins/umem.h"

/**
 * struct ib_umem_payer - Who pays for a pin, as things stood when it was made
 * @user: The pinning process's real user, with a reference
 * @limit: That process's RLIMIT_MEMLOCK, in pages
 * @exempt: That process had CAP_IPC_LOCK
 */
struct ib_umem_payer {
	struct user_struct *user;
	unsigned long limit;
	bool exempt;
};

/**
 * struct ib_user_charge - What a user is charged for one registration
 * @user: Who, with a reference, or NULL if nobody is
 * @pins: If its pins are shared, the copy of them that holds the charge
 * @pages: If not, the charge
 */
struct ib_user_charge {
	struct user_struct *user;
	struct ib_pins *pins;
	unsigned long pages;
};

/* Every pinned umem is the start of one of these. */
struct ib_umem_charged {
	struct ib_umem_pinned pinned;
	struct ib_user_charge charge;
};

static inline struct ib_umem *ib_umem_alloc_charged(void)
{
	struct ib_umem_charged *charged = kzalloc_obj(*charged, GFP_KERNEL);

	return charged ? &charged->pinned.umem : NULL;
}

static inline struct ib_user_charge *ib_umem_user_charge(struct ib_umem *umem)
{
	return &container_of(umem, struct ib_umem_charged, pinned.umem)->charge;
}

void ib_umem_payer_init(struct ib_umem_payer *payer);
void ib_umem_payer_destroy(struct ib_umem_payer *payer);

int ib_umem_charge(struct ib_umem *umem, const struct ib_umem_payer *payer);
int ib_user_charge_new(struct ib_user_charge *charge, const struct ib_pins *pins,
		       unsigned long npages);
void __ib_user_uncharge(struct ib_user_charge *charge);

static inline int ib_umem_charge_new(struct ib_umem *umem)
{
	return ib_user_charge_new(ib_umem_user_charge(umem), to_umem_pinned(umem)->pins,
				  ib_umem_num_pages(umem));
}

static inline void ib_user_uncharge(struct ib_user_charge *charge)
{
	if (charge->user)
		__ib_user_uncharge(charge);
}

static inline void ib_umem_uncharge(struct ib_umem *umem)
{
	ib_user_uncharge(ib_umem_user_charge(umem));
}

#endif /* _RDMA_CORE_UMEM_CHARGE_H */
