/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */

#ifndef _MLX5_IB_TESTS_FIXTURE_H
#define _MLX5_IB_TESTS_FIXTURE_H

#include "../share.h"
#include "firmware.h"
#include "seam.h"

#define DEVX_UID 0x1234
#define ALL_RIGHTS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | \
		    IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

/* What the calling process has mapped. Each member gets its own page. */
enum { USER_COMMAND, USER_RESPONSE, USER_DOORBELL, USER_QUEUE, USER_PAGES };

/* A device with the driver's real operations, and one DEVX context on it */
struct fixture {
	struct kunit *test;
	struct mlx5_ib_dev *dev;
	struct firmware_stub fw;
	struct mlx5_ib_ucontext context;
	struct mlx5_ib_cq cq;
	struct mlx5_ib_srq default_srq;
	struct uverbs_attr_bundle *attrs;
	struct mm_struct *mm;
	unsigned long user;
};

/*
 * Memory that exists only as DMA addresses: @length bytes, starting @head
 * bytes into the first of @count blocks of 2^@shift bytes.
 */
struct pool {
	unsigned int shift;
	unsigned int count;
	u64 head;
	u64 length;
	u64 *blocks;
	struct scatterlist *sgl;
	unsigned int nents;
};

static inline u64 pool_dma(const struct pool *pool, u64 offset)
{
	offset += pool->head;
	return pool->blocks[offset >> pool->shift] +
	       (offset & (BIT_ULL(pool->shift) - 1));
}

static inline unsigned long user_page(struct fixture *f, int page)
{
	return f->user + page * PAGE_SIZE;
}

int fixture_init(struct kunit *test);
void fixture_exit(struct kunit *test);
struct ib_udata *fixture_udata(struct fixture *f, const void *cmd, size_t size);

struct ib_pd *try_alloc_pd(struct fixture *f, u32 flags);
struct ib_pd *must_alloc_pd(struct fixture *f, u32 flags);
int try_dealloc_pd(struct ib_pd *pd);
void must_dealloc_pd(struct fixture *f, struct ib_pd *pd);

struct pool *pool_alloc(struct fixture *f, unsigned int shift,
			unsigned int count);
void pool_map(struct pool *pool, u64 max_segment);
void pool_free(struct fixture *f, struct pool *pool);

struct ib_mr *try_reg(struct fixture *f, struct ib_pd *pd, struct pool *pool,
		      u64 iova);
struct ib_mr *must_reg(struct fixture *f, struct ib_pd *pd, struct pool *pool,
		       u64 iova);
struct ib_mr *try_view(struct ib_pd *pd, struct ib_mr *parent,
		       const struct ib_mr_view_attr *attr);
struct ib_mr *must_view(struct fixture *f, struct ib_pd *pd,
			struct ib_mr *parent,
			const struct ib_mr_view_attr *attr);
void must_dereg(struct fixture *f, struct ib_mr *mr);

#endif /* _MLX5_IB_TESTS_FIXTURE_H */
