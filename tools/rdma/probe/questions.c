// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What the series assumes of the firmware. Each question first does the nearest
 * thing that must work, so that a refusal cannot be put down to something else.
 */
#include <string.h>
#include <unistd.h>

#include "probe.h"

#define PAGE ((uint64_t)getpagesize())
#define GIB (1ULL << 30)
#define SHORT 64
#define ACCESS_RW (ACCESS_ALL & ~IBV_ACCESS_REMOTE_ATOMIC)

static void control(bool works)
{
	if (!works)
		give_up("the control failed");
}

/* @at counts from the key's first byte. */
static bool key_allows(uint32_t key, struct key_attr attr, enum ibv_wr_opcode opcode, int64_t at)
{
	return reaches(attr.domain, opcode, key, attr.address + at, attr.offset + at);
}

static bool allows(struct key_attr attr, enum ibv_wr_opcode opcode, int64_t at)
{
	return key_allows(key_create(attr), attr, opcode, at);
}

static bool carries(struct key_attr attr)
{
	uint32_t key = key_create(attr);

	return key_allows(key, attr, IBV_WR_RDMA_WRITE, 0) &&
	       key_allows(key, attr, IBV_WR_RDMA_READ, attr.length - MESSAGE_BYTES);
}

static struct key_attr with_umr(struct key_attr attr)
{
	attr.umr_en = true;
	return attr;
}

/* A flushed work request has used the doorbell page and the CQ. */
static bool flushes(enum ibv_qp_type type)
{
	struct ibv_cq *cq = need(ibv_create_cq(rig.context, 1, NULL, NULL, 0), "create a CQ");
	struct ibv_qp_init_attr init = { NULL, cq, cq, NULL, { 1, 0, 1, 0, 0 }, type, 1 };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND };
	struct ibv_qp *qp = ibv_create_qp(rig.home.pd, &init);

	if (!qp)
		return false;
	connect_to(qp, qp);
	return !ibv_modify_qp(qp, &attr, IBV_QP_STATE) &&
	       loop_do(&(struct loop){ .cq = cq }, qp, &wr) == IBV_WC_WR_FLUSH_ERR;
}

/* A stock kernel gives uid 0 to the sending end of XRC. */
static bool uid0_qp(void)
{
	struct ibv_device_attr device;

	if (ibv_query_device(rig.context, &device) || !(device.device_cap_flags & IBV_DEVICE_XRC))
		give_up("the device has no XRC to try it with");
	control(flushes(IBV_QPT_RC));
	return flushes(IBV_QPT_XRC_SEND);
}

static bool fixed_key_works(void)
{
	struct key_attr direct = direct_key(0, PAGE, ACCESS_RW);
	struct key_attr indirect = indirect_key(0, PAGE, ACCESS_RW);

	control(carries(with_umr(direct)) && carries(with_umr(indirect)));
	return carries(direct) && carries(indirect);
}

static bool keeps_range(struct key_attr attr)
{
	uint32_t key = key_create(attr);

	control(carries(attr));
	return !key_allows(key, attr, IBV_WR_RDMA_READ, -1) &&
	       !key_allows(key, attr, IBV_WR_RDMA_WRITE, attr.length - MESSAGE_BYTES + 1);
}

static bool indirect_range(void)
{
	return keeps_range(indirect_key(PAGE + SHORT, SHORT, ACCESS_RW));
}

static bool direct_range(void)
{
	return keeps_range(direct_key(PAGE + SHORT, SHORT, ACCESS_RW));
}

static bool indirect_rights(void)
{
	struct key_attr writable = indirect_key(0, PAGE, ACCESS_RW & ~IBV_ACCESS_REMOTE_READ);
	struct key_attr readable = indirect_key(0, PAGE, IBV_ACCESS_REMOTE_READ);

	control(allows(readable, IBV_WR_RDMA_READ, 0) && allows(writable, IBV_WR_RDMA_WRITE, 0));
	return !allows(readable, IBV_WR_RDMA_WRITE, 0) && !allows(writable, IBV_WR_RDMA_READ, 0) &&
	       !allows(writable, IBV_WR_ATOMIC_FETCH_AND_ADD, 0);
}

static bool both_carry_at(uint64_t address)
{
	struct key_attr direct = direct_key(0, PAGE, ACCESS_RW);
	struct key_attr indirect = indirect_key(0, PAGE, ACCESS_RW);

	direct.address = address;
	indirect.address = address;
	return carries(direct) && carries(indirect);
}

static bool top_address(void)
{
	control(both_carry_at(-2 * PAGE));
	return both_carry_at(-PAGE);
}

static bool two_pds(void)
{
	struct key_attr attr = direct_key(0, PAGE, ACCESS_RW);

	control(carries(attr) && carries(attr));
	attr.domain = &rig.other;
	return carries(attr);
}

/* The MR's IOVA is the address of other bytes, which libmlx5 would copy to. */
static bool no_scatter(void)
{
	char *decoy = rig.target + PAGE, before[MESSAGE_BYTES];
	struct ibv_mr *mr = rig_register(&rig.home, rig.target, PAGE, (uintptr_t)decoy,
					 IBV_ACCESS_LOCAL_WRITE);
	struct ibv_sge sge = { (uintptr_t)decoy, MESSAGE_BYTES, mr->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };
	struct loop loop;

	memcpy(before, decoy, sizeof(before));
	loop_open(&loop, &rig.home, MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE);
	control(!ibv_post_recv(loop.far, &wr, &bad) && loop_rdma(&loop, IBV_WR_SEND, 0, 0) &&
		loop_wait(&loop) == IBV_WC_SUCCESS);
	return !memcmp(rig.target, rig.home.buffer->addr, MESSAGE_BYTES) &&
	       !memcmp(decoy, before, sizeof(before));
}

/* A key that repeats the target stands in for a parent that could not be pinned. */
static bool klm_covers(uint32_t parent, uint64_t length)
{
	struct key_attr attr = indirect_key(0, length, ACCESS_RW);

	attr.parent = parent;
	attr.parent_address = 0;
	return reaches(&rig.home, IBV_WR_RDMA_READ, key_create(attr), length - MESSAGE_BYTES,
		       TARGET_BYTES - MESSAGE_BYTES);
}

static bool large_klm(void)
{
	struct key_attr attr = indirect_key(0, TARGET_BYTES, ACCESS_RW);
	uint32_t parent;

	attr.repeats = GIB / TARGET_BYTES;
	parent = key_create(attr);
	control(parent && klm_covers(parent, 2 * TARGET_BYTES));
	return klm_covers(parent, GIB);
}

static bool survives_invalidation(struct key_attr attr)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_LOCAL_INV, .invalidate_rkey = key_create(attr) };
	struct loop loop;

	control(key_allows(wr.invalidate_rkey, attr, IBV_WR_RDMA_READ, 0));
	loop_open(&loop, &rig.home, 0);
	loop_do(&loop, loop.near, &wr);
	loop_close(&loop);
	return key_allows(wr.invalidate_rkey, attr, IBV_WR_RDMA_READ, 0);
}

static bool fixed_key_stays(void)
{
	struct key_attr indirect = indirect_key(0, PAGE, ACCESS_RW);

	control(!survives_invalidation(with_umr(indirect)));
	return survives_invalidation(indirect) &&
	       survives_invalidation(direct_key(0, PAGE, ACCESS_RW));
}

static bool gains_remote_write(uint32_t key)
{
	struct loop loop;

	control(reaches(&rig.home, IBV_WR_RDMA_READ, key, 0, 0) &&
		!reaches(&rig.home, IBV_WR_RDMA_WRITE, key, 0, 0));
	loop_open_raw(&loop, &rig.home);
	loop_add_remote_write(&loop, key);
	loop_close(&loop);
	return reaches(&rig.home, IBV_WR_RDMA_WRITE, key, 0, 0);
}

/* An MR has MTTs and umr_en set, as a long view has. */
static bool loaded_key_stays(void)
{
	unsigned int access = ACCESS_RW & ~IBV_ACCESS_REMOTE_WRITE;

	control(gains_remote_write(key_create(with_umr(indirect_key(0, PAGE, access)))));
	return !gains_remote_write(rig_register(&rig.home, rig.target, PAGE, 0, access)->rkey);
}

static bool window_writes(unsigned int access)
{
	struct ibv_mw *mw = need(ibv_alloc_mw(rig.home.pd, IBV_MW_TYPE_2), "allocate a window");
	struct ibv_mr view = { .pd = mw->pd, .lkey = key_create(direct_key(0, PAGE, access)) };
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_BIND_MW,
		.bind_mw = {
			mw, ibv_inc_rkey(mw->rkey), { &view, 0, PAGE, IBV_ACCESS_REMOTE_WRITE }
		},
	};
	struct loop loop;
	bool writes;

	control(view.lkey);
	loop_open(&loop, &rig.home, 0);
	writes = loop_do(&loop, loop.far, &wr) == IBV_WC_SUCCESS &&
		 loop_rdma(&loop, IBV_WR_RDMA_WRITE, wr.bind_mw.rkey, 0);
	ibv_dealloc_mw(mw);
	loop_close(&loop);
	return writes;
}

static bool window_rights(void)
{
	control(window_writes(IBV_ACCESS_LOCAL_WRITE));
	return !window_writes(IBV_ACCESS_REMOTE_READ);
}

/* Both the same key without atomic rights, and a direct one with them, have to work. */
static bool takes_atomics(struct key_attr attr)
{
	struct key_attr direct = direct_key(attr.offset, attr.length, attr.access);
	struct key_attr plain = attr;

	plain.access &= ~IBV_ACCESS_REMOTE_ATOMIC;
	control(allows(direct, IBV_WR_ATOMIC_FETCH_AND_ADD, 0) && carries(plain));
	return allows(attr, IBV_WR_ATOMIC_FETCH_AND_ADD, 0);
}

static bool indirect_atomics(void)
{
	return takes_atomics(indirect_key(0, PAGE, ACCESS_ALL));
}

static bool relaxed_atomics(void)
{
	struct key_attr attr = indirect_key(0, PAGE, ACCESS_ALL | IBV_ACCESS_RELAXED_ORDERING);

	attr.parent = rig_register(&rig.home, rig.target, PAGE, attr.parent_address,
				   attr.access)->lkey;
	return takes_atomics(attr);
}

static bool unaligned_atomics(void)
{
	return takes_atomics(indirect_key(MESSAGE_BYTES, SHORT + 1, ACCESS_ALL));
}

/* The rig has registered memory, with strict ordering if it could. */
static bool strict_order(void)
{
	return !rig.ordering;
}

static bool devx_in_uid0_pd(void)
{
	struct key_attr attr = direct_key(0, PAGE, ACCESS_RW);

	control(carries(attr));
	attr.domain = &(struct domain){ .pdn = uid0_pd() };
	/* At exit, that PD's context may go first, and would then leak it. */
	return key_is_accepted(attr);
}

static bool crossing_key(void)
{
	struct key_attr attr = direct_key(0, PAGE, ACCESS_RW);

	attr.domain = &rig.other;
	control(carries(attr));
	attr.crossing = true;
	attr.parent = rig_register(&rig.home, rig.target, PAGE, 0, ACCESS_RW)->lkey;
	return carries(attr);
}

const struct question questions[] = {
	{ "uid0-qp", "A QP with uid 0 can use a DEVX context's CQ and UAR", uid0_qp, false },
	{ "fixed-key-works", "A key with umr_en clear carries traffic", fixed_key_works, false },
	{ "fixed-key-stays", "No work request can invalidate such a key", fixed_key_stays, false },
	{ "loaded-key-stays", "No work request can add a right to an MR", loaded_key_stays, false },
	{ "indirect-range", "An indirect key enforces its own range", indirect_range, false },
	{ "indirect-rights", "An indirect key enforces its own rights", indirect_rights, false },
	{ "direct-range", "A direct key enforces its range within a page", direct_range, false },
	{ "top-address", "A key may end at 2^64", top_address, false },
	{ "two-pds", "Keys in two PDs can have the same pages", two_pds, false },
	{ "no-scatter", "Scatter-to-CQE can be turned off", no_scatter, false },
	{ "large-klm", "A KLM may cover 1 GiB", large_klm, false },
	{ "window-rights", "A window cannot write through a read-only key", window_rights, false },
	{ "indirect-atomics", "An indirect key can have atomic rights", indirect_atomics, true },
	{ "relaxed-atomics", "Atomic indirect keys can be relaxed", relaxed_atomics, true },
	{ "unaligned-atomics", "Atomic indirect keys can be unaligned", unaligned_atomics, true },
	{ "strict-order", "A key can do without relaxed ordering", strict_order, true },
	{ "devx-in-uid0-pd", "DEVX can make an object in a PD with uid 0", devx_in_uid0_pd, true },
	{ "crossing-key", "A crossing key reaches host memory in another PD", crossing_key, true },
	{}
};
