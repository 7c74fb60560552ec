/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_CORE_UMEM_CHARGE_H
#define _RDMA_CORE_UMEM_CHARGE_H

#include <linux/slab.h>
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

/**
 * struct ib_umem_pinned - A umem that is neither on-demand nor a dma-buf
 * @umem: What drivers see. It is first, as the whole is freed by its address.
 * @user: Who is charged for it, with a reference, or NULL
 * @pages: That charge. ib_umem_find_best_pgsz() can change ib_umem_num_pages().
 */
struct ib_umem_pinned {
	struct ib_umem umem;
	struct user_struct *user;
	unsigned long pages;
};

static inline struct ib_umem *ib_umem_alloc_pinned(void)
{
	struct ib_umem_pinned *pinned = kzalloc_obj(*pinned, GFP_KERNEL);

	return pinned ? &pinned->umem : NULL;
}

static inline struct ib_umem_pinned *to_umem_pinned(struct ib_umem *umem)
{
	return container_of(umem, struct ib_umem_pinned, umem);
}

void ib_umem_payer_init(struct ib_umem_payer *payer);
void ib_umem_payer_destroy(struct ib_umem_payer *payer);

int ib_umem_charge(struct ib_umem *umem, const struct ib_umem_payer *payer);
int ib_umem_charge_new(struct ib_umem *umem);
void __ib_umem_uncharge(struct ib_umem *umem);

static inline void ib_umem_uncharge(struct ib_umem *umem)
{
	if (to_umem_pinned(umem)->user)
		__ib_umem_uncharge(umem);
}

#endif /* _RDMA_CORE_UMEM_CHARGE_H */
