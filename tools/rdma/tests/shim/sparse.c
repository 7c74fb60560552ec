// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A job that registers part of a large file costs no more under --auto than without. */
#include <sys/stat.h>
#include <sys/syscall.h>
#include <linux/mempolicy.h>

#include "crew.h"
#include "lib/usage.h"
#include "lib/util.h"

#define PART	(4 * MB)

static char *map_all(size_t *size)
{
	struct stat st;

	CHECK(!stat(path, &st));
	*size = st.st_size;
	/* Or hugetlbfs would set pages aside for all of it. */
	return map(NULL, *size, RW, MAP_SHARED | MAP_NORESERVE, 0);
}

static void register_shared(struct ibv_pd *pd, char *addr, size_t length)
{
	CHECK(ibv_reg_mr(pd, addr, length, ACCESS_RW) && strstr(said(), ": shared "));
}

static void allocates_only_its_part(void)
{
	struct stat st;
	size_t size;

	register_shared(new_pd(device), map_all(&size) + PART, PART);
	CHECK(!stat(path, &st) && st.st_blocks * 512 == PART);
}

static void punched_rounds_pin_only_their_parts(void)
{
	struct ibv_pd *pd = new_pd(device);
	size_t size;
	char *addr = map_all(&size);

	wait_for_no_pins();
	for (size_t end = PART; end <= 6 * PART; end += PART) {
		register_shared(pd, addr + end - PART, PART);
		CHECK(!madvise(addr + end, size - end, MADV_REMOVE));
		CHECK(usage_pins() == (long)(end / PAGE));
	}
}

static void each_half_is_on_its_ranks_node(void)
{
	struct task ranks[2];
	size_t size;
	char *addr = map_all(&size);
	int node;

	for (int i = 0; i < 2; i++) {
		unsigned long nodes = 1UL << i;

		CHECK(!syscall(SYS_set_mempolicy, MPOL_BIND, &nodes, 8 * sizeof(nodes)));
		ranks[i] = (struct task){ .addr = addr + i * size / 2, .length = size / 2,
					  .access = ACCESS_RW };
		crew_register(ranks + i, 1);
	}
	CHECK(!strstr(said(), "passed on"));
	for (size_t at = 0; at < size; at += PAGE) {
		CHECK(!syscall(SYS_get_mempolicy, &node, NULL, 0, addr + at,
			       MPOL_F_NODE | MPOL_F_ADDR));
		CHECK(node == (at >= size / 2));
	}
}

/* Each needs a new, empty file. */
const struct tap_case sparse_cases[] = {
	TAP_CASE(allocates_only_its_part),
	TAP_CASE(punched_rounds_pin_only_their_parts),
	TAP_CASE(each_half_is_on_its_ranks_node),
	{}
};
