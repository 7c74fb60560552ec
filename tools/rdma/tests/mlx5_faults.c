// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Firmware that fails, runs out of room, or goes away. */
#include <string.h>

#include "mlx5/fixture.h"

#define SIZE (8 * PAGE)

struct life {
	struct shared s;
	struct ibv_mr *indirect, *direct;
};

enum step {
	ALLOC_PD, REGISTER, VIEW_INDIRECT, VIEW_DIRECT, DESTROY_DIRECT, DESTROY_INDIRECT, STEPS
};

static bool take_step(struct life *l, enum step step)
{
	struct shared *s = &l->s;

	switch (step) {
	case ALLOC_PD:
		s->pd = rdma_share_alloc_pd(s->context);
		return s->pd;
	case REGISTER:
		s->mr = ibv_reg_mr_iova2(s->pd, s->bytes, SIZE, 0, ACCESS_RW);
		s->fd = s->mr ? rdma_share_export_mr(s->mr) : -1;
		return s->fd >= 0;
	case VIEW_INDIRECT:
		l->indirect = rdma_share_view_mr(s->pd, s->fd, NULL, NULL, NULL);
		return l->indirect;
	case VIEW_DIRECT:
		l->direct = rdma_share_view_mr(s->other, s->fd, NULL, NULL, NULL);
		return l->direct;
	case DESTROY_DIRECT:
		return !ibv_dereg_mr(l->direct);
	default:
		return !ibv_dereg_mr(l->indirect);
	}
}

/* A step that fails changes nothing: above all, it unpins no page that is in use. */
static void each_failed_command_unwinds(void)
{
	struct life l = { .s.bytes = new_memory(SIZE, 0) };

	/* Then the first registration sets up the driver's own queues too. */
	reload_driver();
	l.s.context = open_model();
	l.s.other = ibv_alloc_pd(l.s.context);
	for (enum step step = 0; step < STEPS; step++) {
		uint64_t entries = MODEL_GET(entries_in_use), pds = MODEL_GET(pds), nth;
		long pins = usage_pins();

		for (nth = 1; MODEL_SET(fail_nth, nth), !take_step(&l, step); nth++) {
			CHECK(!MODEL_GET(fail_nth));
			CHECK(MODEL_GET(entries_in_use) == entries && MODEL_GET(pds) == pds);
			CHECK(usage_pins() == pins);
		}
		/* It did not succeed by ignoring a failure, and it did have a command. */
		CHECK(MODEL_GET(fail_nth) && nth > 1);
		MODEL_SET(fail_nth, 0);
	}
	CHECK(!close(l.s.fd) && !ibv_dereg_mr(l.s.mr));
	CHECK(!ibv_dealloc_pd(l.s.pd) && !ibv_dealloc_pd(l.s.other));
	CHECK(!MODEL_GET(entries_in_use));
}

static void view_that_cannot_be_destroyed_still_works(void)
{
	struct shared s = share(new_memory(SIZE, 0), SIZE, ACCESS_RW);
	struct ibv_mr *mr = view(&s, s.other, 0, SIZE, ACCESS_RW, 0);
	struct link link;

	CHECK(!close(s.fd) && !ibv_dereg_mr(s.mr));
	MODEL_SET(fail_nth, 1);
	CHECK(ibv_dereg_mr(mr) == EIO);
	link_open(&link, s.other, SIZE);
	CHECK(link_reads(&link, mr, 0, s.bytes, SIZE));
	link_close(&link);
	CHECK(!ibv_dereg_mr(mr) && !ibv_dealloc_pd(s.other));
	CHECK(!MODEL_GET(entries_in_use));
}

static void revoking_can_be_tried_again_and_frees_the_index(void)
{
	struct shared s = share(new_memory(SIZE, 0), SIZE, ACCESS_RW);
	int grant = rdma_share_grant_mr(s.mr, &(struct rdma_share_range){ 0, SIZE, ACCESS_RW });
	struct ibv_mr *first = rdma_share_view_mr(s.other, grant, NULL, NULL, NULL);
	struct ibv_mr *second = rdma_share_view_mr(s.other, grant, NULL, NULL, NULL), *heir;

	MODEL_SET(fail_nth, 1);
	CHECK_ERRNO(rdma_share_revoke_fd(s.mr, grant) != -1, EIO);
	CHECK(!try_once(IBV_WR_RDMA_READ, first, 0) && try_once(IBV_WR_RDMA_READ, second, 0));
	CHECK_ERRNO(rdma_share_view_mr(s.other, grant, NULL, NULL, NULL), EKEYREVOKED);
	CHECK(rdma_share_revoke_fd(s.mr, grant) == 1);

	heir = view(&s, s.other, 0, SIZE, ACCESS_RW, 0);
	CHECK(heir->rkey >> 8 == first->rkey >> 8 && try_once(IBV_WR_RDMA_READ, first, 0));
	CHECK(!GROWTH(commands, CHECK(!ibv_dereg_mr(first) && !ibv_dereg_mr(second))));
	CHECK(!try_once(IBV_WR_RDMA_READ, heir, 0));
}

/* The adapter reuses the index, and the driver's count of variants comes round. */
static void revoked_key_of_an_ordinary_mr_is_shut_to_the_tenant(void)
{
	struct ibv_mr *revoked, *heir = NULL;
	struct shared s;
	int grant;

	/* Each MR then gets a new mkey, and none from the driver's cache. */
	MODEL_SET(no_umr_pages, 1);
	reload_driver();
	s = share(new_memory(SIZE, 0), SIZE, ACCESS_RW);
	grant = rdma_share_grant_mr(s.mr, &(struct rdma_share_range){ 0, SIZE, ACCESS_RW });
	revoked = rdma_share_view_mr(s.other, grant, NULL, NULL, NULL);
	CHECK(rdma_share_revoke_fd(s.mr, grant) == 1);
	for (int i = 0; i < 1024 && (!heir || heir->rkey != revoked->rkey); i++) {
		CHECK(!heir || !ibv_dereg_mr(heir));
		heir = ibv_reg_mr(s.pd, s.bytes, SIZE, ACCESS_RW);
		CHECK(heir);
	}
	CHECK(heir->rkey == revoked->rkey && !try_once(IBV_WR_RDMA_READ, heir, 0));
	/* The tenant's peer has the right key and address, but its QP is in another PD. */
	revoked->addr = heir->addr;
	CHECK(try_once(IBV_WR_RDMA_READ, revoked, 0) && try_once(IBV_WR_RDMA_WRITE, revoked, 0));
	MODEL_SET(no_umr_pages, 0);
	reload_driver();
}

static void full_table_refuses_views_but_not_imports(void)
{
	struct shared s = share(new_memory(SIZE, 0), SIZE, ACCESS_RW);
	struct ibv_pd *pd;

	MODEL_SET(table_size, MODEL_GET(entries));
	CHECK_ERRNO(rdma_share_view_mr(s.pd, s.fd, NULL, NULL, NULL), ENOMEM);
	CHECK_ERRNO(rdma_share_view_mr(s.other, s.fd, NULL, NULL, NULL), ENOMEM);
	pd = rdma_share_import_pd(open_model(), s.fd);
	CHECK(pd && rdma_share_import_mr(pd, s.fd, NULL));
	MODEL_SET(table_size, 0);
}

/* As when a bond forms, or the eswitch's mode changes */
static void device_that_registers_anew_frees_all_that_was_shared(void)
{
	long pins = usage_pins();
	struct shared s = share(new_memory(SIZE, 0), SIZE, ACCESS_RW);
	struct link link;

	view(&s, s.pd, 0, SIZE, ACCESS_RW, 0);
	view(&s, s.other, 0, SIZE, ACCESS_RW, 0);
	link_open(&link, s.pd, PAGE);
	CHECK(!RUN("modprobe", "-r", "mlx5_ib"));
	CHECK(!RUN("mlx5-model-ctl", "--empty"));
	CHECK(usage_pins() == pins);
	CHECK(!RUN("modprobe", "mlx5_ib"));
	CHECK_ERRNO(rdma_share_import_pd(open_model(), s.fd), EIO);
}

/* A put cannot fail, so the PD leaks. After this, the driver cannot be unloaded cleanly. */
static void pd_that_cannot_be_freed_is_leaked(void)
{
	struct ibv_pd *pd = rdma_share_alloc_pd(open_model());

	MODEL_SET(fail_nth, 1);
	CHECK(!GROWTH(pds, CHECK(!ibv_dealloc_pd(pd))) && !MODEL_GET(fail_nth));
	CHECK(!system("dmesg | grep -q 'leaking shared PD'"));
}

int main(int argc, char **argv)
{
	static const struct tap_case cases[] = {
		TAP_CASE(each_failed_command_unwinds),
		TAP_CASE(view_that_cannot_be_destroyed_still_works),
		TAP_CASE(revoking_can_be_tried_again_and_frees_the_index),
		TAP_CASE(revoked_key_of_an_ordinary_mr_is_shut_to_the_tenant),
		TAP_CASE(full_table_refuses_views_but_not_imports),
		TAP_CASE(device_that_registers_anew_frees_all_that_was_shared),
		{}
	}, leaking[] = { TAP_CASE(pd_that_cannot_be_freed_is_leaked), {} };

	return run_model_cases(argc > 1 && !strcmp(argv[1], "leak") ? leaking : cases);
}
