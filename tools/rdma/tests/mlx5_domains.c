// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What registrations in a domain take of the adapter. */
#include "lib/domain.h"
#include "mlx5/fixture.h"

#define PAGES 64
#define SIZE (PAGES * PAGE)
#define MEMBERS 8
#define ATOMIC IBV_ACCESS_REMOTE_ATOMIC

/* A registration, with what it added to the adapter's counters */
struct cost {
	struct ibv_mr *mr;
	int outcome;
	uint64_t entries, commands, refused, umrs;
};

static struct ibv_pd *new_member(void)
{
	static int name;
	struct ibv_pd *pd;

	name = name ?: memfd_create("name", 0);
	pd = rdma_share_open_pd(open_model(), name, RDMA_SHARE_PD_REUSE);
	CHECK(pd);
	return pd;
}

static struct cost enrol(struct ibv_pd *pd, void *bytes, size_t size, unsigned int access)
{
	struct cost cost = {
		.entries = -MODEL_GET(entries_in_use),
		.commands = -MODEL_GET(commands),
		.refused = -MODEL_GET(refused_commands),
		.umrs = -MODEL_GET(umrs),
	};

	cost.mr = ibv_reg_mr_iova2(pd, bytes, size, (uintptr_t)bytes, access);
	cost.outcome = share_outcome(cost.mr);
	cost.entries += MODEL_GET(entries_in_use);
	cost.commands += MODEL_GET(commands);
	cost.refused += MODEL_GET(refused_commands);
	cost.umrs += MODEL_GET(umrs);
	return cost;
}

static char *scattered(void)
{
	return shuffled(PAGE, PAGES, PAGES, true);
}

static uint64_t ordinary_entries(void *bytes, size_t size, unsigned int access)
{
	struct cost cost = enrol(ibv_alloc_pd(open_model()), bytes, size, access);

	CHECK(cost.outcome == REUSE(NOT_ASKED) && !ibv_dereg_mr(cost.mr));
	return cost.entries;
}

static void members_take_one_set_of_entries_and_one_command_each(void)
{
	static const unsigned int rights[] = { ACCESS_RW, ACCESS_RW | RELAXED, ACCESS_ALL };
	char *bytes = scattered();

	for (size_t i = 0; i < sizeof(rights) / sizeof(*rights); i++) {
		uint64_t one = ordinary_entries(bytes, SIZE, rights[i]);
		uint64_t before = MODEL_GET(entries_in_use);
		struct cost costs[MEMBERS];

		for (int member = 0; member < MEMBERS; member++) {
			struct cost cost = enrol(new_member(), bytes, SIZE, rights[i]);

			CHECK(cost.outcome == (member ? REUSE(JOINED) : REUSE(FIRST)));
			CHECK(cost.entries == KLM_ALIGNMENT + (member ? 0 : one));
			CHECK(!member || (cost.commands == 1 && !cost.umrs));
			costs[member] = cost;
		}
		CHECK(is_relaxed(costs[1].mr) == !!(rights[i] & RELAXED));
		CHECK(!try_once(IBV_WR_ATOMIC_FETCH_AND_ADD, costs[1].mr, 8) ==
		      !!(rights[i] & ATOMIC));
		for (int member = 0; member < MEMBERS; member++)
			CHECK(!ibv_dereg_mr(costs[member].mr));
		CHECK(MODEL_GET(entries_in_use) == before);
	}
}

static void huge_pages_stay_huge(void)
{
	char *bytes = shuffled(HUGE_PAGE, 4, 4, true) + HUGE_PAGE / 2;
	uint64_t one = ordinary_entries(bytes, 3 * HUGE_PAGE, ACCESS_RW);
	struct cost cost = enrol(new_member(), bytes, 3 * HUGE_PAGE, ACCESS_RW);

	CHECK(cost.outcome == REUSE(FIRST) && one < PAGES && cost.entries <= one + KLM_ALIGNMENT);
}

/* It costs what it would have without a domain, and the firmware is not troubled. */
static void check_foreseen(char *bytes, size_t size, unsigned int access)
{
	uint64_t one = ordinary_entries(bytes, size, access);
	struct cost cost = enrol(new_member(), bytes, size, access);

	CHECK(cost.outcome == REUSE(DRIVER) && cost.entries == one);
	CHECK(!cost.refused && cost.umrs + cost.commands == 1);
	CHECK(try_once(IBV_WR_RDMA_WRITE, cost.mr, 0) == IBV_WC_SUCCESS);
}

static void relaxed_or_unaligned_atomics_are_ordinary(void)
{
	char *bytes = scattered();

	check_foreseen(bytes, SIZE, ACCESS_ALL | RELAXED);
	check_foreseen(bytes + 8, SIZE - 32, ACCESS_ALL);
	check_foreseen(bytes, SIZE - 8, ACCESS_ALL);
	CHECK(enrol(new_member(), bytes + 32, SIZE - 64, ACCESS_ALL).outcome == REUSE(FIRST));
	CHECK(enrol(new_member(), bytes + 1, SIZE - 2, ACCESS_RW).outcome == REUSE(FIRST));
}

static void capabilities_can_rule_reuse_out(void)
{
	char *bytes = scattered();

	MODEL_SET(no_umr_atomics, 1);
	reload_driver();
	check_foreseen(bytes, SIZE, ACCESS_ALL);
	CHECK(enrol(new_member(), bytes, SIZE, ACCESS_RW).outcome == REUSE(FIRST));
	MODEL_SET(no_umr_atomics, 0);
	MODEL_SET(no_indirect_mkeys, 1);
	reload_driver();
	check_foreseen(bytes, SIZE, ACCESS_RW);
	MODEL_SET(no_indirect_mkeys, 0);
	reload_driver();
}

static void refusal_by_the_firmware_leaves_no_hidden_mr(void)
{
	char *bytes = scattered();
	uint64_t one = ordinary_entries(bytes, SIZE, ACCESS_ALL);
	struct cost cost;

	MODEL_SET(no_indirect_atomics, 1);
	cost = enrol(new_member(), bytes, SIZE, ACCESS_ALL);
	MODEL_SET(no_indirect_atomics, 0);
	CHECK(cost.outcome == REUSE(DRIVER) && cost.entries == one && cost.refused == 1);
	CHECK(try_once(IBV_WR_ATOMIC_FETCH_AND_ADD, cost.mr, 0) == IBV_WC_SUCCESS);
}

static void table_with_room_for_the_mr_alone_is_enough(void)
{
	char *bytes = scattered();
	struct ibv_pd *pd = new_member();
	struct cost cost;

	/* This leaves a key of that size in the driver's cache. */
	ordinary_entries(bytes, SIZE, ACCESS_RW);
	MODEL_SET(table_size, MODEL_GET(entries));
	cost = enrol(pd, bytes, SIZE, ACCESS_RW);
	MODEL_SET(table_size, 0);
	CHECK(cost.outcome == REUSE(MISSED));
	CHECK(try_once(IBV_WR_RDMA_WRITE, cost.mr, 0) == IBV_WC_SUCCESS);
}

static void failed_command_spoils_no_later_registration(void)
{
	char *bytes = scattered();
	struct ibv_pd *pd = new_member();
	struct cost first = enrol(pd, bytes, SIZE, ACCESS_RW), cost;

	MODEL_SET(fail_nth, 1);
	CHECK(enrol(pd, bytes, SIZE, ACCESS_RW).outcome == REUSE(MISSED));
	cost = enrol(pd, bytes, SIZE, ACCESS_RW);
	CHECK(cost.outcome == REUSE(JOINED) && !ibv_dereg_mr(first.mr));

	/* The last key cannot be destroyed, so what is behind it has to stay. */
	MODEL_SET(fail_nth, 1);
	CHECK(ibv_dereg_mr(cost.mr) == EIO);
	CHECK(try_once(IBV_WR_RDMA_WRITE, cost.mr, 0) == IBV_WC_SUCCESS);
	CHECK(!ibv_dereg_mr(cost.mr));
}

static void no_member_can_invalidate_anothers_key(void)
{
	struct ibv_mr *mr = enrol(new_member(), scattered(), SIZE, ACCESS_RW).mr;

	CHECK(mr && invalidate(mr) == IBV_WC_MW_BIND_ERR);
	CHECK(try_once(IBV_WR_RDMA_READ, mr, 0) == IBV_WC_SUCCESS);
}

static void device_that_registers_anew_frees_the_domain(void)
{
	long pins = usage_pins();
	char *bytes = scattered();

	CHECK(enrol(new_member(), bytes, SIZE, ACCESS_RW).outcome == REUSE(FIRST));
	CHECK(enrol(new_member(), bytes, SIZE, ACCESS_RW).outcome == REUSE(JOINED));
	CHECK(!RUN("modprobe", "-r", "mlx5_ib"));
	CHECK(!RUN("mlx5-model-ctl", "--empty") && usage_pins() == pins);

	/* No key of a domain has an ordering that was not asked for. */
	MODEL_SET(relaxed_only, 1);
	CHECK(!RUN("modprobe", "mlx5_ib"));
	CHECK(enrol(new_member(), bytes, SIZE, ACCESS_RW | RELAXED).outcome == REUSE(FIRST));
	CHECK(enrol(new_member(), bytes, SIZE, ACCESS_RW | RELAXED).outcome == REUSE(JOINED));
	CHECK(enrol(new_member(), bytes, SIZE, ACCESS_RW).outcome == -EINVAL);
	MODEL_SET(relaxed_only, 0);
	reload_driver();
}

int main(void)
{
	static const struct tap_case cases[] = {
		TAP_CASE(members_take_one_set_of_entries_and_one_command_each),
		TAP_CASE(huge_pages_stay_huge),
		TAP_CASE(relaxed_or_unaligned_atomics_are_ordinary),
		TAP_CASE(capabilities_can_rule_reuse_out),
		TAP_CASE(refusal_by_the_firmware_leaves_no_hidden_mr),
		TAP_CASE(table_with_room_for_the_mr_alone_is_enough),
		TAP_CASE(failed_command_spoils_no_later_registration),
		TAP_CASE(no_member_can_invalidate_anothers_key),
		TAP_CASE(device_that_registers_anew_frees_the_domain),
		{}
	};

	return run_model_cases(cases);
}
