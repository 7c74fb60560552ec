/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Fails the first allocation or user copy of a call, then the second, and so on
 * until the call runs to its end. A failure must change no count, and once the
 * test has released what it made, nothing may be left or busy.
 */
#ifndef RDMA_SHARE_FAIL_NTH_H
#define RDMA_SHARE_FAIL_NTH_H

#include <linux/capability.h>
#include <sys/syscall.h>

#include "lib/fault.h"
#include "share_fixture.h"

#define SIZE (3 * PAGE)
#define PIN_PER_USER "/sys/module/ib_core/parameters/pin_per_user"

FIXTURE(fail_nth) {
	struct usage start;
	struct fault fault;
	char pin_per_user[8];
};

static struct {
	const struct fault *fault;
	/* How @fd is made */
	int (*export)(const struct raw *ctx, uint32_t mr);
	/* Optional. It is shown what a call made, whether or not a fault had fired. */
	void (*inspect)(int made);
	char *pool;
	struct raw ctx;
	/* Made afresh for each fault. The fd is of an MR in @pd. */
	int private_pd;
	int pd;
	int unexported_mr;
	int fd;
} t;

ALL_VARIANTS(fail_nth);

/* Reading the counts takes root, but exports must charge the meter's user. */
static int become_payer(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3];
	struct rlimit limit = { 4 * MB, 4 * MB };

	if (setrlimit(RLIMIT_MEMLOCK, &limit) || setresuid(meter.uid, 0, 0) ||
	    syscall(SYS_capget, &header, caps))
		return -errno;
	caps[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	return syscall(SYS_capset, &header, caps) ? -errno : 0;
}

FIXTURE_SETUP(fail_nth)
{
	struct ibv_context *context;
	int ret;

	TARGET_SETUP();
	t.export = raw_export_mr;
	t.pool = mem_map(SIZE, 0, NULL);
	ASSERT_NE(NULL, t.pool);
	ASSERT_EQ(0, become_payer());
	context = ibv_open_device(DEV->ibv);
	ASSERT_NE(NULL, context);
	t.ctx = *RAW(context);

	ret = fault_open(&self->fault);
	if (ret == -ENOENT)
		SKIP(return, "needs fault injection");
	ASSERT_EQ(0, ret);
	t.fault = &self->fault;
	ASSERT_EQ(0, file_read(PIN_PER_USER, self->pin_per_user, sizeof(self->pin_per_user)));
	ASSERT_EQ(0, file_printf(PIN_PER_USER, "N"));
}

FIXTURE_TEARDOWN_PARENT(fail_nth)
{
	EXPECT_EQ(0, fault_restore(&self->fault));
	EXPECT_EQ(0, file_printf(PIN_PER_USER, "%s", self->pin_per_user));
	TARGET_TEARDOWN();
}

static int reg_mr(void)
{
	return raw_reg_mr(&t.ctx, t.pd, t.pool, SIZE, 0, ACCESS_RW, NULL);
}

static void make_objects(struct __test_metadata *_metadata)
{
	int mr;

	t.private_pd = raw_alloc_pd(&t.ctx);
	ASSERT_LE(0, t.private_pd);
	t.pd = raw_alloc_shareable_pd(&t.ctx);
	ASSERT_LE(0, t.pd);
	t.unexported_mr = reg_mr();
	ASSERT_LE(0, t.unexported_mr);
	mr = reg_mr();
	ASSERT_LE(0, mr);
	t.fd = t.export(&t.ctx, mr);
	ASSERT_LE(0, t.fd);
	ASSERT_EQ(0, raw_dereg_mr(&t.ctx, mr, RAW_IOCTL));
}

static void release_objects(struct __test_metadata *_metadata)
{
	ASSERT_EQ(0, close(t.fd));
	ASSERT_EQ(0, raw_dereg_mr(&t.ctx, t.unexported_mr, RAW_IOCTL));
	ASSERT_EQ(0, raw_dealloc_pd(&t.ctx, t.pd, RAW_IOCTL));
	ASSERT_EQ(0, raw_dealloc_pd(&t.ctx, t.private_pd, RAW_IOCTL));
}

enum result { A_PD, AN_MR, AN_FD };

static int undo(enum result result, int made)
{
	if (result == A_PD)
		return raw_dealloc_pd(&t.ctx, made, RAW_IOCTL);
	return result == AN_MR ? raw_dereg_mr(&t.ctx, made, RAW_IOCTL) : close(made);
}

static void sweep(struct __test_metadata *_metadata, const struct dev *dev, int (*call)(void),
		  enum result result)
{
	int nth = 0, no_memory = 0, bad_copies = 0, ret;
	struct usage empty, before;
	bool fired, any_fired;

	ASSERT_EQ(0, usage_read(&empty, &meter, dev));
	make_objects(_metadata);
	ASSERT_EQ(0, usage_read(&before, &meter, dev));
	ASSERT_LT(empty.locked, before.locked);

	do {
		ASSERT_GT(FAULT_MAX_NTH, ++nth);
		any_fired = false;
		for (int try = 0; try < FAULT_TRIES; try++) {
			ASSERT_EQ(0, fault_arm(t.fault, nth));
			ret = call();
			fired = fault_disarm(t.fault);

			any_fired |= fired;
			no_memory += ret == -ENOMEM;
			bad_copies += ret == -EFAULT;
			if (ret < 0) {
				ASSERT_TRUE(fired && (ret == -ENOMEM || ret == -EFAULT))
					TH_LOG("fault %d gave %d", nth, ret);
				continue;
			}
			if (t.inspect)
				t.inspect(ret);
			/* Only a new MR takes back the charge of a first export. */
			ASSERT_EQ(0, undo(result, ret));
			release_objects(_metadata);
			make_objects(_metadata);
		}
		ASSERT_TRUE(usage_is(dev, &before))
			TH_LOG("after fault %d", nth);
	} while (any_fired);

	/* A reference that was left behind shows only once its object should go. */
	release_objects(_metadata);
	EXPECT_TRUE(usage_is(dev, &empty));

	TH_LOG("%d points: %d ENOMEM, %d EFAULT", nth - 1, no_memory, bad_copies);
	EXPECT_LT(0, no_memory);
	EXPECT_LT(0, bad_copies);
}

#endif /* RDMA_SHARE_FAIL_NTH_H */
