// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * pool_holder NAME: join, count this visit in the pool's first byte, and fork.
 * pool_holder -u: share a region that has no name, and fork.
 *
 * Prints "RKEY VISITS CHILD" and stays until it is killed, as does the child.
 * The environment can ask for more:
 *   WHEN_REVOKED=FILE	make that file when told so
 *   BUFFERS=N		register that many private buffers in the pool's PD
 *   SETUID=UID		become that user, which hides a process from the user's others
 *   CHILDREN=N		fork that many times
 *   FALLBACK=1		register privately if need be
 *   NAME=TEXT		take that name
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <rdma-share/pool.h>
#include <rdma-share/verbs.h>

#include "tap.h"

static struct ibv_mr *share_unnamed(void)
{
	static char memory[8192];
	struct ibv_pd *pd = rdma_share_alloc_pd(ibv_open_device(ibv_get_device_list(NULL)[0]));
	struct ibv_mr *mr;

	CHECK(pd);
	mr = ibv_reg_mr(pd, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE);
	CHECK(mr && rdma_share_export_mr(mr) >= 0);
	return mr;
}

int main(int argc, char **argv)
{
	const char *flag = getenv("WHEN_REVOKED");
	struct rdma_share_join_attr attr = {
		.flags = getenv("FALLBACK") ? RDMA_SHARE_JOIN_FALLBACK : 0
	};
	struct rdma_share_pool *pool = NULL;
	struct ibv_mr *mr;
	int visits = 0;
	pid_t child = -1;

	CHECK(argc == 2);
	if (!strcmp(argv[1], "-u")) {
		mr = share_unnamed();
	} else {
		pool = rdma_share_join(argv[1], &attr);
		if (!pool)
			errx(1, "%s", rdma_share_last_error());
		mr = pool->mr;
		if (pool->addr && (pool->access & IBV_ACCESS_LOCAL_WRITE))
			visits = ++*(char *)pool->addr;
	}

	for (int i = atoi(getenv("BUFFERS") ?: "0"); i; i--)
		CHECK(ibv_reg_mr(pool->pd, malloc(1), 1, 0));
	if (getenv("SETUID"))
		CHECK(!setgid(atoi(getenv("SETUID"))) && !setuid(atoi(getenv("SETUID"))));
	/* A name that would break JSON if it were copied as it is. */
	prctl(PR_SET_NAME, getenv("NAME") ?: "a \"holder\"\xff");
	for (int i = atoi(getenv("CHILDREN") ?: "1"); i && child; i--)
		child = fork();
	CHECK(child >= 0);
	if (child)
		dprintf(STDOUT_FILENO, "%u %d %d\n", mr->rkey, visits, child);
	else
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (child && flag) {
		struct pollfd end = { .fd = rdma_share_pool_fd(pool) };

		CHECK(poll(&end, 1, -1) == 1 && end.revents == POLLHUP && creat(flag, 0644) >= 0);
	}
	return pause();
}
