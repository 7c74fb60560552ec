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

/* On the other end's CPU, and if the kernel is preemptible, this runs as soon as data is sent. */
static int dial_hastily(struct mpa *peer, const struct conn_addr *remote)
{
	struct sched_param param = { .sched_priority = 1 };

	return TRY(sched_setscheduler(0, SCHED_FIFO, &param)) ?:
	       TRY(mpa_dial(peer, remote)) ?:
	       TRY(mpa_ready(peer));
}

/* Connects the near end afresh, to a child that runs @fn on the same CPU. */
static int accept_child(struct rig *rig, struct proc *child, int (*fn)(int sock, void *remote))
{
	cpu_set_t cpu;

	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	return TRY(sched_setaffinity(0, sizeof(cpu), &cpu)) ?:
	       TRY(conn_close(&rig->near)) ?:
	       TRY(conn_open(&rig->near, rig->own.mr->pd)) ?:
	       TRY(conn_listen(&rig->near)) ?:
	       TRY(proc_start(child, fn, &rig->near.addr)) ?:
	       TRY(conn_answer(&rig->near, NULL));
}

static int send_at_once(int sock, void *remote)
{
	struct mpa peer;

	return dial_hastily(&peer, remote) ?:
	       TRY(mpa_sync(&peer)) ?:
	       TRY(msg_send(sock, "", 1, -1)) ?:
	       msg_recv(sock, &(char){ 0 }, 1, NULL) != -EPIPE;
}

TEST_F(wire, peer_may_send_as_soon_as_it_has_the_reply)
{
	struct proc peer;

	for (int i = 0; i < ACCEPTS; i++) {
		ASSERT_EQ(0, accept_child(&self->rig, &peer, send_at_once));
		ASSERT_EQ(0, msg_recv(peer.sock, &(char){ 0 }, 1, NULL));
		ASSERT_EQ(0, proc_wait(&peer));
	}
}

static int hang_up_after_a_write(int sock, void *remote)
{
	struct mpa peer;

	return dial_hastily(&peer, remote) ?:
	       TRY(mpa_recv(&peer) != RDMAP_WRITE) ?:
	       TRY(close(peer.sock));
}

/* The payload fits one segment, but not the buffer of its header. */
TEST_F(wire, peer_may_hang_up_as_soon_as_it_has_a_message)
{
	struct rig *rig = &self->rig;
	struct op write = rdma(IBV_WR_RDMA_WRITE, sge(&rig->own, 0, 256), &rig->peer, 0);
	struct proc peer;

	for (int i = 0; i < ACCEPTS; i++) {
		ASSERT_EQ(0, accept_child(rig, &peer, hang_up_after_a_write));
		ASSERT_EQ(0, conn_post(&rig->near, &write));
		EXPECT_EQ(IBV_WC_SUCCESS, conn_wait(&rig->near, NULL));
		ASSERT_EQ(0, proc_wait(&peer));
	}
}

SOFT_MAIN
