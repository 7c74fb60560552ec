// SPDX-License-Identifier: GPL-2.0
/* Memory and objects stay charged to someone who exists, once. */
#include "share_account.h"

#define CHILDREN 8

/* A child of the user's registers a pool, hands over an fd, and exits. */
static int fd_from_child(struct __test_metadata *_metadata, struct _test_data_memlock *self,
			 const struct dev *dev, int (*get_fd)(struct holder *h))
{
	struct holder child;
	int fd;

	ASSERT_EQ(0, spawn_user(&child, dev, LIMIT));
	fd = holder_register(&child, next_pool(self->pool), SIZE, ACCESS_RW);
	if (!fd)
		fd = get_fd(&child);
	ASSERT_EQ(0, proc_wait(&child.proc));
	return fd;
}

/* Of eight such children, the first @kept succeed, and @charged of those pay. */
static void hoard(struct __test_metadata *_metadata, struct _test_data_memlock *self,
		  const struct dev *dev, int (*get_fd)(struct holder *h), int kept, int charged)
{
	int fds[CHILDREN];

	for (int i = 0; i < CHILDREN; i++) {
		fds[i] = fd_from_child(_metadata, self, dev, get_fd);
		ASSERT_EQ(i < kept ? 0 : -ENOMEM, fds[i] < 0 ? fds[i] : 0)
			TH_LOG("child %d", i);
	}
	EXPECT_CHARGED(kept * PAGES, charged * PAGES);

	/* Closing one fd makes room for one more. */
	close(fds[0]);
	EXPECT_CHARGED((kept - 1) * PAGES, (charged ? charged - 1 : 0) * PAGES);
	fds[0] = fd_from_child(_metadata, self, dev, get_fd);
	ASSERT_LE(0, fds[0]);

	for (int i = 0; i < kept; i++)
		close(fds[i]);
	EXPECT_TRUE(usage_is(dev, &self->start));
}

TEST_F(memlock, charge_outlives_the_process)
{
	hoard(_metadata, self, DEV, holder_export, LIMIT / SIZE, LIMIT / SIZE);
}

/* The hole that pin_per_user is for: 48 MiB pinned under a limit of 16. */
TEST_F(memlock, context_fds_escape_the_limit_by_default)
{
	hoard(_metadata, self, DEV, holder_context_fd, CHILDREN, 0);
}

TEST_F(memlock, context_fds_do_not_escape_pin_per_user)
{
	ASSERT_EQ(0, file_printf(PIN_PER_USER, "1"));
	hoard(_metadata, self, DEV, holder_context_fd, LIMIT / SIZE, LIMIT / SIZE);
}

static PROC_FN(register_privately, arg, fd)
{
	struct holder *h = arg;
	struct ibv_pd *pd = ibv_alloc_pd(h->context);

	return pd && ibv_reg_mr(pd, next_pool(h->copy.addr), SIZE, ACCESS_RW) ? 0 : -errno;
}

TEST_F(memlock, pin_per_user_charges_every_pin_once)
{
	struct holder user;
	int fd;

	ASSERT_EQ(0, file_printf(PIN_PER_USER, "1"));
	ASSERT_EQ(0, spawn_user(&user, DEV, LIMIT));
	ASSERT_EQ(0, holder_register(&user, self->pool, SIZE, ACCESS_RW));
	EXPECT_CHARGED(PAGES, PAGES);
	fd = holder_export(&user);
	ASSERT_LE(0, fd);
	EXPECT_CHARGED(PAGES, PAGES);
	ASSERT_EQ(0, proc_call(&user.proc, register_privately, &user, sizeof(user), NULL));
	EXPECT_CHARGED(2 * PAGES, 2 * PAGES);

	/* What was charged is returned, whatever the parameter says by then. */
	ASSERT_EQ(0, file_printf(PIN_PER_USER, "0"));
	ASSERT_EQ(0, proc_wait(&user.proc));
	EXPECT_CHARGED(PAGES, PAGES);
	close(fd);
	EXPECT_CHARGED(0, 0);
}

TEST_F(memlock, shared_mr_is_charged_once)
{
	struct holder creator, importer;
	int fds[3];

	ASSERT_EQ(0, spawn_user(&creator, DEV, LIMIT));
	ASSERT_EQ(0, spawn_user(&importer, DEV, 0));
	ASSERT_EQ(0, holder_register(&creator, self->pool, SIZE, ACCESS_RW));
	EXPECT_CHARGED(PAGES, 0);

	fds[0] = holder_export(&creator);
	EXPECT_CHARGED(PAGES, PAGES);
	fds[1] = holder_export(&creator);
	ASSERT_EQ(0, holder_import(&importer, fds[1]));
	fds[2] = holder_export(&importer);
	EXPECT_CHARGED(PAGES, PAGES);
	EXPECT_EQ(0, usage_vm_pin(importer.proc.pid));

	/* The creator pays until the last holder has gone. */
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
	ASSERT_EQ(0, holder_release(&creator));
	EXPECT_CHARGED(PAGES, PAGES);
	EXPECT_EQ(PAGES, usage_vm_pin(creator.proc.pid));

	ASSERT_EQ(0, holder_release(&importer));
	EXPECT_CHARGED(0, 0);
	EXPECT_EQ(0, usage_vm_pin(creator.proc.pid));
}

TEST_F(memlock, user_pays_once_for_shared_pins)
{
	struct holder holders[2];
	int fds[2];

	if (!kernel_shares_pins())
		SKIP(return, "needs shared pins");
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, spawn_user(&holders[i], DEV, SIZE + MB));
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, holder_register(&holders[i], self->pool, SIZE, ACCESS_RW));
		fds[i] = holder_export(&holders[i]);
		ASSERT_LE(0, fds[i]);
		EXPECT_CHARGED(PAGES, PAGES);
	}
	for (int i = 0; i < 2; i++) {
		close(fds[i]);
		ASSERT_EQ(0, holder_release(&holders[i]));
		EXPECT_CHARGED(i ? 0 : PAGES, i ? 0 : PAGES);
	}
}

TEST_F(memlock, unshared_mrs_are_limited_per_process)
{
	struct holder first, second;
	struct usage before;

	ASSERT_EQ(0, spawn_user(&first, DEV, SIZE + MB));
	ASSERT_EQ(0, spawn_user(&second, DEV, SIZE + MB));
	ASSERT_EQ(0, holder_register(&first, self->pool, SIZE, ACCESS_RW));
	ASSERT_EQ(0, holder_register(&second, next_pool(self->pool), SIZE, ACCESS_RW));
	EXPECT_CHARGED(2 * PAGES, 0);

	/* Only one can be shared at a time, and the other loses nothing by trying. */
	close(holder_export(&first));
	ASSERT_EQ(0, usage_read(&before, &meter, DEV));
	EXPECT_EQ(-ENOMEM, holder_export(&second));
	EXPECT_TRUE(usage_is(DEV, &before));
	ASSERT_EQ(0, holder_release(&first));
	EXPECT_LE(0, holder_export(&second));
	EXPECT_CHARGED(PAGES, PAGES);
}

TEST_F(memlock, registering_user_pays_whoever_exports)
{
	struct raw contexts[3];
	uint32_t mrs[3];

	for (int i = 0; i < 3; i++) {
		struct holder child;

		ASSERT_EQ(0, spawn_user(&child, DEV, LIMIT));
		ASSERT_EQ(0, holder_register(&child, next_pool(self->pool), SIZE, ACCESS_RW));
		contexts[i] = (struct raw){ holder_context_fd(&child), DEV->driver_id };
		mrs[i] = child.copy.handle;
		ASSERT_EQ(0, proc_wait(&child.proc));
	}

	/* Neither the exporter's limit nor its capabilities count. */
	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, LIMIT }));
	EXPECT_LE(0, raw_export_mr(&contexts[0], mrs[0]));
	EXPECT_LE(0, raw_export_mr(&contexts[1], mrs[1]));
	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
	EXPECT_EQ(-ENOMEM, raw_export_mr(&contexts[2], mrs[2]));
	EXPECT_CHARGED(3 * PAGES, 2 * PAGES);
}

static PROC_FN(become_user_with_capabilities, arg, fd)
{
	struct rlimit none = {};

	return setrlimit(RLIMIT_MEMLOCK, &none) || setresuid(meter.uid, 0, 0) ? -errno : 0;
}

TEST_F(memlock, cap_ipc_lock_skips_the_charge)
{
	struct holder user;

	ASSERT_EQ(0, holder_spawn(&user, DEV));
	ASSERT_EQ(0, proc_call(&user.proc, become_user_with_capabilities, NULL, 0, NULL));
	ASSERT_EQ(0, holder_register(&user, self->pool, SIZE, ACCESS_RW));
	EXPECT_LE(0, holder_export(&user));
	EXPECT_CHARGED(PAGES, 0);
}

TEST_F(cgroup, objects_and_handles_cost_one_each)
{
	struct holder *h = &self->h, importer;
	int fd;

	ASSERT_EQ(0, holder_register(h, self->pool, PAGE, ACCESS_RW));
	EXPECT_EQ(4, objects(&meter, DEV));
	fd = holder_export(h);
	EXPECT_EQ(4, objects(&meter, DEV));

	holder_init(&importer, DEV);
	ASSERT_EQ(0, holder_import(&importer, fd));
	EXPECT_EQ(6, objects(&meter, DEV));

	ASSERT_EQ(0, holder_release(&importer));
	ASSERT_EQ(0, holder_release(h));
	EXPECT_EQ(2, objects(&meter, DEV));
	close(fd);
	EXPECT_EQ(0, objects(&meter, DEV));
}

TEST_F(cgroup, exporting_does_not_escape_the_limit)
{
	struct holder *h = &self->h;
	int fds[3];

	/* Making a PD and an MR takes four. Their export fd then keeps two. */
	ASSERT_EQ(0, limit_objects(DEV, 8));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		ASSERT_EQ(0, holder_register(h, self->pool, PAGE, ACCESS_RW));
		fds[i] = holder_export(h);
		ASSERT_EQ(0, holder_release(h));
	}
	EXPECT_EQ(6, objects(&meter, DEV));
	EXPECT_EQ(-EAGAIN, holder_register(h, self->pool, PAGE, ACCESS_RW));

	close(fds[0]);
	EXPECT_EQ(0, holder_register(h, self->pool, PAGE, ACCESS_RW));
}

TEST_F(cgroup, eagain_leaves_nothing)
{
	struct holder *h = &self->h;
	struct usage before;
	struct raw raw;
	int fd;

	ASSERT_EQ(0, holder_register(h, self->pool, PAGE, ACCESS_RW));
	raw = *RAW(h->context);
	ASSERT_EQ(0, limit_objects(DEV, 4));
	fd = holder_export(h);
	ASSERT_LE(0, fd);
	ASSERT_EQ(0, usage_read(&before, &meter, DEV));

	EXPECT_EQ(-EAGAIN, raw_import_pd(&raw, fd));
	EXPECT_EQ(-EAGAIN, raw_import_mr(&raw, fd, h->pd_handle, NULL));
	EXPECT_EQ(-EAGAIN, raw_alloc_shareable_pd(&raw));
	EXPECT_TRUE(usage_is(DEV, &before));

	/* With room for the handle but not for the object. */
	ASSERT_EQ(0, limit_objects(DEV, 5));
	EXPECT_EQ(-EAGAIN, raw_alloc_shareable_pd(&raw));
	EXPECT_EQ(-EAGAIN, holder_register(h, self->pool, PAGE, ACCESS_RW));
	EXPECT_TRUE(usage_is(DEV, &before));
	EXPECT_EQ(0, holder_release(h));
}

TEST_F(cgroup, creator_pays_for_the_object_and_importer_for_its_handles)
{
	struct holder creator;
	char procs[PATH_MAX];
	int fd;

	ASSERT_EQ(0, holder_spawn(&creator, DEV));
	snprintf(procs, sizeof(procs), "%s/cgroup.procs", self->other.cgroup);
	ASSERT_EQ(0, file_printf(procs, "%d", creator.proc.pid));
	ASSERT_EQ(0, holder_register(&creator, self->pool, PAGE, ACCESS_RW));
	fd = holder_export(&creator);
	ASSERT_EQ(0, holder_import(&self->h, fd));
	close(fd);
	ASSERT_EQ(0, proc_wait(&creator.proc));
	EXPECT_EQ(2, objects(&self->other, DEV));
	EXPECT_EQ(2, objects(&meter, DEV));

	ASSERT_EQ(0, ibv_dereg_mr(self->h.mr));
	EXPECT_EQ(1, objects(&self->other, DEV));

	/* The PD outlives even the cgroup that pays for it. */
	ASSERT_EQ(0, rmdir(self->other.cgroup));
	EXPECT_EQ(0, ibv_dealloc_pd(self->h.pd));
	EXPECT_EQ(0, objects(&meter, DEV));
}

SHARE_MAIN
