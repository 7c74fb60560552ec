// SPDX-License-Identifier: GPL-2.0
/* siw copes with a peer that cuts and times its messages as no siw would. */
#include <sched.h>

#include "lib/mpa.h"
#include "rig.h"

#define LENGTH 16
#define ACCEPTS 8

static const char payload[LENGTH] = "from the peer";

FIXTURE(wire) {
	struct usage start;
	struct rig rig;
	struct mpa peer;
};

ONE_VARIANT(wire, siw);

FIXTURE_SETUP(wire)
{
	TARGET_SETUP();
	ASSERT_EQ(0, rig_open_slice(&self->rig, DEV));
	ASSERT_EQ(0, conn_open(&self->rig.near, self->rig.own.mr->pd));
	ASSERT_EQ(0, mpa_connect(&self->peer, &self->rig.near));
}

FIXTURE_TEARDOWN_PARENT(wire)
{
	TARGET_TEARDOWN();
}

/* A segment for the start of @r, which is not the last. */
static struct mpa_segment segment_for(const struct region *r, uint16_t length)
{
	return (struct mpa_segment){ RDMAP_WRITE, r->mr->rkey, r->iova, payload, length, false };
}

TEST_F(wire, write_may_start_with_an_empty_segment)
{
	struct mpa_segment segment = segment_for(&self->rig.own, 0);

	ASSERT_EQ(0, mpa_send(&self->peer, &segment));
	segment.length = LENGTH;
	segment.last = true;
	ASSERT_EQ(0, mpa_send(&self->peer, &segment));
	EXPECT_EQ(0, mpa_sync(&self->peer));
	EXPECT_EQ(0, memcmp(self->rig.own.bytes, payload, LENGTH));
}

/* A new connection remembers STag 0 and offset 0, so this looks like a sequel. */
TEST_F(wire, key_is_checked_after_an_empty_segment)
{
	struct mpa_segment segment = { .opcode = RDMAP_WRITE, .payload = payload };

	ASSERT_EQ(0, mpa_send(&self->peer, &segment));
	segment.length = LENGTH;
	segment.last = true;
	ASSERT_EQ(0, mpa_send(&self->peer, &segment));
	EXPECT_EQ(RDMAP_TERMINATE, mpa_recv(&self->peer));
}

/* As an int, the sink's length is -16, so it seems to end inside the MR. */
TEST_F(wire, read_sink_of_2gib_or_more_is_out_of_bounds)
{
	struct rig *rig = &self->rig;
	struct op read = rdma(IBV_WR_RDMA_READ, sge(&rig->own, SLICE_LENGTH, -16), &rig->peer, 0);
	struct mpa_segment response = {
		RDMAP_READ_RESPONSE, read.local.lkey, read.local.addr, payload, LENGTH, false
	};

	ASSERT_EQ(0, conn_post(&rig->near, &read));
	ASSERT_EQ(RDMAP_READ, mpa_recv(&self->peer));
	ASSERT_EQ(0, mpa_send(&self->peer, &response));
	EXPECT_EQ(-ECONNABORTED, mpa_sync(&self->peer));
	EXPECT_NE(0, memcmp(rig->own.bytes + SLICE_LENGTH, payload, LENGTH));
}

static bool pins_are(void *pins)
{
	return usage_pins() == *(long *)pins;
}

/*
 * The WRITE has the last reference, and drops it in the receive softirq. It
 * takes CONFIG_DEBUG_ATOMIC_SLEEP to see whether the pages are unpinned there.
 */
TEST_F(wire, mr_may_go_during_a_write)
{
	struct region *own = &self->rig.own;
	struct mpa_segment segment = segment_for(own, LENGTH);
	long only_the_peers = self->start.pins + POOL_SIZE / PAGE;

	ASSERT_EQ(0, mpa_send(&self->peer, &segment));
	ASSERT_EQ(0, mpa_sync(&self->peer));
	ASSERT_EQ(0, memcmp(own->bytes, payload, LENGTH));
	ASSERT_EQ(0, ibv_dereg_mr(own->mr));
	ASSERT_LT(only_the_peers, usage_pins());

	segment.offset += LENGTH;
	segment.last = true;
	ASSERT_EQ(0, mpa_send(&self->peer, &segment));
	EXPECT_EQ(-ECONNABORTED, mpa_sync(&self->peer));
	EXPECT_NE(0, memcmp(own->bytes + LENGTH, payload, LENGTH));
	EXPECT_EQ(0, wait_until(pins_are, &only_the_peers));
}

/* If the kernel is preemptible, this runs the moment that the reply is sent. */
static int hasty_peer(int sock, void *remote)
{
	struct sched_param param = { .sched_priority = 1 };
	struct mpa peer;

	return TRY(sched_setscheduler(0, SCHED_FIFO, &param)) ?:
	       TRY(mpa_dial(&peer, remote)) ?:
	       TRY(mpa_ready(&peer)) ?:
	       TRY(mpa_sync(&peer)) ?:
	       TRY(msg_send(sock, "", 1, -1)) ?:
	       msg_recv(sock, &(char){ 0 }, 1, NULL) != -EPIPE;
}

TEST_F(wire, peer_may_send_as_soon_as_it_has_the_reply)
{
	struct conn *conn = &self->rig.near;
	struct proc peer;
	cpu_set_t cpu;

	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(cpu), &cpu));
	for (int i = 0; i < ACCEPTS; i++) {
		ASSERT_EQ(0, conn_close(conn));
		ASSERT_EQ(0, conn_open(conn, self->rig.own.mr->pd));
		ASSERT_EQ(0, conn_listen(conn));
		ASSERT_EQ(0, proc_start(&peer, hasty_peer, &conn->addr));
		ASSERT_EQ(0, conn_answer(conn, NULL));
		ASSERT_EQ(0, msg_recv(peer.sock, &(char){ 0 }, 1, NULL));
		ASSERT_EQ(0, proc_wait(&peer));
	}
}

SOFT_MAIN
