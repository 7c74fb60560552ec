// SPDX-License-Identifier: GPL-2.0
/*
 * A message is stalled, its view is revoked or destroyed, and the pool is filled
 * with a marker. The pool can then be freed, and when the message goes on, the
 * marker neither changes nor reaches the peer.
 */
#include <sys/socket.h>

#include "lib/mpa.h"
#include "share_revoke.h"

/* More than two sockets can buffer */
#define LONG_MESSAGE (12 * MB)
#define LENGTH 64
#define MARKER 'm'

static const char payload[LENGTH] = "from the peer";

struct stall {
	struct tenancy t;
	struct mpa peer;
	size_t size;
	bool destroy;
};

FIXTURE(iwarp) {
	struct usage start;
	struct stall s;
};

FIXTURE_VARIANT(iwarp) {
	struct target *target;
	bool destroy;
};

FIXTURE_VARIANT_ADD(iwarp, siw_revoked) { &siw_target, false };
FIXTURE_VARIANT_ADD(iwarp, siw_destroyed) { &siw_target, true };

FIXTURE_SETUP(iwarp)
{
	TARGET_SETUP();
	self->s.destroy = variant->destroy;
}

FIXTURE_TEARDOWN_PARENT(iwarp)
{
	TARGET_TEARDOWN();
}

static int open_iwarp(struct stall *s, const struct dev *dev, size_t size)
{
	struct rig *rig = &s->t.rig;

	s->size = size;
	return TRY(tenancy_open(&s->t, dev, size, 0)) ?:
	       TRY(conn_open(&rig->near, rig->own.mr->pd)) ?:
	       TRY(mpa_connect(&s->peer, &rig->near));
}

static void take_the_view_away(struct __test_metadata *_metadata, struct stall *s)
{
	struct tenancy *t = &s->t;

	if (s->destroy) {
		ASSERT_EQ(0, ibv_dereg_mr(t->rig.own.mr));
		ASSERT_EQ(0, close(t->fd));
	} else {
		ASSERT_EQ(1, raw_revoke_fd(&t->ctx, t->mr, t->fd));
	}
	memset(t->rig.pool, MARKER, s->size);
	check_owner_frees_the_pool(_metadata, t);
}

static bool is_marker(const char *bytes, size_t size)
{
	return *bytes == MARKER && !memcmp(bytes, bytes + 1, size - 1);
}

static void check_nothing_arrives(struct __test_metadata *_metadata, struct stall *s,
				  enum rdmap_opcode opcode)
{
	const struct region *own = &s->t.rig.own;
	struct mpa_segment segment = { opcode, own->mr->rkey, own->iova, payload, LENGTH, false };

	ASSERT_EQ(0, mpa_send(&s->peer, &segment));
	ASSERT_EQ(0, mpa_sync(&s->peer));
	ASSERT_EQ(0, memcmp(own->bytes, payload, LENGTH));
	take_the_view_away(_metadata, s);

	segment.offset += LENGTH;
	segment.last = true;
	ASSERT_EQ(0, mpa_send(&s->peer, &segment));
	EXPECT_EQ(-ECONNABORTED, mpa_sync(&s->peer));
	EXPECT_TRUE(is_marker(own->bytes, s->size));
}

TEST_F(iwarp, write_into_the_view)
{
	ASSERT_EQ(0, open_iwarp(&self->s, DEV, POOL_SIZE));
	check_nothing_arrives(_metadata, &self->s, RDMAP_WRITE);
}

TEST_F(iwarp, read_into_the_view)
{
	struct rig *rig = &self->s.t.rig;
	struct op read;

	ASSERT_EQ(0, open_iwarp(&self->s, DEV, POOL_SIZE));
	read = rdma(IBV_WR_RDMA_READ, sge(&rig->own, 0, 2 * LENGTH), &rig->peer, 0);
	ASSERT_EQ(0, conn_post(&rig->near, &read));
	ASSERT_EQ(RDMAP_READ, mpa_recv(&self->s.peer));
	check_nothing_arrives(_metadata, &self->s, RDMAP_READ_RESPONSE);
}

static void check_nothing_leaves(struct __test_metadata *_metadata, struct stall *s)
{
	char *stream = calloc(1, LONG_MESSAGE), marker[LENGTH];
	ssize_t length;

	ASSERT_NE(NULL, stream);
	ASSERT_EQ(PAGE, recv(s->peer.sock, stream, PAGE, MSG_WAITALL));
	take_the_view_away(_metadata, s);

	length = recv(s->peer.sock, stream, LONG_MESSAGE - PAGE, MSG_WAITALL);
	ASSERT_LT(0, length);
	EXPECT_GT(LONG_MESSAGE - PAGE, length);
	memset(marker, MARKER, LENGTH);
	EXPECT_EQ(NULL, memmem(stream, length, marker, LENGTH));
}

TEST_F(iwarp, read_from_the_view)
{
	const struct region *own = &self->s.t.rig.own;

	ASSERT_EQ(0, open_iwarp(&self->s, DEV, LONG_MESSAGE));
	ASSERT_EQ(0, mpa_read(&self->s.peer, own->mr->rkey, own->iova, LONG_MESSAGE));
	check_nothing_leaves(_metadata, &self->s);
}

static int send_it_all(struct stall *s, const struct dev *dev, int flags)
{
	struct rig *rig = &s->t.rig;

	return TRY(open_iwarp(s, dev, LONG_MESSAGE)) ?:
	       TRY(post_send_pair(&rig->near, sge(&rig->own, 0, PAGE),
				  sge(&rig->own, PAGE, LONG_MESSAGE - PAGE), flags));
}

TEST_F(iwarp, signalled_send_from_the_view)
{
	ASSERT_EQ(0, send_it_all(&self->s, DEV, IBV_SEND_SIGNALED));
	check_nothing_leaves(_metadata, &self->s);
}

/* From any other MR this, like the response to a READ, is sent without a copy. */
TEST_F(iwarp, unsignalled_send_from_the_view)
{
	ASSERT_EQ(0, send_it_all(&self->s, DEV, 0));
	check_nothing_leaves(_metadata, &self->s);
}

FIXTURE(roce) {
	struct usage start;
	struct stall s;
};

FIXTURE_VARIANT(roce) {
	struct target *target;
	bool destroy;
};

FIXTURE_VARIANT_ADD(roce, rxe_revoked) { &rxe_target, false };
FIXTURE_VARIANT_ADD(roce, rxe_destroyed) { &rxe_target, true };

FIXTURE_SETUP(roce)
{
	TARGET_SETUP();
	self->s.destroy = variant->destroy;
}

FIXTURE_TEARDOWN_PARENT(roce)
{
	TARGET_TEARDOWN();
}

static bool first_byte_is_set(void *bytes)
{
	return *(char *)bytes == 1;
}

/* With no receive posted, a WRITE with an immediate retries its last packet for ever. */
static void stall_on_last_packet(struct __test_metadata *_metadata, struct stall *s,
				 struct conn *sender, struct region *from, struct region *to)
{
	struct op op = rdma(IBV_WR_RDMA_WRITE_WITH_IMM, sge(from, 0, POOL_SIZE), to, 0);

	s->size = POOL_SIZE;
	memset(from->bytes, 1, POOL_SIZE);
	memset(to->bytes, 0, POOL_SIZE);
	ASSERT_EQ(0, rig_connect(&s->t.rig, &s->t.rig.own));
	ASSERT_EQ(0, conn_post(sender, &op));
	ASSERT_EQ(0, wait_until(first_byte_is_set, to->bytes));
	ASSERT_EQ(0, to->bytes[POOL_SIZE - 1]);
	take_the_view_away(_metadata, s);
}

TEST_F(roce, write_into_the_view)
{
	struct rig *rig = &self->s.t.rig;

	ASSERT_EQ(0, tenancy_open(&self->s.t, DEV, POOL_SIZE, 0));
	stall_on_last_packet(_metadata, &self->s, &rig->far, &rig->peer, &rig->own);
	ASSERT_EQ(0, conn_post_recv(&rig->near, (struct ibv_sge){}));
	EXPECT_LT(IBV_WC_SUCCESS, conn_wait(&rig->far, NULL));
	EXPECT_TRUE(is_marker(rig->pool, POOL_SIZE));
}

TEST_F(roce, write_from_the_view)
{
	struct rig *rig = &self->s.t.rig;

	ASSERT_EQ(0, tenancy_open(&self->s.t, DEV, POOL_SIZE, 0));
	stall_on_last_packet(_metadata, &self->s, &rig->near, &rig->own, &rig->peer);
	ASSERT_EQ(0, conn_post_recv(&rig->far, sge(&rig->peer, 0, 1)));
	ASSERT_LE(0, conn_wait(&rig->near, NULL));
	EXPECT_EQ(NULL, memchr(rig->peer.bytes, MARKER, POOL_SIZE));
}

int main(int argc, char **argv)
{
	exit(run_on_targets(argc, argv, NULL, probe_sharing));
}
