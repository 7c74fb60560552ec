// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Faults around the keeper of a run with --auto. */
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "../../pool/fd.h"
#include "../../run/link.h"
#include "crew.h"
#include "lib/mem.h"
#include "lib/usage.h"

static const struct run *this_run(void)
{
	static struct run_env env;

	run_env_get(&env);
	CHECK(env.nr_runs == 1);
	return env.runs;
}

static void wrong_token_gets_nothing(void)
{
	struct run forged = *this_run();

	CHECK(link_ask(&forged, LINK_TALLY, 0) >= 0);
	forged.token++;
	CHECK(link_ask(&forged, LINK_TALLY, 0) < 0 && errno == ECONNRESET);
}

/* This process stands in for one that has begun to pin the memory. */
static void others_wait_for_the_first_until_it_dies(void)
{
	struct link_msg msg = { .op = LINK_FIND };
	struct task tasks[2] = {};
	struct stat file, dev;
	int sock, fd;

	tasks[0] =
		(struct task){ .addr = mem_map(SIZE, 0, &fd), .length = SIZE, .access = ACCESS_RW };
	tasks[1] = tasks[0];
	CHECK(!fstat(fd, &file) && !fstat(ibv_open_device(device)->cmd_fd, &dev));
	msg.piece = (struct piece){ dev.st_rdev, file.st_dev, file.st_ino, 0, SIZE, ACCESS_RW };
	sock = link_connect(this_run());
	CHECK(!link_call(this_run(), sock, &msg, -1, &fd) && fd < 0);

	wait_for_no_pins();
	crew_start(tasks, 2);
	CHECK(!poll(&(struct pollfd){ tasks[0].proc.sock, POLLIN, 0 }, 1, 500) && !usage_pins());
	close(sock);
	crew_wait(tasks, 2);
	CHECK(usage_pins() == SIZE / PAGE);
}

static void keys_outlive_the_keeper(void)
{
	struct task task = { .addr = new_memory(SIZE), .length = SIZE, .access = ACCESS_RW };
	struct pollfd ended = { .events = POLLIN };
	char command[64];
	pid_t keeper;

	crew_register(&task, 1);
	CHECK(strstr(said(), ": shared "));
	sprintf(command, "pgrep -P %d -x rdma-share-keep", this_run()->pid);
	CHECK(fscanf(popen(command, "r"), "%d", &keeper) == 1);
	ended.fd = pool_pidfd(keeper);
	CHECK(ended.fd >= 0 && !kill(keeper, SIGKILL) && poll(&ended, 1, -1) == 1);

	crew_check(&task, 1);
	expect_passed_on(new_pd(device), task.addr, SIZE, ACCESS_RW, "keeper cannot be reached");
}

/* The last ends the keeper. */
const struct tap_case keeper_cases[] = {
	TAP_CASE(wrong_token_gets_nothing),
	TAP_CASE(others_wait_for_the_first_until_it_dies),
	TAP_CASE(keys_outlive_the_keeper),
	{}
};
