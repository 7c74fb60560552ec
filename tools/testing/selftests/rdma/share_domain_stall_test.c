// SPDX-License-Identifier: GPL-2.0
/*
 * A member that is held up in the middle of a registration holds up no other.
 * Its memory cgroup throttles it so hard that alone it would take half a minute or more.
 */
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/domain.h"
#include "share_fixture.h"

/* The cgroup counts pages, so large ones must not be few. */
#define SIZE MAX(48 * MB, 2048 * PAGE)
#define PAGES ((long)(SIZE / PAGE))
#define CGROUP "/sys/fs/cgroup"

FIXTURE(stall) {
	struct usage start;
	char cgroup[64];
	const struct dev *dev;
	int name;
	void *pool;
	struct proc maker;
};

ALL_VARIANTS(stall);

static int set(struct _test_data_stall *self, const char *file, const char *text)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", self->cgroup, file);
	return file_printf(path, "%s", text);
}

/* Registers when told to, sends the outcome, and stays until its parent hangs up. */
static int member(int sock, void *arg)
{
	struct _test_data_stall *self = arg;
	struct holder h;
	int name, ret;
	char word;

	holder_init(&h, self->dev);
	ret = TRY(msg_recv(sock, &word, 1, &name)) ?:
	      TRY(holder_open_pd(&h, name, PD_REUSE)) ?:
	      TRY(msg_send(sock, "", 1, -1)) ?:
	      TRY(msg_recv(sock, &word, 1, NULL));
	if (ret)
		return ret;
	ret = holder_reuse(&h, self->pool, SIZE, ACCESS_RW);
	return TRY(msg_send(sock, &ret, sizeof(ret), -1)) ?: read(sock, &word, 1);
}

static int spawn(struct _test_data_stall *self, struct proc *p)
{
	return TRY(proc_start(p, member, self)) ?:
	       TRY(msg_send(p->sock, "", 1, self->name)) ?:
	       TRY(msg_recv(p->sock, &(char){ 0 }, 1, NULL));
}

static bool is_charged(void *p)
{
	return usage_vm_pin(((struct proc *)p)->pid) >= PAGES;
}

/* A registration is charged before it waits for anything. */
static int start_registration(struct proc *p)
{
	return TRY(msg_send(p->sock, "", 1, -1)) ?: TRY(wait_until(is_charged, p));
}

static int outcome_of(struct proc *p)
{
	int outcome;

	return msg_recv(p->sock, &outcome, sizeof(outcome), NULL) ?: outcome;
}

static bool is_throttled(void *arg)
{
	struct _test_data_stall *self = arg;
	char path[PATH_MAX];
	long events;

	snprintf(path, sizeof(path), "%s/memory.events", self->cgroup);
	return !file_number(path, "high ", &events) && events;
}

static bool remove_cgroup(void *path)
{
	return !rmdir(path) || errno != EBUSY;
}

FIXTURE_SETUP(stall)
{
	TARGET_SETUP();
	if (file_printf(CGROUP "/cgroup.subtree_control", "+memory"))
		SKIP(_exit(KSFT_SKIP), "needs the memory controller");
	self->dev = DEV;
	self->name = memfd_create("name", 0);
	self->pool = mem_map(SIZE, 0, NULL);
	ASSERT_NE(NULL, self->pool);
	snprintf(self->cgroup, sizeof(self->cgroup), "%.48s-slow", meter.cgroup);
	ASSERT_EQ(0, spawn(self, &self->maker));
	ASSERT_EQ(0, mkdir(self->cgroup, 0755));
}

FIXTURE_TEARDOWN_PARENT(stall)
{
	EXPECT_EQ(0, wait_until(remove_cgroup, self->cgroup));
	TARGET_TEARDOWN();
}

static int stall_maker(struct _test_data_stall *self)
{
	char pid[16], high[32];

	sprintf(pid, "%d", self->maker.pid);
	sprintf(high, "%zu", 256 * PAGE);
	/* Without swap there is no such file, and no need for it. */
	set(self, "memory.swap.max", "0");
	return TRY(set(self, "memory.high", high)) ?:
	       TRY(set(self, "cgroup.procs", pid)) ?:
	       TRY(start_registration(&self->maker)) ?:
	       TRY(wait_until(is_throttled, self));
}

static long live_mrs(struct _test_data_stall *self)
{
	struct nldev_counts counts;

	return nldev_counts(self->dev->index, &counts) ?: counts.mrs - self->start.res.mrs;
}

TEST_F(stall, joiner_overtakes_a_stalled_maker_and_they_end_with_one_mr)
{
	struct proc joiner;

	ASSERT_EQ(0, spawn(self, &joiner));
	ASSERT_EQ(0, stall_maker(self));
	ASSERT_EQ(0, start_registration(&joiner));
	EXPECT_EQ(REUSE(FIRST), outcome_of(&joiner));

	ASSERT_EQ(0, set(self, "memory.high", "max"));
	EXPECT_EQ(REUSE(JOINED), outcome_of(&self->maker));
	EXPECT_EQ(self->start.pins + PAGES, usage_pins());
	EXPECT_EQ(3, live_mrs(self));
}

TEST_F(stall, joiner_inherits_no_error_from_a_killed_maker)
{
	struct proc joiner;

	ASSERT_EQ(0, spawn(self, &joiner));
	ASSERT_EQ(0, stall_maker(self));
	ASSERT_EQ(0, start_registration(&joiner));
	ASSERT_EQ(0, proc_kill(&self->maker));
	EXPECT_EQ(REUSE(FIRST), outcome_of(&joiner));
	EXPECT_EQ(self->start.pins + PAGES, usage_pins());
	EXPECT_EQ(2, live_mrs(self));
}

TEST_F(stall, waiting_joiner_can_be_killed)
{
	struct proc joiner;

	ASSERT_EQ(0, spawn(self, &joiner));
	ASSERT_EQ(0, stall_maker(self));
	ASSERT_EQ(0, start_registration(&joiner));
	ASSERT_EQ(0, proc_kill(&joiner));
	ASSERT_EQ(0, set(self, "memory.high", "max"));
	EXPECT_EQ(REUSE(FIRST), outcome_of(&self->maker));
	EXPECT_EQ(2, live_mrs(self));
}

TEST_F(stall, domain_opens_and_other_memory_joins_meanwhile)
{
	const size_t size = 2 * REUSE_SMALL_PAGES * PAGE;
	void *bytes = mem_map(size, 0, NULL);
	struct holder h[2];

	ASSERT_EQ(0, stall_maker(self));
	for (int i = 0; i < 2; i++) {
		holder_init(&h[i], DEV);
		ASSERT_EQ(0, holder_open_pd(&h[i], self->name, PD_REUSE));
		EXPECT_EQ(i ? REUSE(JOINED) : REUSE(FIRST),
			  holder_reuse(&h[i], bytes, size, ACCESS_RW));
	}
	EXPECT_EQ(0, holder_release(&h[0]));
	EXPECT_EQ(0, holder_release(&h[1]));
	EXPECT_EQ(-1, recv(self->maker.sock, &(int){ 0 }, sizeof(int), MSG_DONTWAIT));
}

SHARE_MAIN_WITH_PINS(IB_UVERBS_SHARE_CAP_DOMAIN)
