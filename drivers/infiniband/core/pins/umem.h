/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef _RDMA_PINS_UMEM_H
#define _RDMA_PINS_UMEM_H

#include <linux/slab.h>
#include <rdma/ib_umem.h>

/**
 * struct ib_umem_pinned - A umem that is neither on-demand nor a dma-buf
 * @umem: What drivers see. It is first, as the whole is freed by its address.
 * @pins: Its pages, or NULL if it has pinned them for itself
 * @own_pages: How many it has pinned for itself, once it has all
 */
struct ib_umem_pinned {
	struct ib_umem umem;
	struct ib_pins *pins;
	unsigned long own_pages;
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

#ifdef CONFIG_INFINIBAND_SHARED_PINS
bool ib_umem_use_pins(struct ib_umem *umem, struct ib_pins *pins);
bool ib_umem_get_pins(struct ib_umem *umem, unsigned int gup_flags);
void ib_umem_count_own_pins(struct ib_umem *umem);
bool ib_umem_put_pins(struct ib_umem *umem);
#else
static inline bool ib_umem_get_pins(struct ib_umem *umem, unsigned int gup_flags)
{
	return false;
}

static inline void ib_umem_count_own_pins(struct ib_umem *umem)
{
}

static inline bool ib_umem_put_pins(struct ib_umem *umem)
{
	return false;
}
#endif

#endif /* _RDMA_PINS_UMEM_H */
