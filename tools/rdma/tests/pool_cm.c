// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Joins with no context, in a program that makes its queue pairs with librdmacm. */
#include <rdma/rdma_verbs.h>
#include <string.h>
#include <sys/wait.h>

#include "pool/fixture.h"

#define ON_SIW	"10.0.1.1"

static struct rdma_cm_id *id_on(const char *address)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *to;
	struct rdma_cm_id *id;

	CHECK(!rdma_getaddrinfo(address, "7471", &hints, &to));
	CHECK(!rdma_create_ep(&id, to, NULL, NULL));
	return id;
}

static int create_qp(struct rdma_cm_id *id, struct rdma_share_pool *pool)
{
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1, 0 } };

	return rdma_create_qp(id, pool->pd, &attr);
}

static void the_join_can_come_first_or_last(void)
{
	struct rdma_share_pool *first, *last;
	struct rdma_cm_id *id;

	start_server("one", ATTR(.device = "siw0"), 0);
	first = join("one");
	CHECK(!remote(first, IBV_WR_RDMA_READ, first->iova, GREETING));
	id = id_on(ON_SIW);
	CHECK(!create_qp(id, first));
	rdma_destroy_qp(id);

	CHECK(!rdma_share_leave(first));
	last = join("one");
	CHECK(!create_qp(id, last));
}

static void a_pool_on_several_devices_asks_for_a_context(void)
{
	struct rdma_share_pool *pool;
	struct rdma_cm_id *id;

	start_server("two", ATTR(.device = "rxe0,siw0"), 0);
	CHECK_ERRNO(rdma_share_join("two", NULL), EINVAL);
	CHECK(strstr(rdma_share_last_error(), "join with id->verbs as the context"));
	id = id_on(ON_SIW);
	pool = rdma_share_join("two", JOIN_ATTR(.context = id->verbs));
	CHECK(pool && !create_qp(id, pool));
	pool = rdma_share_join("two", JOIN_ATTR(.flags = RDMA_SHARE_JOIN_OWN_CONTEXT));
	CHECK(pool && pool->context != id_on("10.0.0.1")->verbs);
}

static void a_forked_worker_gets_a_context_of_its_own(void)
{
	struct rdma_share_pool *pool;
	pid_t worker;
	int status;

	start_server("forked", ATTR(.device = "siw0"), 0);
	pool = join("forked");
	worker = fork();
	if (!worker)
		_exit(join("forked")->context->cmd_fd == pool->context->cmd_fd);
	CHECK(waitpid(worker, &status, 0) == worker && !status);
}

/* siw's removal waits until librdmacm has closed it. */
static void a_worker_outlives_its_device(void)
{
	struct rdma_share_pool *pool;
	struct proc admin;

	start_server("reset", ATTR(.device = "siw0"), 0);
	pool = join("reset");
	CHECK(!proc_start(&admin, reset_siw, NULL));
	CHECK(next_move(pool, NULL) == RDMA_SHARE_DEVICE_GONE);
	CHECK(next_move(pool, NULL) == RDMA_SHARE_MOVED && !proc_wait(&admin));
	CHECK(!create_qp(id_on(ON_SIW), pool));
}

int main(void)
{
	static const struct tap_case cases[] = {
		TAP_CASE(the_join_can_come_first_or_last),
		TAP_CASE(a_pool_on_several_devices_asks_for_a_context),
		TAP_CASE(a_forked_worker_gets_a_context_of_its_own),
		TAP_CASE(a_worker_outlives_its_device),
		{}
	};

	return run_pool_cases(cases);
}
