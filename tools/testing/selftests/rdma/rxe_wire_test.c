// SPDX-License-Identifier: GPL-2.0
/* A request that is sent again gets no more from rxe than a new one would. */
#include <endian.h>

#include "fixture.h"
#include "lib/raw.h"
#include "lib/roce.h"

#define LENGTH 64

/* It is made once, as that takes several programs. */
static struct dev wired;
static bool has_wire;

FIXTURE(wire) {
	struct usage start;
	struct ibv_mr *mr;
	struct conn conn;
	struct roce peer;
	uint64_t *words;
};

ONE_VARIANT(wire, rxe);

FIXTURE_SETUP(wire)
{
	TARGET_SETUP();
	if (!has_wire)
		SKIP(return, "needs veth and network namespaces");
}

FIXTURE_TEARDOWN_PARENT(wire)
{
	TARGET_TEARDOWN();
}

/* This is not part of the setup, which gets no teardown if it fails. */
static void connect_peer(struct __test_metadata *_metadata, struct _test_data_wire *self)
{
	struct ibv_context *context = ibv_open_device(wired.ibv);
	struct ibv_pd *pd;

	ASSERT_NE(NULL, context);
	pd = ibv_alloc_pd(context);
	ASSERT_NE(NULL, pd);
	self->words = mem_map(PAGE, 0, NULL);
	ASSERT_NE(NULL, self->words);
	mem_fill(self->words, PAGE, 0);
	self->mr = ibv_reg_mr(pd, self->words, PAGE, ACCESS_ALL);
	ASSERT_NE(NULL, self->mr);
	ASSERT_EQ(0, conn_open(&self->conn, pd));
	ASSERT_EQ(0, roce_connect(&self->peer, &self->conn));
}

/* A request for the start of the MR. */
static int ask(struct _test_data_wire *self, enum roce_opcode opcode, uint32_t psn, uint32_t length)
{
	struct roce_request request = {
		.opcode = opcode,
		.psn = psn,
		.addr = (uintptr_t)self->words,
		.rkey = self->mr->rkey,
		.length = length,
		.add = 1,
	};

	return roce_send(&self->peer, &request);
}

/* The next response must be to this READ, and have its bytes. */
static void check_read(struct __test_metadata *_metadata, struct _test_data_wire *self,
		       uint32_t psn, uint32_t length)
{
	struct roce_response response;

	ASSERT_EQ(0, ask(self, ROCE_READ, psn, length));
	ASSERT_EQ(0, roce_recv(&self->peer, &response));
	ASSERT_EQ(psn, response.psn);
	ASSERT_EQ(ROCE_READ_RESPONSE_ONLY, response.opcode);
	ASSERT_EQ(length, response.size);
	EXPECT_EQ(0, memcmp(response.payload, self->words, length));
}

static void check_add(struct __test_metadata *_metadata, struct _test_data_wire *self,
		      uint32_t psn, uint64_t old)
{
	struct roce_response response;

	ASSERT_EQ(0, ask(self, ROCE_FETCH_ADD, psn, 0));
	ASSERT_EQ(0, roce_recv(&self->peer, &response));
	ASSERT_EQ(ROCE_ATOMIC_ACK, response.opcode);
	EXPECT_EQ(0, memcmp(response.payload, &(uint64_t){ htobe64(old) }, sizeof(old)));
	EXPECT_EQ(old + 1, self->words[0]);
}

TEST_F(wire, duplicates_are_answered_again)
{
	uint64_t old;

	connect_peer(_metadata, self);
	check_read(_metadata, self, 0, LENGTH);
	check_read(_metadata, self, 0, LENGTH);
	old = self->words[0];
	check_add(_metadata, self, 1, old);
	check_add(_metadata, self, 1, old);
}

TEST_F(wire, duplicate_read_is_answered_after_an_empty_one)
{
	connect_peer(_metadata, self);
	check_read(_metadata, self, 0, LENGTH);
	check_read(_metadata, self, 1, 0);
	check_read(_metadata, self, 0, LENGTH);
}

TEST_F(wire, empty_read_is_answered_again)
{
	connect_peer(_metadata, self);
	check_read(_metadata, self, 0, 0);
	check_read(_metadata, self, 1, LENGTH);
	check_read(_metadata, self, 0, 0);
}

static void check_duplicate_is_refused(struct __test_metadata *_metadata,
				       struct _test_data_wire *self)
{
	struct roce_response response;

	ASSERT_EQ(0, ask(self, ROCE_READ, 0, LENGTH));
	ASSERT_EQ(0, roce_recv(&self->peer, &response));
	EXPECT_EQ(ROCE_NAK_ACCESS, response.syndrome);
	EXPECT_EQ(0, response.size);
}

TEST_F(wire, duplicate_read_needs_the_right)
{
	connect_peer(_metadata, self);
	check_read(_metadata, self, 0, LENGTH);
	ASSERT_EQ(0, raw_rereg_mr(RAW(self->mr->context), self->mr->handle,
				  IBV_REREG_MR_CHANGE_ACCESS, 0, IBV_ACCESS_LOCAL_WRITE));
	check_duplicate_is_refused(_metadata, self);
}

TEST_F(wire, duplicate_read_stays_in_its_pd)
{
	int pd;

	connect_peer(_metadata, self);
	check_read(_metadata, self, 0, LENGTH);
	pd = raw_alloc_pd(RAW(self->mr->context));
	ASSERT_LE(0, pd);
	ASSERT_EQ(0, raw_rereg_mr(RAW(self->mr->context), self->mr->handle,
				  IBV_REREG_MR_CHANGE_PD, pd, 0));
	check_duplicate_is_refused(_metadata, self);
}

/* Responses come in order, so the next READ's shows that the request had none. */
TEST_F(wire, atomic_is_no_duplicate_of_a_read)
{
	uint64_t old;

	connect_peer(_metadata, self);
	old = self->words[0];
	check_read(_metadata, self, 0, LENGTH);
	ASSERT_EQ(0, ask(self, ROCE_FETCH_ADD, 0, 0));
	check_read(_metadata, self, 1, LENGTH);
	EXPECT_EQ(old, self->words[0]);
}

/*
 * The atomic reuses what rxe saved of the first READ, and puts the old value
 * where that had its address.
 */
TEST_F(wire, read_is_no_duplicate_of_an_atomic)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	uint32_t psn;

	connect_peer(_metadata, self);
	ASSERT_EQ(0, ibv_query_qp(self->conn.qp, &attr, IBV_QP_MAX_DEST_RD_ATOMIC, &init));
	self->words[0] = (uintptr_t)self->words;
	for (psn = 0; psn < attr.max_dest_rd_atomic; psn++)
		check_read(_metadata, self, psn, LENGTH);
	check_add(_metadata, self, psn, (uintptr_t)self->words);
	ASSERT_EQ(0, ask(self, ROCE_READ, psn, LENGTH));
	check_read(_metadata, self, psn + 1, LENGTH);
}

/* rxe looks the key up again for each packet, so a stalled WRITE holds nothing. */
TEST_F(wire, stalled_write_loses_its_mr)
{
	char payload[ROCE_MTU], before[ROCE_MTU], *bytes;
	struct roce_response response;
	struct roce_request write = {
		.opcode = ROCE_WRITE_FIRST,
		.length = 2 * ROCE_MTU,
		.payload = payload,
		.size = ROCE_MTU,
	};

	connect_peer(_metadata, self);
	bytes = self->mr->addr;
	write.addr = (uintptr_t)bytes;
	write.rkey = self->mr->rkey;
	mem_fill(payload, ROCE_MTU, 1);
	memcpy(before, bytes + ROCE_MTU, ROCE_MTU);
	ASSERT_EQ(0, roce_send(&self->peer, &write));
	ASSERT_EQ(0, roce_recv(&self->peer, &response));
	ASSERT_EQ(0, memcmp(bytes, payload, ROCE_MTU));

	ASSERT_EQ(0, ibv_dereg_mr(self->mr));
	EXPECT_EQ(self->start.pins, usage_pins());
	write.opcode = ROCE_WRITE_LAST;
	write.psn++;
	ASSERT_EQ(0, roce_send(&self->peer, &write));
	ASSERT_EQ(0, roce_recv(&self->peer, &response));
	EXPECT_EQ(ROCE_NAK_ACCESS, response.syndrome);
	EXPECT_EQ(0, memcmp(bytes + ROCE_MTU, before, ROCE_MTU));
}

static void put_wire(int status, void *main_pid)
{
	if (getpid() == (intptr_t)main_pid)
		roce_dev_put(&wired);
}

int main(int argc, char **argv)
{
	has_wire = !roce_dev_create(&wired);
	if (has_wire)
		on_exit(put_wire, (void *)(intptr_t)getpid());
	exit(run_on_targets(argc, argv, NULL, NULL));
}
