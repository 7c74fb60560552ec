// SPDX-License-Identifier: GPL-2.0
/*
 * Fails the first allocation of a registration, then the second, and so on. It
 * may fail or pin for itself, but must get the right pages and leave nothing.
 */
#include "lib/fault.h"
#include "pins_fixture.h"

#define PAGES 16L
#define SIZE (PAGES * PAGE)

FIXTURE(fail_nth) {
	struct usage start;
	struct pins_state state;
	struct fault fault;
};

ALL_VARIANTS(fail_nth);

FIXTURE_SETUP(fail_nth)
{
	if (access("/proc/thread-self/fail-nth", W_OK))
		SKIP(return, "needs fault injection");
	PINS_SETUP();
	ASSERT_EQ(0, fault_open(&self->fault));
}

FIXTURE_TEARDOWN_PARENT(fail_nth)
{
	EXPECT_EQ(0, fault_restore(&self->fault));
	PINS_TEARDOWN();
}

/* What the registration under test finds in its range */
enum finds { NOTHING, SLICES, STALE_WHOLE };

struct scene {
	char *buf;
	struct ibv_mr *held[2];
};

static int prepare(struct scene *s, int flags, enum finds finds)
{
	*s = (struct scene){ vm_map(SIZE, PAGE, RW, flags | MAP_ANONYMOUS, -1, 0), {} };
	if (!s->buf || madvise(s->buf, SIZE, MADV_POPULATE_WRITE))
		return -errno;
	for (int i = 0; i < 2 && finds != NOTHING; i++) {
		if (finds == SLICES)
			s->held[i] = reg(s->buf + (1 + 8 * i) * PAGE, 4 * PAGE, ACCESS_RW);
		else
			s->held[i] = reg(s->buf, SIZE, ACCESS_RW);
		if (!s->held[i])
			return -errno;
	}
	if (finds == STALE_WHOLE &&
	    madvise(s->buf, PAGE, flags == MAP_SHARED ? MADV_REMOVE : MADV_DONTNEED))
		return -errno;
	return 0;
}

static void sweep(struct __test_metadata *_metadata, const struct fault *fault, int flags,
		  enum finds finds)
{
	int nth = 0, misses = 0, failed = 0, survived = 0;
	struct ibv_mr *mr;
	struct scene s;
	bool fired;

	/* A slab refill shifts the points, so go on well past the first miss. */
	while (misses < FAULT_TRIES) {
		ASSERT_GT(FAULT_MAX_NTH, ++nth);
		ASSERT_EQ(0, prepare(&s, flags, finds));
		ASSERT_EQ(0, fault_arm(fault, nth));
		mr = reg(s.buf, SIZE, ACCESS_RW);
		fired = errno == ENOMEM || errno == EFAULT || mr;
		fired &= fault_disarm(fault);
		ASSERT_TRUE(mr || fired)
			TH_LOG("at fault %d", nth);
		misses = fired ? 0 : misses + 1;
		failed += !mr;
		survived += mr && fired;

		/* What is left of a failed attempt must not mislead the next. */
		for (int i = 0; i < 2; i++) {
			ASSERT_TRUE(!mr || port_reaches(&port, mr, true));
			ASSERT_TRUE(!mr || !ibv_dereg_mr(mr));
			mr = i ? NULL : reg(s.buf, SIZE, ACCESS_RW);
			ASSERT_TRUE(i || mr);
		}
		for (int i = 0; i < 2; i++)
			ASSERT_TRUE(!s.held[i] || !ibv_dereg_mr(s.held[i]));
		ASSERT_EQ(0, munmap(s.buf, SIZE));
		ASSERT_TRUE(counts_are(0, 0))
			TH_LOG("after fault %d", nth);
	}
	EXPECT_EQ(0, charged_pages());
	TH_LOG("%d points: %d failed, %d survived", nth - misses, failed, survived);
	EXPECT_LT(0, failed);
	EXPECT_LT(0, survived);
}

TEST_F(fail_nth, shared_memory)
{
	for (enum finds finds = NOTHING; finds <= STALE_WHOLE; finds++)
		sweep(_metadata, &self->fault, MAP_SHARED, finds);
}

TEST_F(fail_nth, private_memory)
{
	for (enum finds finds = NOTHING; finds <= STALE_WHOLE; finds++)
		sweep(_metadata, &self->fault, MAP_PRIVATE, finds);
}

PINS_MAIN
