// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Starting a keeper, so that the command does not notice it. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

#include "../pool/fd.h"
#include "../run/link.h"
#include "../run/tally.h"
#include "cmd.h"
#include "keeper.h"

struct start {
	struct keeper keeper;
	char **args;
};

static int by_number(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* Whoever reads the command's output must not have to wait for us. */
static void close_others(const struct keeper *keeper)
{
	const struct run_env *env = keeper->env;
	int keep[4 + 4 * RUN_ENV_MAX_POOLS] = {
		keeper->listener, keeper->command, keeper->tally_fd
	};
	int count = 3, next = 0;

	if (env->runs[env->nr_runs - 1].flags & (RUN_VERBOSE | RUN_STRICT))
		keep[count++] = STDERR_FILENO;
	for (const struct run_pool *pool = env->pools; pool < env->pools + env->nr_pools; pool++) {
		if (pool->run == env->nr_runs - 1) {
			keep[count++] = pool->export_fd;
			keep[count++] = pool->file_fd;
			keep[count++] = pool->label_fd;
			keep[count++] = pool->mark_fd;
		}
	}

	qsort(keep, count, sizeof(*keep), by_number);
	for (int i = 0; i < count; i++) {
		if (keep[i] > next)
			close_range(next, keep[i] - 1, 0);
		next = keep[i] + 1;
	}
	closefrom(next);
}

static int keeper_main(void *arg)
{
	struct start *start = arg;

	/* A signal from the terminal is for the command, which may well survive it. */
	setsid();
	signal(SIGPIPE, SIG_IGN);
	prctl(PR_SET_NAME, "rdma-share-keep");
	for (char **word = start->args; *word; word++)
		memset(*word, 0, strlen(*word));
	close_others(&start->keeper);
	cmd_raise_file_limit();
	if (!chdir("/"))
		keeper_serve(&start->keeper);
	return 0;
}

static int need(int ret)
{
	if (ret < 0)
		cmd_die("cannot start the process that keeps the run's fds: %m");
	return ret;
}

pid_t keeper_start(struct run_env *env, char **args)
{
	static char stack[256 << 10] __attribute__((aligned(16)));
	struct start start = { .keeper.env = env, .args = args };
	struct run *run = &env->runs[env->nr_runs - 1];
	struct keeper *keeper = &start.keeper;
	struct sockaddr_un addr;

	run->pid = getpid();
	run->uid = geteuid();
	need(getrandom(&run->address, sizeof(run->address), 0));
	need(getrandom(&run->token, sizeof(run->token), 0));

	keeper->listener = need(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	need(bind(keeper->listener, (struct sockaddr *)&addr, link_address(run, &addr)));
	need(listen(keeper->listener, SOMAXCONN));
	run->lifeline = need(fcntl(need(link_hold(run)), F_DUPFD, RUN_ENV_FIRST_FD));
	keeper->command = need(pool_pidfd(run->pid));
	keeper->tally_fd = need(memfd_create("rdma-share-run", MFD_CLOEXEC));
	need(ftruncate(keeper->tally_fd, sizeof(struct tally)));
	keeper->tally =
		mmap(NULL, sizeof(struct tally), PROT_READ, MAP_SHARED, keeper->tally_fd, 0);
	need(keeper->tally == MAP_FAILED ? -1 : 0);

	/*
	 * The command's wait() does not see a child that has no exit signal. It would
	 * see an orphan, if it is the first process of a container.
	 */
	return need(clone(keeper_main, stack + sizeof(stack), 0, &start));
}
