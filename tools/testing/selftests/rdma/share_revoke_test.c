// SPDX-License-Identifier: GPL-2.0
/* A grant can be taken back, by those who may, and nothing else goes with it. */
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>

#include "share_revoke.h"

#define TAG 0x1200000034ULL
/* Enough for the 8 bits of a key that are not its index to wrap twice */
#define NEW_KEYS 600

FIXTURE(revoke) {
	struct usage start;
	struct tenancy t;
	struct dev scratch;
};

ALL_VARIANTS(revoke);

FIXTURE_SETUP(revoke)
{
	TARGET_SETUP();
	ASSERT_EQ(0, tenancy_open(&self->t, DEV, POOL_SIZE, TAG));
}

FIXTURE_TEARDOWN_PARENT(revoke)
{
	EXPECT_EQ(0, dev_put(&self->scratch));
	TARGET_TEARDOWN();
}

static bool hung_up(int fd)
{
	struct pollfd pfd = { .fd = fd, .events = POLLIN };

	return poll(&pfd, 1, 0) == 1 && pfd.revents == POLLHUP;
}

TEST_F(revoke, query_offers_it)
{
	uint64_t caps = 0;

	ASSERT_EQ(0, raw_query_share(&self->t.ctx, &caps));
	caps &= 2 * IB_UVERBS_SHARE_CAP_REVOKE - 1;
	EXPECT_EQ(IB_UVERBS_SHARE_CAP_IMPORT | IB_UVERBS_SHARE_CAP_VIEW |
		  IB_UVERBS_SHARE_CAP_MAPPED_VIEW | IB_UVERBS_SHARE_CAP_REVOKE, caps);
}

TEST_F(revoke, key_works_in_no_direction)
{
	const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE };
	struct tenancy *t = &self->t;
	struct rig *rig = &t->rig;

	ASSERT_TRUE(peer_reads(rig, &rig->own, 0));
	ASSERT_EQ(1, raw_revoke_fd(&t->ctx, t->mr, t->fd));
	memset(rig->own.bytes, 'o', PAGE);
	memset(rig->peer.bytes, 'p', PAGE);

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct op remote = rdma(opcodes[i], sge(&rig->peer, 0, PAGE), &rig->own, 0);
		struct op local = rdma(opcodes[i], sge(&rig->own, 0, PAGE), &rig->peer, 0);

		ASSERT_EQ(0, rig_connect(rig, &rig->own));
		EXPECT_LT(IBV_WC_SUCCESS, conn_do(&rig->far, &remote));
		ASSERT_EQ(0, rig_connect(rig, &rig->own));
		EXPECT_LT(IBV_WC_SUCCESS, conn_do(&rig->near, &local));
	}
	EXPECT_EQ(NULL, memchr(rig->own.bytes, 'p', PAGE));
	EXPECT_EQ(NULL, memchr(rig->peer.bytes, 'o', PAGE));
}

TEST_F(revoke, grantee_holds_nothing_but_its_handles)
{
	struct tenancy *t = &self->t;
	struct ibv_pd *pd = t->rig.own.mr->pd;
	uint64_t address = (uintptr_t)t->rig.pool;

	ASSERT_EQ(1, raw_revoke_fd(&t->ctx, t->mr, t->fd));
	EXPECT_EQ(0, raw_revoke_fd(&t->ctx, t->mr, t->fd));
	check_owner_frees_the_pool(_metadata, t);

	EXPECT_EQ(-EKEYREVOKED, raw_view_mr(RAW(pd->context), t->fd, pd->handle, NULL, NULL, NULL));
	EXPECT_EQ(-EKEYREVOKED,
		  raw_mapped_view_mr(RAW(pd->context), t->fd, pd->handle, NULL, NULL, &address,
				     NULL));
	EXPECT_EQ(-EACCES, raw_import_pd(RAW(pd->context), t->fd));
	EXPECT_FALSE(peer_reads(&t->rig, &t->rig.own, 0));
	ASSERT_EQ(0, conn_close(&t->rig.near));
	EXPECT_EQ(EBUSY, ibv_dealloc_pd(pd));
	EXPECT_EQ(0, ibv_dereg_mr(t->rig.own.mr));
	EXPECT_EQ(0, ibv_dealloc_pd(pd));
}

/* On mlx5 the later view takes the index that the revoked one had. */
TEST_F(revoke, other_keys_are_unharmed)
{
	struct tenancy *t = &self->t;
	struct ibv_pd *pd = t->rig.own.mr->pd;
	struct region earlier, whole, later;

	ASSERT_EQ(0, view_of(&earlier, pd, new_grant(t, TAG), t->rig.pool));
	ASSERT_EQ(1, raw_revoke_fd(&t->ctx, t->mr, t->fd));
	ASSERT_EQ(0, view_of(&later, pd, new_grant(t, TAG), t->rig.pool));
	ASSERT_EQ(0, ibv_dereg_mr(t->rig.own.mr));
	EXPECT_TRUE(peer_reads(&t->rig, &earlier, 0));
	EXPECT_TRUE(peer_reads(&t->rig, &later, 0));

	ASSERT_EQ(0, view_of(&whole, pd, holder_export(&t->owner), t->rig.pool));
	EXPECT_EQ(2, raw_revoke_match(&t->ctx, t->mr, ANY_TAG));
	EXPECT_TRUE(peer_reads(&t->rig, &whole, 0));
}

TEST_F(revoke, key_is_not_reissued)
{
	struct tenancy *t = &self->t;
	struct ibv_mr *revoked = t->rig.own.mr;
	int fd = new_grant(t, 0);
	struct region other;

	ASSERT_EQ(1, raw_revoke_fd(&t->ctx, t->mr, t->fd));
	for (int i = 0; i < NEW_KEYS; i++) {
		ASSERT_EQ(0, view_of(&other, revoked->pd, fd, t->rig.pool));
		ASSERT_NE(revoked->rkey, other.mr->rkey);
		ASSERT_EQ(0, ibv_dereg_mr(other.mr));
	}
}

TEST_F(revoke, mask_selects_by_tag)
{
	struct tenancy *t = &self->t;
	int same_high = new_grant(t, TAG + 1), other_high = new_grant(t, TAG << 4);
	int untagged = raw_grant_mr(&t->ctx, t->mr, RANGE(0, 1, 0));

	EXPECT_EQ(0, raw_revoke_match(&t->ctx, t->mr, MATCH(TAG + 2, UINT64_MAX)));
	EXPECT_EQ(2, raw_revoke_match(&t->ctx, t->mr, MATCH(TAG >> 32 << 32, ~0ULL << 32)));
	EXPECT_TRUE(hung_up(t->fd));
	EXPECT_TRUE(hung_up(same_high));
	EXPECT_FALSE(hung_up(untagged));
	EXPECT_EQ(1, raw_revoke_match(&t->ctx, t->mr, MATCH(0, UINT64_MAX)));
	EXPECT_TRUE(hung_up(untagged));
	EXPECT_FALSE(hung_up(other_high));
}

TEST_F(revoke, id_frees_a_pool_that_only_a_view_holds)
{
	struct tenancy *t = &self->t;
	const struct raw *ctx = RAW(t->rig.context);
	long id = fdinfo_number(t->fd, "mrn="), pins = usage_pins();

	ASSERT_EQ(0, close(t->fd));
	ASSERT_EQ(0, holder_release(&t->owner));
	ASSERT_EQ(pins, usage_pins());
	EXPECT_EQ(1, raw_revoke_id(ctx, id));
	EXPECT_EQ(pins - t->pages, usage_pins());
	EXPECT_EQ(self->start.locked, usage_locked(&meter));
	EXPECT_EQ(-ENOENT, raw_revoke_id(ctx, id));
}

TEST_F(revoke, id_is_for_the_registering_user)
{
	struct tenancy *t = &self->t;
	const struct raw *ctx = RAW(t->rig.context);
	long id = fdinfo_number(t->fd, "mrn=");

	ASSERT_EQ(0, setresuid(meter.uid + 1, meter.uid + 1, meter.uid));
	EXPECT_EQ(-EPERM, raw_revoke_id(ctx, id));
	EXPECT_FALSE(hung_up(t->fd));
	ASSERT_EQ(0, setresuid(meter.uid, meter.uid, meter.uid));
	EXPECT_EQ(1, raw_revoke_id(ctx, id));
}

struct by_id {
	struct raw ctx;
	uint32_t id;
};

static PROC_FN(revoke_as_the_user, arg, fd)
{
	struct by_id *job = arg;

	job->ctx.fd = *fd;
	return TRY(setresuid(meter.uid, meter.uid, meter.uid)) ?: raw_revoke_id(&job->ctx, job->id);
}

TEST_F(revoke, id_is_not_for_the_same_user_in_another_pod)
{
	struct tenancy *t = &self->t;
	struct by_id job = { *RAW(t->rig.context), fdinfo_number(t->fd, "mrn=") };
	int fd = job.ctx.fd;
	struct proc pod;

	ASSERT_EQ(0, unshare(CLONE_NEWPID));
	ASSERT_EQ(0, proc_serve(&pod));
	EXPECT_EQ(-EPERM, proc_call(&pod, revoke_as_the_user, &job, sizeof(job), &fd));
	EXPECT_FALSE(hung_up(t->fd));
	EXPECT_EQ(0, proc_wait(&pod));
}

TEST_F(revoke, id_is_for_the_same_user_above_a_pod_that_has_gone)
{
	struct holder owner;
	struct raw ctx;
	int fd;

	ASSERT_EQ(0, unshare(CLONE_NEWPID));
	ASSERT_EQ(0, holder_spawn(&owner, DEV));
	ASSERT_EQ(0, holder_drop_privileges(&owner, meter.uid, 2 * POOL_SIZE));
	ASSERT_EQ(0, holder_register(&owner, self->t.rig.pool, PAGE, ACCESS_RW));
	ctx = (struct raw){ holder_context_fd(&owner), DEV->driver_id };
	fd = raw_grant_mr(&ctx, owner.copy.handle, RANGE(0, PAGE, 0));
	ASSERT_EQ(0, close(ctx.fd));
	ASSERT_EQ(0, proc_wait(&owner.proc));

	ASSERT_EQ(0, setresuid(meter.uid, meter.uid, meter.uid));
	EXPECT_EQ(1, raw_revoke_id(RAW(self->t.rig.context), fdinfo_number(fd, "mrn=")));
}

TEST_F(revoke, refusals_revoke_nothing)
{
	struct tenancy *t = &self->t;
	const struct raw *tenant = RAW(t->rig.context), *ctx = &t->ctx;
	uint32_t id = fdinfo_number(t->fd, "mrn=");
	struct region other;

	EXPECT_EQ(-EPERM, raw_revoke_fd(tenant, t->rig.own.mr->handle, t->fd));
	EXPECT_EQ(-EPERM, raw_revoke_fd(tenant, t->rig.peer.mr->handle, t->fd));
	EXPECT_EQ(-EPERM, raw_revoke_id(ctx, fdinfo_number(tenant->fd, "view-mrn=")));
	EXPECT_EQ(-ENOENT, raw_revoke_fd(ctx, 999, t->fd));
	EXPECT_EQ(-ENOENT, raw_revoke_id(ctx, UINT32_MAX));
	EXPECT_EQ(-EBADF, raw_revoke_fd(ctx, t->mr, STDERR_FILENO));

	EXPECT_EQ(-EINVAL, raw_revoke(ctx, NULL, NULL, &t->fd, NULL));
	EXPECT_EQ(-EINVAL, raw_revoke(ctx, &t->mr, &id, &t->fd, NULL));
	EXPECT_EQ(-EINVAL, raw_revoke(ctx, &t->mr, NULL, NULL, NULL));
	EXPECT_EQ(-EINVAL, raw_revoke(ctx, &t->mr, NULL, &t->fd, ANY_TAG));
	EXPECT_EQ(-EINVAL, raw_revoke_match(ctx, t->mr, MATCH(TAG, 0xff)));
	EXPECT_EQ(-EINVAL, raw_revoke_fd(ctx, t->mr, holder_export(&t->owner)));
	ASSERT_EQ(0, reg(&other, share_alloc_pd(t->rig.context), t->rig.pool, 1, 0));
	EXPECT_EQ(-EINVAL, raw_revoke_fd(tenant, other.mr->handle, t->fd));
	EXPECT_EQ(-EINVAL, raw_tagged_grant_mr(ctx, t->mr, NULL, TAG));
	EXPECT_TRUE(peer_reads(&t->rig, &t->rig.own, 0));
}

/* Unlike poll(), epoll looks again only if it is woken. */
static int watch(int fd)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);

	return TRY(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event)) ?: epoll;
}

static uint32_t events_of(int epoll)
{
	struct epoll_event event;

	return epoll_wait(epoll, &event, 1, 0) == 1 ? event.events : 0;
}

TEST_F(revoke, holder_is_woken)
{
	struct tenancy *t = &self->t;
	int epoll = watch(t->fd);

	ASSERT_LE(0, epoll);
	EXPECT_EQ(0, events_of(epoll));
	ASSERT_EQ(1, raw_revoke_match(&t->ctx, t->mr, ANY_TAG));
	EXPECT_EQ(EPOLLHUP, events_of(epoll));
}

TEST_F(revoke, fd_of_another_device_is_refused_and_hangs_up_with_it)
{
	struct tenancy *t = &self->t;
	struct holder other;
	int fd, epoll;

	ASSERT_EQ(0, dev_create(&self->scratch, variant->target->driver ?: "siw"));
	ASSERT_EQ(0, holder_spawn(&other, &self->scratch));
	fd = holder_share(&other, t->rig.pool, PAGE, ACCESS_RW);
	ASSERT_EQ(0, proc_wait(&other.proc));
	EXPECT_EQ(-EXDEV, raw_revoke_fd(&t->ctx, t->mr, fd));

	epoll = watch(fd);
	EXPECT_EQ(0, events_of(epoll));
	ASSERT_EQ(0, dev_unplug(&self->scratch));
	EXPECT_EQ(EPOLLHUP, events_of(epoll));
	EXPECT_EQ(-EIO, raw_revoke_fd(&t->ctx, t->mr, fd));
}

TEST_F(revoke, fdinfo_shows_the_tag_and_what_was_revoked)
{
	struct tenancy *t = &self->t;
	char path[64], text[1024], line[256];

	sprintf(line,
		"rdma-revoked:\tmrn=%ld uid=%u grant-offset=0 grant-length=%zu grant-access=0x7 grant-tag=%#llx view-mrn=",
		fdinfo_number(t->fd, "mrn="), meter.uid, POOL_SIZE, TAG);
	sprintf(path, "/proc/self/fdinfo/%d", t->rig.context->cmd_fd);
	ASSERT_EQ(0, file_read(path, text, sizeof(text)));
	EXPECT_NE(NULL, strstr(text, "rdma-mr:"));
	EXPECT_NE(NULL, strstr(text, strstr(line, " grant-offset")));

	ASSERT_EQ(1, raw_revoke_fd(&t->ctx, t->mr, t->fd));
	ASSERT_EQ(0, holder_release(&t->owner));
	ASSERT_EQ(0, file_read(path, text, sizeof(text)));
	EXPECT_EQ(NULL, strstr(text, "rdma-mr:"));
	EXPECT_NE(NULL, strstr(text, line));
}

SHARE_MAIN_FOR(IB_UVERBS_SHARE_CAP_REVOKE)
