// SPDX-License-Identifier: GPL-2.0
/* What is in a ring passes on once and in order, wherever in the ring it is. */
#include <sys/mman.h>

#include "share_handover.h"

#define MAX_RINGS 3
#define LONG_SIZE (512 * KB)

FIXTURE(ring) {
	struct usage start;
};

SOFT_VARIANTS(ring);

FIXTURE_SETUP(ring)
{
	TARGET_SETUP();
	ASSERT_EQ(0, ends_map());
	ASSERT_EQ(0, ends_open(DEV));
}

FIXTURE_TEARDOWN_PARENT(ring)
{
	TARGET_TEARDOWN();
}

/* A provider's doorbell is a write() to the context, and comes after its entries. */
static int post_without_doorbell(int count)
{
	struct ibv_context *context = t.own.conn.qp->context;
	int cmd_fd = context->cmd_fd, ret;

	context->cmd_fd = -1;
	ret = post_sends(&t.own, count);
	context->cmd_fd = cmd_fd;
	return CHECK(!ret == !count);
}

static int pass_sends(int fill)
{
	return TRY(post_receives(&t.peer, fill)) ?:
	       TRY(post_without_doorbell(fill)) ?:
	       TRY(hand_over()) ?:
	       TRY(complete(&t.peer, fill)) ?:
	       TRY(complete(&t.own, fill));
}

/* The successor has room for exactly the rest. */
static int pass_receives(int fill)
{
	return TRY(post_receives(&t.own, fill)) ?:
	       TRY(hand_over()) ?:
	       TRY(post_receives(&t.own, capacity() - fill)) ?:
	       CHECK(post_receives(&t.own, 1) == -ENOMEM) ?:
	       TRY(peer_delivers(capacity())) ?:
	       TRY(complete(&t.own, capacity()));
}

static int pass_completions(int fill)
{
	return TRY(post_receives(&t.own, fill)) ?:
	       TRY(peer_delivers(fill)) ?:
	       TRY(hand_over()) ?:
	       TRY(complete(&t.own, fill)) ?:
	       CHECK(is_quiet(&t.own));
}

/* Each message from @from to @to moves the ring under test on by one. */
static void sweep(struct __test_metadata *_metadata, struct end *from, struct end *to,
		  int (*pass)(int fill))
{
	static const int positions[] = { 0, 1, SLOTS - 1, SLOTS + 3 };

	for (size_t i = 0; i < 3 * ARRAY_SIZE(positions); i++) {
		int position = positions[i / 3], fill;

		ASSERT_EQ(0, ends_connect());
		ASSERT_EQ(capacity(), handover_info(t.fds.cq, "cqe="));
		ASSERT_EQ(capacity(), handover_info(t.fds.qp, "max-send-wr="));
		ASSERT_EQ(capacity(), handover_info(t.fds.qp, "max-recv-wr="));
		fill = i % 3 == 2 ? capacity() : i % 3;

		ASSERT_EQ(0, transfer(from, to, position / 2));
		ASSERT_EQ(0, transfer(from, to, position - position / 2));
		ASSERT_EQ(0, pass(fill))
			TH_LOG("with %d entries at %d", fill, position);
		ASSERT_EQ(0, run_laps())
			TH_LOG("after %d entries at %d", fill, position);
	}
}

TEST_F(ring, sends_pass_on)
{
	sweep(_metadata, &t.own, &t.peer, pass_sends);
}

TEST_F(ring, receives_pass_on)
{
	sweep(_metadata, &t.peer, &t.own, pass_receives);
}

TEST_F(ring, completions_pass_on)
{
	sweep(_metadata, &t.peer, &t.own, pass_completions);
}

/* An adopted ring may start anywhere, so the second hand-over is not like the first. */
TEST_F(ring, entries_pass_through_idle_owners)
{
	ASSERT_EQ(0, ends_connect());
	ASSERT_EQ(0, post_receives(&t.own, 5));
	ASSERT_EQ(0, peer_delivers(3));
	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, hand_over());
		ASSERT_EQ(0, hand_over());
		ASSERT_EQ(0, complete(&t.own, 1));
	}
	ASSERT_EQ(0, peer_delivers(2));
	ASSERT_EQ(0, complete(&t.own, 2));
	EXPECT_EQ(0, run_laps());
}

/* The peer is not ready, so these have been started, and are to be sent again. */
TEST_F(ring, sends_pass_on_while_they_are_retried)
{
	/* iWARP has no retries, so there the peer is ready. */
	int ready = DEV->iwarp ? 4 : 1;

	ASSERT_EQ(0, ends_connect());
	ASSERT_EQ(0, post_receives(&t.peer, ready));
	ASSERT_EQ(0, post_sends(&t.own, 4));
	ASSERT_EQ(0, complete(&t.own, 1));
	ASSERT_EQ(0, hand_over());
	ASSERT_EQ(0, post_receives(&t.peer, 4 - ready));
	ASSERT_EQ(0, complete(&t.peer, 4));
	ASSERT_EQ(0, complete(&t.own, 3));
	EXPECT_EQ(0, run_laps());
}

enum { SOURCE, RECEIVED, READ_BACK, PARTS };

static struct ibv_sge part(const struct ibv_mr *mr, int which)
{
	return (struct ibv_sge){ (uintptr_t)mr->addr + which * LONG_SIZE, LONG_SIZE, mr->lkey };
}

static bool same_part(const struct ibv_mr *to, int which, const struct ibv_mr *from)
{
	return !memcmp(to->addr + which * LONG_SIZE, from->addr, LONG_SIZE);
}

/* Each end sends and READs many packets' worth, and the QP moves until all is done. */
TEST_F(ring, long_messages_pass_on_in_the_middle)
{
	struct conn *conns[2] = { &t.own.conn, &t.peer.conn };
	struct ibv_pd *pds[2] = { t.pds[0], t.peer_pd };
	struct ibv_mr *mrs[2];
	struct ibv_wc wc;
	int done = 0;

	ASSERT_EQ(0, ends_connect());
	for (int i = 0; i < 2; i++) {
		mrs[i] = ibv_reg_mr(pds[i], mem_map(PARTS * LONG_SIZE, 0, NULL), PARTS * LONG_SIZE,
				    ACCESS_RW);
		ASSERT_NE(NULL, mrs[i]);
		mem_fill(mrs[i]->addr, LONG_SIZE, i);
		ASSERT_EQ(0, conn_post_recv(conns[i], part(mrs[i], RECEIVED)));
	}
	for (int i = 0; i < 2; i++) {
		struct op send = { .opcode = IBV_WR_SEND, .local = part(mrs[i], SOURCE) };
		struct op read = {
			.opcode = IBV_WR_RDMA_READ,
			.local = part(mrs[i], READ_BACK),
			.remote_addr = (uintptr_t)mrs[!i]->addr,
			.rkey = mrs[!i]->rkey,
		};

		ASSERT_EQ(0, conn_post(conns[i], &send));
		ASSERT_EQ(0, conn_post(conns[i], &read));
	}

	while (done < PARTS) {
		ASSERT_EQ(0, hand_over());
		for (; ibv_poll_cq(t.own.conn.cq, 1, &wc) == 1; done++)
			ASSERT_EQ(IBV_WC_SUCCESS, wc.status);
	}
	for (int i = 0; i < PARTS; i++)
		ASSERT_EQ(0, conn_wait(&t.peer.conn, NULL));
	for (int i = 0; i < 2; i++) {
		EXPECT_TRUE(same_part(mrs[i], RECEIVED, mrs[!i]));
		EXPECT_TRUE(same_part(mrs[i], READ_BACK, mrs[!i]));
	}
	EXPECT_EQ(0, run_laps());
}

struct mapping {
	void *start;
	size_t size;
};

/* The rings that this process has mapped, and the peer's do not exist yet */
static int find_rings(struct mapping *rings)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	unsigned long start, end;
	char line[PATH_MAX];
	int count = 0;

	while (maps && count < MAX_RINGS && fgets(line, sizeof(line), maps))
		if (strstr(line, "/uverbs") && sscanf(line, "%lx-%lx", &start, &end) == 2)
			rings[count++] = (struct mapping){ (void *)start, end - start };
	if (maps)
		fclose(maps);
	return count;
}

/* Destroys the handles behind the provider's back, so that it unmaps nothing. */
static int park_and_keep_rings(struct mapping *rings, const struct dev *dev)
{
	struct raw raw = { t.pds[0]->context->cmd_fd, dev->driver_id };

	return TRY(handover_open(&t.own.conn, t.pds[0], DEPTH)) ?:
	       CHECK(find_rings(rings) == MAX_RINGS) ?:
	       TRY(conn_open(&t.peer.conn, t.peer_pd)) ?:
	       TRY(conn_pair(&t.peer.conn, &t.own.conn)) ?:
	       TRY(handover_export(&t.own.conn, &t.fds)) ?:
	       TRY(post_receives(&t.own, 4)) ?:
	       TRY(peer_delivers(2)) ?:
	       TRY(raw_destroy_qp(&raw, t.own.conn.qp->handle)) ?:
	       TRY(raw_destroy_cq(&raw, t.own.conn.cq->handle));
}

TEST_F(ring, old_mapping_reaches_nothing)
{
	struct mapping rings[MAX_RINGS];

	ASSERT_EQ(0, park_and_keep_rings(rings, DEV));
	ASSERT_EQ(0, adopt());
	for (int i = 0; i < MAX_RINGS; i++)
		memset(rings[i].start, 0xff, rings[i].size);
	ASSERT_EQ(0, peer_delivers(2));
	ASSERT_EQ(0, complete(&t.own, 4));

	for (int seed = 0; seed < 3; seed++) {
		for (int i = 0; i < MAX_RINGS; i++)
			mem_fill(rings[i].start, rings[i].size, seed);
		ASSERT_EQ(0, run_laps());
	}
	/* The kernel writes nothing there either. */
	for (int i = 0; i < MAX_RINGS; i++) {
		void *written = malloc(rings[i].size);

		ASSERT_NE(NULL, written);
		mem_fill(written, rings[i].size, 2);
		EXPECT_EQ(0, memcmp(written, rings[i].start, rings[i].size));
		free(written);
	}
}

/* Until then the old rings are the live ones. This can cost the connection, and no more. */
TEST_F(ring, garbage_in_a_parked_ring_is_not_fatal)
{
	struct mapping rings[MAX_RINGS];

	ASSERT_EQ(0, park_and_keep_rings(rings, DEV));
	for (int i = 0; i < MAX_RINGS; i++)
		mem_fill(rings[i].start, rings[i].size, 1);
	ASSERT_EQ(0, adopt());
	ASSERT_EQ(0, ends_connect());
	EXPECT_EQ(0, run_laps());
}

HANDOVER_MAIN
