// SPDX-License-Identifier: GPL-2.0
/* Each member pays as for an MR of its own, and for no longer than it has that. */
#include "lib/domain.h"
#include "share_account.h"

#define LARGE (2 * REUSE_SMALL_PAGES * PAGE)

static int spawn_member(struct holder *h, const struct dev *dev, int name, rlim_t memlock)
{
	return spawn_user(h, dev, memlock) ?: TRY(holder_open_pd(h, name, PD_REUSE));
}

/* Two members of the meter's user, which have both registered the pool */
static void populate(struct __test_metadata *_metadata, struct _test_data_memlock *self,
		     const struct dev *dev, struct holder *maker, struct holder *joiner)
{
	int name = memfd_create("name", 0);

	ASSERT_EQ(0, spawn_member(maker, dev, name, SIZE));
	ASSERT_EQ(0, spawn_member(joiner, dev, name, SIZE));
	ASSERT_EQ(REUSE(FIRST), holder_reuse(maker, self->pool, SIZE, ACCESS_RW));
	ASSERT_EQ(REUSE(JOINED), holder_reuse(joiner, self->pool, SIZE, ACCESS_RW));
}

TEST_F(memlock, each_process_is_charged_and_not_its_user)
{
	struct holder maker, joiner;

	populate(_metadata, self, DEV, &maker, &joiner);
	EXPECT_EQ(PAGES, usage_vm_pin(maker.proc.pid));
	EXPECT_EQ(PAGES, usage_vm_pin(joiner.proc.pid));
	EXPECT_CHARGED(PAGES, 0);

	ASSERT_EQ(0, holder_deregister(&joiner));
	EXPECT_EQ(PAGES, usage_vm_pin(maker.proc.pid));
	EXPECT_EQ(0, usage_vm_pin(joiner.proc.pid));
}

TEST_F(memlock, maker_that_deregisters_has_its_whole_allowance_back)
{
	void *other = mem_map(SIZE, 0, NULL);
	struct holder maker, joiner;

	populate(_metadata, self, DEV, &maker, &joiner);
	ASSERT_EQ(0, holder_deregister(&maker));
	EXPECT_EQ(0, usage_vm_pin(maker.proc.pid));
	EXPECT_EQ(PAGES, usage_vm_pin(joiner.proc.pid));
	EXPECT_CHARGED(PAGES, 0);

	EXPECT_EQ(REUSE(FIRST), holder_reuse(&maker, other, SIZE, ACCESS_RW));
	ASSERT_EQ(0, holder_deregister(&joiner));
	EXPECT_EQ(PAGES, usage_vm_pin(maker.proc.pid));
	EXPECT_CHARGED(PAGES, 0);
}

TEST_F(memlock, joiner_outlives_a_killed_maker_and_then_frees_all)
{
	struct holder maker, joiner;

	populate(_metadata, self, DEV, &maker, &joiner);
	ASSERT_EQ(0, proc_kill(&maker.proc));
	EXPECT_EQ(PAGES, usage_vm_pin(joiner.proc.pid));
	EXPECT_CHARGED(PAGES, 0);
	ASSERT_EQ(0, holder_deregister(&joiner));
	EXPECT_EQ(0, usage_vm_pin(joiner.proc.pid));
	EXPECT_CHARGED(0, 0);
}

TEST_F(memlock, joiner_needs_an_allowance_of_its_own)
{
	static const rlim_t limits[] = { 0, SIZE / 2 };
	int name = memfd_create("name", 0);
	struct holder maker, poor, plain;

	ASSERT_EQ(0, spawn_member(&maker, DEV, name, SIZE));
	ASSERT_EQ(REUSE(FIRST), holder_reuse(&maker, self->pool, SIZE, ACCESS_RW));
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		int refusal = limits[i] ? -ENOMEM : -EPERM;

		ASSERT_EQ(0, spawn_user(&plain, DEV, limits[i]));
		EXPECT_EQ(refusal, holder_register(&plain, self->pool, SIZE, ACCESS_RW));
		ASSERT_EQ(0, spawn_member(&poor, DEV, name, limits[i]));
		EXPECT_EQ(refusal, holder_reuse(&poor, self->pool, SIZE, ACCESS_RW));
		EXPECT_EQ(0, usage_vm_pin(poor.proc.pid));
	}
}

TEST_F(memlock, process_that_registers_twice_pays_once)
{
	struct holder maker, joiner;

	populate(_metadata, self, DEV, &maker, &joiner);
	EXPECT_EQ(REUSE(JOINED), holder_reuse(&maker, self->pool, SIZE, ACCESS_RW));
	EXPECT_EQ(REUSE(FIRST), holder_reuse(&maker, self->pool, SIZE, ACCESS_READ));
	EXPECT_EQ(PAGES, usage_vm_pin(maker.proc.pid));
	EXPECT_CHARGED(PAGES, 0);
}

TEST_F(memlock, pin_per_user_charges_the_users_that_are_still_there)
{
	int name = memfd_create("name", 0);
	struct holder user, root;

	ASSERT_EQ(0, file_printf(PIN_PER_USER, "1"));
	ASSERT_EQ(0, spawn_member(&user, DEV, name, SIZE));
	ASSERT_EQ(0, holder_spawn(&root, DEV));
	ASSERT_EQ(0, holder_open_pd(&root, name, PD_REUSE));
	ASSERT_EQ(REUSE(FIRST), holder_reuse(&user, self->pool, SIZE, ACCESS_RW));
	ASSERT_EQ(REUSE(JOINED), holder_reuse(&root, self->pool, SIZE, ACCESS_RW));

	/* The user leaves as the maker, and then as a joiner. */
	for (int i = 0; i < 2; i++) {
		EXPECT_CHARGED(PAGES, PAGES);
		ASSERT_EQ(0, holder_deregister(&user));
		EXPECT_CHARGED(PAGES, 0);
		ASSERT_EQ(REUSE(JOINED), holder_reuse(&user, self->pool, SIZE, ACCESS_RW));
	}
}

static int move_to(const struct meter *cgroup, const struct holder *h)
{
	char procs[PATH_MAX];

	snprintf(procs, sizeof(procs), "%s/cgroup.procs", cgroup->cgroup);
	return file_printf(procs, "%d", h->proc.pid);
}

TEST_F(cgroup, maker_pays_for_no_mr_once_it_has_deregistered)
{
	void *pool = mem_map(LARGE, 0, NULL);
	int name = memfd_create("name", 0);
	struct holder maker;
	long before;

	ASSERT_EQ(0, holder_spawn(&maker, DEV));
	ASSERT_EQ(0, move_to(&self->other, &maker));
	ASSERT_EQ(0, holder_open_pd(&self->h, name, PD_REUSE));
	ASSERT_EQ(0, holder_open_pd(&maker, name, PD_REUSE));
	EXPECT_EQ(1, objects(&self->other, DEV));
	before = objects(&meter, DEV);

	ASSERT_EQ(REUSE(FIRST), holder_reuse(&maker, pool, LARGE, ACCESS_RW));
	ASSERT_EQ(REUSE(JOINED), holder_reuse(&self->h, pool, LARGE, ACCESS_RW));
	EXPECT_EQ(2, objects(&self->other, DEV));
	EXPECT_EQ(before + 1, objects(&meter, DEV));
	ASSERT_EQ(0, holder_deregister(&maker));
	EXPECT_EQ(1, objects(&self->other, DEV));
	ASSERT_EQ(0, proc_kill(&maker.proc));
	EXPECT_EQ(0, objects(&self->other, DEV));
}

TEST_F(cgroup, limit_bounds_handles_and_registrations)
{
	void *pool = mem_map(LARGE, 0, NULL);
	int name = memfd_create("name", 0);

	ASSERT_EQ(0, holder_open_pd(&self->h, name, PD_REUSE));
	ASSERT_EQ(0, limit_objects(DEV, objects(&meter, DEV) + 1));
	EXPECT_EQ(REUSE(FIRST), holder_reuse(&self->h, pool, LARGE, ACCESS_RW));
	EXPECT_EQ(-EAGAIN, holder_reuse(&self->h, pool, LARGE, ACCESS_RW));
	EXPECT_EQ(-EAGAIN, raw_open_pd(RAW(self->h.context), name, 0));
}

SHARE_MAIN_WITH_PINS(IB_UVERBS_SHARE_CAP_DOMAIN)
