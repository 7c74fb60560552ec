/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_CORE_UMEM_CHARGE_H
#define _RDMA_CORE_UMEM_CHARGE_H

#include <rdma/ib_umem.h>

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

void ib_umem_payer_init(struct ib_umem_payer *payer);
void ib_umem_payer_destroy(struct ib_umem_payer *payer);

int ib_umem_charge(struct ib_umem *umem, const struct ib_umem_payer *payer);
int ib_umem_charge_new(struct ib_umem *umem);
void __ib_umem_uncharge(struct ib_umem *umem);

static inline void ib_umem_uncharge(struct ib_umem *umem)
{
	if (umem->charged_user)
		__ib_umem_uncharge(umem);
}

#endif /* _RDMA_CORE_UMEM_CHARGE_H */
