// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A keeper holds a run's fds for as long as the run lasts. A process that has closed its
 * own takes them from /proc or with pidfd_getfd(), in which the keeper has no part.
 * It wakes only for one that may not, to put a pool's next offer on the shelf, and to end.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "../pool/fd.h"
#include "../pool/proc.h"
#include "../run/hatch.h"
#include "../run/tally.h"
#include "cmd.h"
#include "keeper.h"

#define SERVER_TIMEOUT_MS	1000
/* With no server there is no bell, and so it asks by the clock, less and less often. */
#define FIRST_RETRY_MS		250
#define LAST_RETRY_MS		8000
/* Half the usual 'ulimit -n' */
#define MAX_IN_FLIGHT		512

static struct followed {
	const char *dir;
	char name[POOL_NAME_MAX + 1];
	struct pool_offer offer;
	int shelf[2];	/* to put on, and to take off */
	bool lost;	/* no later offer is for this run */
} pools[RUN_ENV_MAX_POOLS];
static unsigned int nr_pools;

static int kept[8 + RUN_ENV_MAX_POOLS * (6 + POOL_NR_FDS)], nr_kept;
static struct tally *tally;
static int hatch;

static int need(int ret)
{
	if (ret < 0)
		cmd_die("cannot set up the run's fds: %m");
	return ret;
}

static int keep(int fd)
{
	if (fd >= 0)
		kept[nr_kept++] = fd;
	return fd;
}

static struct run_fd describe(int fd)
{
	struct stat st;

	if (fstat(fd, &st))
		return (struct run_fd){ .fd = -1 };
	return (struct run_fd){ fd, fcntl(fd, F_GETFL) & O_ACCMODE, st.st_dev, st.st_ino, 0 };
}

struct run_fd keeper_bequeath(int fd)
{
	int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD, RUN_ENV_FIRST_FD);

	if (fd >= 0 && copy < 0)
		cmd_die("cannot pass on fds from number %d up; raise 'ulimit -n'",
			RUN_ENV_FIRST_FD);
	return describe(keep(copy));
}

/*
 * No program can pass an fd while its user has more waiting in sockets than its 'ulimit -n'.
 * So this shelves only the export fds, and none if many are waiting. The run then asks the server.
 */
static int shelve(struct followed *pool, const struct pool_offer *offer)
{
	struct pool_offer copy = *offer;
	struct rlimit files, few;
	int ret;

	for (int i = POOL_FD_EXPORT + 1; i < POOL_FD_MORE; i++)
		copy.fds[i] = -1;
	if (copy.fds[POOL_FD_EXPORT] < 0)
		copy.more.nr_regs = 0;

	getrlimit(RLIMIT_NOFILE, &files);
	few = (struct rlimit){ MIN(MAX_IN_FLIGHT, files.rlim_max), files.rlim_max };
	setrlimit(RLIMIT_NOFILE, &few);
	ret = pool_offer_send(pool->shelf[0], &copy, copy.fds);
	if (ret && errno == ETOOMANYREFS)
		ret = 0;
	setrlimit(RLIMIT_NOFILE, &files);
	return ret;
}

struct run_fd keeper_add_pool(const char *dir, const char *name, const struct pool_offer *offer)
{
	struct followed *pool = &pools[nr_pools++];

	*pool = (struct followed){ .dir = dir, .offer = *offer };
	snprintf(pool->name, sizeof(pool->name), "%s", name);
	need(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pool->shelf));
	need(shelve(pool, offer));

	for (int i = 0; i < POOL_NR_FDS; i++)
		keep(offer->fds[i]);
	keep(pool->shelf[0]);
	return keeper_bequeath(keep(pool->shelf[1]));
}

static bool is_revoked(const struct pool_offer *offer)
{
	struct proc_hold hold;

	for (unsigned int i = 0; i < offer->more.nr_regs; i++)
		if (proc_own_export_hold(offer->fds[pool_export_slot(i)], &hold) && hold.revoked)
			return true;
	return false;
}

/* This leaves the pool with no bell if it is to be tried again. */
static void follow(struct followed *pool)
{
	int *bell = &pool->offer.fds[POOL_FD_BELL];
	struct pool_offer next;

	pool_close(bell);
	if (pool_offer_fetch_at(pool->dir, pool->name, pool_deadline(SERVER_TIMEOUT_MS), &next)) {
		pool->lost = errno == EACCES;
		return;
	}

	/* A program finds a new file by its path. Other memory is nothing to it. */
	pool->lost = is_revoked(&pool->offer) ||
		     !(pool_same_memory(&pool->offer, &next) || (next.msg.flags & POOL_MSG_NAMED));
	if (!pool->lost && !next.more.nr_regs) {
		/* What is left of the old registration is better than none. */
		pool_move_fd(bell, &next.fds[POOL_FD_BELL]);
	} else if (!pool->lost && !shelve(pool, &next)) {
		recv(pool->shelf[1], NULL, 0, MSG_DONTWAIT);
		pool_offer_close(&pool->offer);
		pool->offer = next;
		return;
	}
	pool_offer_close(&next);
}

/* Until @fd is readable or hangs up */
static void serve_until(const struct run *run, int fd)
{
	struct pollfd fds[2 + RUN_ENV_MAX_POOLS] = { { fd, POLLIN, 0 }, { hatch, POLLIN, 0 } };
	struct pollfd *bells = fds + 2;
	int retry = 0;

	while (!fds->revents) {
		bool unheard = false;

		for (unsigned int i = 0; i < nr_pools; i++) {
			bells[i] = (struct pollfd){ .fd = pools[i].offer.fds[POOL_FD_BELL] };
			unheard |= bells[i].fd < 0 && !pools[i].lost;
		}
		retry = unheard ? MIN(MAX(2 * retry, FIRST_RETRY_MS), LAST_RETRY_MS) : -1;
		if (poll(fds, 2 + nr_pools, retry) > 0 && fds[1].revents) {
			hatch_serve(run, hatch);
			continue;
		}
		for (unsigned int i = 0; !fds->revents && i < nr_pools; i++)
			if (!pools[i].lost && (bells[i].fd < 0 || bells[i].revents))
				follow(&pools[i]);
	}
}

static int by_number(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* Whoever reads the command's output must not have to wait for us. */
static void close_others(void)
{
	int next = 0;

	qsort(kept, nr_kept, sizeof(*kept), by_number);
	for (int i = 0; i < nr_kept; i++) {
		if (kept[i] > next)
			close_range(next, kept[i] - 1, 0);
		next = kept[i] + 1;
	}
	closefrom(next);
}

static noreturn void keeper_main(const struct run *run, int command, int lifeline, char **args)
{
	bool sums_up = (run->flags & RUN_SUMMARY) && run->output.fd >= 0;

	/* A signal from the terminal is for the command, which may well survive it. */
	setsid();
	signal(SIGPIPE, SIG_IGN);
	prctl(PR_SET_NAME, "rdma-share-keep");
	prctl(PR_SET_PTRACER, run->pid);
	for (char **word = args; *word; word++)
		memset(*word, 0, strlen(*word));
	if (sums_up)
		keep(STDERR_FILENO);
	dup2(lifeline, run->lifeline.fd);
	close_others();
	cmd_raise_file_limit();
	if (chdir("/"))
		_exit(EXIT_FAILURE);

	serve_until(run, command);
	/* The command does this itself, unless it was killed or escaped the shim. */
	if (sums_up) {
		tally_print(tally, run->flags);
		close(STDERR_FILENO);
	}
	serve_until(run, run->lifeline.fd);
	_exit(EXIT_SUCCESS);
}

/*
 * The keeper is made an orphan, as a command such as strace waits for every child.
 * Only the first process of a PID namespace cannot be rid of it. There, it is a
 * child with no exit signal, which a plain wait() does not see.
 */
static void spawn(struct run *run, char **args)
{
	int command = keep(need(pool_pidfd(run->pid))), lifeline[2], reaper = 0;
	pid_t child;

	hatch = keep(need(hatch_open(run)));
	need(pipe2(lifeline, O_CLOEXEC));
	run->lifeline = keeper_bequeath(lifeline[1]);
	prctl(PR_GET_CHILD_SUBREAPER, &reaper);
	prctl(PR_SET_CHILD_SUBREAPER, 0);

	child = need(syscall(SYS_clone, 0, 0, 0, 0, 0));
	if (!child) {
		child = run->pid == 1 ? 0 : fork();
		if (!child)
			keeper_main(run, command, lifeline[0], args);
		tally->keeper = child < 0 ? -errno : child;
		_exit(EXIT_SUCCESS);
	}
	if (run->pid != 1) {
		need(TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL)));
		child = tally->keeper;
		errno = -child;
	}
	run->keeper = need(child);
	prctl(PR_SET_CHILD_SUBREAPER, reaper);
}

void keeper_start(struct run *run, char **args)
{
	bool own_domain = (run->flags & (RUN_ONE_PD | RUN_DOMAIN)) == RUN_ONE_PD;
	int fd = need(memfd_create("rdma-share-run", MFD_CLOEXEC));

	need(ftruncate(fd, sizeof(*tally)));
	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	need(tally == MAP_FAILED ? -1 : 0);
	run->tally = keeper_bequeath(fd);
	if (own_domain)
		run->domain = run->tally;
	/* If it was closed, one of our own has the number. */
	if (!fcntl(STDERR_FILENO, F_GETFD))
		run->output = describe(STDERR_FILENO);

	/* The first process of a PID namespace outlasts all others, so its own fds will do. */
	if (nr_pools || (run->pid != 1 && (own_domain || (run->flags & RUN_SUMMARY))))
		spawn(run, args);
}

void keeper_cancel(void)
{
	if (tally)
		tally->printed = true;
}
