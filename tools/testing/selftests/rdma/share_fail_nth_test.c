// SPDX-License-Identifier: GPL-2.0
/*
 * Fails the first allocation or user copy of a call, then the second, and so on
 * until the call runs to its end. A failure must change no count, and once the
 * test has released what it made, nothing may be left or busy.
 *
 * This needs CONFIG_FAILSLAB, CONFIG_FAIL_PAGE_ALLOC,
 * CONFIG_FAULT_INJECTION_USERCOPY and CONFIG_FAULT_INJECTION_DEBUG_FS.
 */
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>

#include "share_fixture.h"

#define SIZE (3 * PAGE)
#define MAX_NTH 1000
/* A slab refill shifts the points after it, so one try could step over one. */
#define TRIES 3
#define DEBUGFS "/sys/kernel/debug/"
#define PIN_PER_USER "/sys/module/ib_core/parameters/pin_per_user"

/* The defaults spare every allocation that can sleep, and log each fault. */
static const struct {
	const char *path;
	const char *value;
} knobs[] = {
	{ DEBUGFS "failslab/ignore-gfp-wait", "N" },
	{ DEBUGFS "failslab/verbose", "0" },
	{ DEBUGFS "fail_page_alloc/ignore-gfp-wait", "N" },
	{ DEBUGFS "fail_page_alloc/ignore-gfp-highmem", "N" },
	{ DEBUGFS "fail_page_alloc/min-order", "0" },
	{ DEBUGFS "fail_page_alloc/verbose", "0" },
	{ DEBUGFS "fail_usercopy/verbose", "0" },
	{ PIN_PER_USER, "N" },
};

FIXTURE(fail_nth) {
	struct usage start;
	char saved[ARRAY_SIZE(knobs)][16];
};

static struct {
	int nth_fd;
	char *pool;
	struct raw ctx;
	/* Made afresh for each fault. The fds are of an MR in @pd. */
	int private_pd;
	int pd;
	int unexported_mr;
	int fd;
	int granted_fd;
} t;

SHARE_VARIANTS(fail_nth);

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

	SHARE_SETUP();
	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++)
		if (file_read(knobs[i].path, self->saved[i], sizeof(self->saved[i])))
			SKIP(return, "needs %s", knobs[i].path);

	t.nth_fd = open("/proc/thread-self/fail-nth", O_RDWR);
	ASSERT_LE(0, t.nth_fd);
	t.pool = mem_map(SIZE, 0, NULL);
	ASSERT_NE(NULL, t.pool);
	ASSERT_EQ(0, become_payer());
	context = ibv_open_device(DEV->ibv);
	ASSERT_NE(NULL, context);
	t.ctx = *RAW(context);

	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++)
		ASSERT_EQ(0, file_printf(knobs[i].path, "%s", knobs[i].value));
}

FIXTURE_TEARDOWN_PARENT(fail_nth)
{
	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++)
		if (self->saved[i][0])
			EXPECT_EQ(0, file_printf(knobs[i].path, "%s", self->saved[i]));
	SHARE_TEARDOWN();
}

static int arm(int nth_fd, int nth)
{
	char text[16];

	return pwrite(nth_fd, text, snprintf(text, sizeof(text), "%d", nth), 0) < 0 ? -errno : 0;
}

/* Tells whether the fault has happened. If not, it may yet hit these calls. */
static bool disarm(int nth_fd)
{
	char text[16] = "";
	bool fired = pread(nth_fd, text, sizeof(text) - 1, 0) > 0 && !strcmp(text, "0\n");

	if (arm(nth_fd, 0))
		arm(nth_fd, 0);
	return fired;
}

static int reg_mr(void)
{
	return raw_reg_mr(&t.ctx, t.pd, t.pool, SIZE, 0, ACCESS_RW, NULL);
}

static struct ib_uverbs_share_range page_at(uint64_t offset)
{
	return (struct ib_uverbs_share_range){ offset, PAGE, ACCESS_READ, 0 };
}

static void make_objects(struct __test_metadata *_metadata)
{
	struct ib_uverbs_share_range grant = page_at(PAGE);
	int mr;

	t.private_pd = raw_alloc_pd(&t.ctx);
	t.pd = raw_alloc_shareable_pd(&t.ctx);
	t.unexported_mr = reg_mr();
	mr = reg_mr();
	t.fd = raw_export_mr(&t.ctx, mr, NULL);
	t.granted_fd = raw_export_mr(&t.ctx, mr, &grant);
	ASSERT_LE(0, t.private_pd | t.unexported_mr | t.fd | t.granted_fd);
	ASSERT_EQ(0, raw_dereg_mr(&t.ctx, mr, RAW_IOCTL));
}

static void release_objects(struct __test_metadata *_metadata)
{
	ASSERT_EQ(0, close(t.fd) ?: close(t.granted_fd));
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
		ASSERT_GT(MAX_NTH, ++nth);
		any_fired = false;
		for (int try = 0; try < TRIES; try++) {
			ASSERT_EQ(0, arm(t.nth_fd, nth));
			ret = call();
			fired = disarm(t.nth_fd);

			any_fired |= fired;
			no_memory += ret == -ENOMEM;
			bad_copies += ret == -EFAULT;
			if (ret < 0) {
				ASSERT_TRUE(fired && (ret == -ENOMEM || ret == -EFAULT))
					TH_LOG("fault %d gave %d", nth, ret);
				continue;
			}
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

static int pd_alloc_shareable(void)
{
	return raw_alloc_shareable_pd(&t.ctx);
}

TEST_F(fail_nth, pd_alloc_shareable)
{
	sweep(_metadata, DEV, pd_alloc_shareable, A_PD);
}

static int pd_export(void)
{
	return raw_export_pd(&t.ctx, t.pd);
}

TEST_F(fail_nth, pd_export)
{
	sweep(_metadata, DEV, pd_export, AN_FD);
}

static int pd_import(void)
{
	return raw_import_pd(&t.ctx, t.fd);
}

TEST_F(fail_nth, pd_import)
{
	sweep(_metadata, DEV, pd_import, A_PD);
}

static int mr_first_export(void)
{
	return raw_export_mr(&t.ctx, t.unexported_mr, NULL);
}

TEST_F(fail_nth, mr_first_export)
{
	sweep(_metadata, DEV, mr_first_export, AN_FD);
}

static int mr_first_export_with_grant(void)
{
	struct ib_uverbs_share_range grant = page_at(1);

	return raw_export_mr(&t.ctx, t.unexported_mr, &grant);
}

TEST_F(fail_nth, mr_first_export_with_grant)
{
	sweep(_metadata, DEV, mr_first_export_with_grant, AN_FD);
}

static int mr_import(void)
{
	return raw_import_mr(&t.ctx, t.fd, t.pd, NULL);
}

TEST_F(fail_nth, mr_import)
{
	sweep(_metadata, DEV, mr_import, AN_MR);
}

static int mr_view_in_its_own_pd(void)
{
	return raw_view_mr(&t.ctx, t.fd, t.pd, NULL, NULL, NULL);
}

TEST_F(fail_nth, mr_view_in_its_own_pd)
{
	sweep(_metadata, DEV, mr_view_in_its_own_pd, AN_MR);
}

static int mr_view_of_grant_in_private_pd(void)
{
	struct ib_uverbs_share_range range = page_at(0);
	uint64_t iova = 4 * PAGE;

	return raw_view_mr(&t.ctx, t.granted_fd, t.private_pd, &range, &iova, NULL);
}

TEST_F(fail_nth, mr_view_of_grant_in_private_pd)
{
	sweep(_metadata, DEV, mr_view_of_grant_in_private_pd, AN_MR);
}

TEST_F(fail_nth, registration)
{
	sweep(_metadata, DEV, reg_mr, AN_MR);
}

TEST_F(fail_nth, registration_with_pin_per_user)
{
	ASSERT_EQ(0, file_printf(PIN_PER_USER, "Y"));
	sweep(_metadata, DEV, reg_mr, AN_MR);
}

static int reg_mr_by_ioctl(void)
{
	return raw_reg_mr_by_ioctl(&t.ctx, t.pd, t.pool, SIZE, 0, ACCESS_RW);
}

TEST_F(fail_nth, registration_by_ioctl)
{
	int ret;

	t.pd = INT_MAX;
	ret = reg_mr_by_ioctl();
	if (ret == -EPROTONOSUPPORT) {
		TH_LOG("this kernel registers by write() alone");
		return;
	}
	ASSERT_EQ(-ENOENT, ret);
	sweep(_metadata, DEV, reg_mr_by_ioctl, AN_MR);
}

SHARE_MAIN
