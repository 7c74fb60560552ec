/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the tests on the model of an mlx5 adapter share. A failure ends the case. */
#ifndef TESTS_MLX5_FIXTURE_H
#define TESTS_MLX5_FIXTURE_H

#include <sys/mman.h>
#include <rdma-share/verbs.h>

#include "guest/client.h"
#include "lib/conn.h"
#include "lib/mem.h"
#include "lib/usage.h"
#include "lib/util.h"
#include "../tap.h"

#define DEVICE "mlx5_0"
#define PAGE (4 * KB)
#define HUGE_PAGE (2 * MB)
#define GB (1024 * MB)
#define HUGE_PAGES 8
#define KLM_ALIGNMENT 4
/* No command that carries a page list of any size is as short as this. */
#define SHORT_COMMAND 512
#define RELAXED IBV_ACCESS_RELAXED_ORDERING

/* An exported MR at IOVA 0, and an ordinary PD in the same context */
struct shared {
	struct ibv_context *context;
	struct ibv_pd *pd, *other;
	struct ibv_mr *mr;
	char *bytes;
	int fd;
};

/* A connection from @near, in the PD under test, to @far, which has @buffer. */
struct link {
	struct conn near, far;
	struct ibv_mr *buffer;
};

struct ibv_context *open_model(void);
/* Random bytes, in huge pages if @flags is MFD_HUGETLB */
char *new_memory(size_t size, unsigned int flags);
uint64_t below(uint64_t limit);
/* @count pages of @page bytes, each being any of the @file_pages of a new file, or the next */
char *shuffled(size_t page, unsigned int count, unsigned int file_pages, bool cycle);
struct shared share(void *bytes, size_t size, unsigned int access);
struct ibv_mr *view(const struct shared *s, struct ibv_pd *pd, uint64_t offset, uint64_t length,
		    unsigned int access, uint64_t iova);

void link_open(struct link *link, struct ibv_pd *pd, size_t size);
void link_close(struct link *link);
/* The status of an operation by the far end, @at bytes into @mr */
int link_do(struct link *link, enum ibv_wr_opcode opcode, const struct ibv_mr *mr, uint64_t at,
	    uint32_t length);
/* Whether the far end reads @expected there */
bool link_reads(struct link *link, const struct ibv_mr *mr, uint64_t at, const void *expected,
		uint32_t length);
/* The status of an operation on 8 bytes, over a connection of its own */
int try_once(enum ibv_wr_opcode opcode, const struct ibv_mr *mr, uint64_t at);

/* Whether the adapter reorders the DMA of a page through @mr */
bool is_relaxed(const struct ibv_mr *mr);
/* The status of a work request that invalidates @mr, from a QP in its PD */
int invalidate(const struct ibv_mr *mr);

void reload_driver(void);
/* Runs @cases with HUGE_PAGES to spare. Each undoes its own settings of the model. */
int run_model_cases(const struct tap_case *cases);

/* How much @statement makes a counter of the model grow */
#define GROWTH(counter, statement) ({ \
	uint64_t before_ = MODEL_GET(counter); \
	statement; \
	MODEL_GET(counter) - before_; \
})

#endif /* TESTS_MLX5_FIXTURE_H */
