// SPDX-License-Identifier: GPL-2.0
/*
 * Imported keys carry the right bytes. The importer is unprivileged, may pin
 * only its queues, and outlives the creator. It checks the pool through its
 * memfd, so that it need not map it.
 */
#include "share_fixture.h"

#define LARGE (2 * MB + 5)
#define POOL_SIZE (3 * MB)
/* Bytes on each side of a transfer that must not change. */
#define GUARD 64
/* In an ordinary PD, libmlx5 copies a shorter message to its address, whatever the key. */
#define NOT_SHORT 128

FIXTURE(traffic) {
	struct usage start;
	struct holder importer;
	struct peer peer;
	int memfd;
	void *creator_map;
};

ALL_VARIANTS(traffic);

static void set_up(struct __test_metadata *_metadata, struct _test_data_traffic *self,
		   const struct dev *dev)
{
	struct holder creator;
	int fd;

	self->creator_map = mem_map(POOL_SIZE, 0, &self->memfd);
	ASSERT_NE(NULL, self->creator_map);
	ASSERT_EQ(0, peer_start(&self->peer, dev, LARGE));
	ASSERT_EQ(0, holder_spawn(&creator, dev));
	fd = holder_share(&creator, self->creator_map, POOL_SIZE, ACCESS_ALL);
	ASSERT_LE(0, fd);
	ASSERT_EQ(0, proc_wait(&creator.proc));

	/* Nothing can be reached at the MR's address, or be mapped there by chance. */
	ASSERT_EQ(self->creator_map, mmap(self->creator_map, POOL_SIZE, PROT_NONE,
					  MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	/* One test has a second QP. */
	ASSERT_EQ(0, drop_privileges(meter.uid, 2 * dev->conn_pins * PAGE));
	holder_init(&self->importer, dev);
	ASSERT_EQ(0, holder_import(&self->importer, fd));
	close(fd);

	ASSERT_EQ(creator.copy.lkey, self->importer.mr->lkey);
	ASSERT_EQ(creator.copy.rkey, self->importer.mr->rkey);
	ASSERT_EQ((uintptr_t)self->creator_map, self->importer.info.iova);
	ASSERT_EQ(POOL_SIZE, self->importer.info.length);
	ASSERT_EQ(ACCESS_ALL, self->importer.info.access);
	ASSERT_EQ(0, holder_connect(&self->importer, &self->peer));
}

FIXTURE_SETUP(traffic)
{
	TARGET_SETUP();
	set_up(_metadata, self, DEV);
}

FIXTURE_TEARDOWN_PARENT(traffic)
{
	TARGET_TEARDOWN();
}

static const struct transfer {
	const char *name;
	enum ibv_wr_opcode opcode;
	bool by_peer;
	bool into_pool;
} transfers[] = {
	{ "importer's SEND", IBV_WR_SEND, false, false },
	{ "importer's WRITE", IBV_WR_RDMA_WRITE, false, false },
	{ "importer's READ", IBV_WR_RDMA_READ, false, true },
	{ "peer's SEND", IBV_WR_SEND, true, true },
	{ "peer's WRITE", IBV_WR_RDMA_WRITE, true, true },
	{ "peer's READ", IBV_WR_RDMA_READ, true, false },
};

static struct ibv_sge pool_sge(struct _test_data_traffic *self, size_t offset, size_t length)
{
	struct holder *h = &self->importer;

	return (struct ibv_sge){ h->info.iova + offset, length, h->mr->lkey };
}

static int move(struct _test_data_traffic *self, const struct transfer *t, struct ibv_sge pool)
{
	struct conn *conn = &self->importer.conn;
	struct peer *peer = &self->peer;
	struct ibv_sge theirs = peer_sge(peer, pool.length);
	struct op by_peer = { t->opcode, theirs, pool.addr, self->importer.mr->rkey, 0, 0 };
	struct op by_us = { t->opcode, pool, theirs.addr, peer->rkey, 0, 0 };
	struct ibv_wc wc = {};
	int ret;

	if (t->opcode != IBV_WR_SEND)
		return t->by_peer ? peer_do(peer, &by_peer) : conn_do(conn, &by_us);
	if (t->by_peer)
		ret = TRY(conn_post_recv(conn, pool)) ?:
		      TRY(peer_do(peer, &by_peer)) ?:
		      conn_wait(conn, &wc);
	else
		ret = TRY(peer_post_recv(peer, theirs)) ?:
		      TRY(conn_do(conn, &by_us)) ?:
		      peer_wait(peer, &wc);
	return ret ?: (wc.byte_len == pool.length ? 0 : -EMSGSIZE);
}

/* Moves @length bytes at @offset in each way, and compares both ends. */
static void move_each_way(struct __test_metadata *_metadata, struct _test_data_traffic *self,
			  size_t offset, size_t length)
{
	size_t first = offset < GUARD ? 0 : offset - GUARD;
	size_t end = offset + length + GUARD;
	size_t size = (end < POOL_SIZE ? end : POOL_SIZE) - first;
	uint8_t *expected = malloc(size), *seen = malloc(size);
	uint8_t *payload = expected + offset - first;
	uint8_t *theirs = self->peer.buf;

	for (const struct transfer *t = transfers; t < transfers + ARRAY_SIZE(transfers); t++) {
		mem_fill(expected, size, rand());
		mem_fill(theirs, length, rand());
		theirs[0] = ~payload[0];
		ASSERT_EQ(size, pwrite(self->memfd, expected, size, first));
		if (t->into_pool)
			memcpy(payload, theirs, length);

		ASSERT_EQ(0, move(self, t, pool_sge(self, offset, length)))
			TH_LOG("%s of %zu bytes at %zu failed", t->name, length, offset);
		ASSERT_EQ(size, pread(self->memfd, seen, size, first));
		ASSERT_FALSE(memcmp(expected, seen, size) || memcmp(payload, theirs, length))
			TH_LOG("%s of %zu bytes at %zu is corrupt", t->name, length, offset);
	}
	free(expected);
	free(seen);
}

/* Drivers have a path of their own for payloads that fit beside the header. */
static void move_small_sizes(struct __test_metadata *_metadata, struct _test_data_traffic *self)
{
	const size_t ranges[][2] = {
		{ 0, 1 },
		{ POOL_SIZE - 1, 1 },
		{ PAGE - 1, 2 },
		{ PAGE - 13, 31 },
		{ 2 * PAGE - 100, 300 },
		{ PAGE, PAGE },
		{ 3 * PAGE - 1, PAGE + 2 },
		{ POOL_SIZE - 64 * KB - 3, 64 * KB + 3 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		move_each_way(_metadata, self, ranges[i][0], ranges[i][1]);
}

TEST_F(traffic, importer_needs_no_mapping)
{
	move_small_sizes(_metadata, self);
	move_each_way(_metadata, self, PAGE - 3, LARGE);
}

TEST_F(traffic, importer_may_map_the_pool_elsewhere)
{
	uint8_t *ours = mmap(NULL, POOL_SIZE, PROT_READ, MAP_SHARED, self->memfd, 0);
	struct holder *h = &self->importer;
	uint8_t decoy[4 * PAGE];

	/* Something else is at the MR's address, and must be left alone. */
	ASSERT_NE(MAP_FAILED, ours);
	ASSERT_EQ(0, mprotect(self->creator_map, POOL_SIZE, PROT_READ | PROT_WRITE));
	mem_fill(decoy, sizeof(decoy), 0);
	memcpy(self->creator_map, decoy, sizeof(decoy));

	move_small_sizes(_metadata, self);
	EXPECT_EQ(0, peer_check_write(&self->peer, h->info.iova, h->mr->rkey, ours, 2 * PAGE));
	EXPECT_EQ(0, memcmp(self->creator_map, decoy, sizeof(decoy)));
}

TEST_F(traffic, shared_key_fails_in_another_pd)
{
	struct holder *h = &self->importer;
	struct ibv_pd *pds[] = { ibv_alloc_pd(h->context), share_alloc_pd(h->context) };
	struct peer *peer = &self->peer;
	const uint64_t secret = 0x5ec2e7;
	uint64_t seen;

	ASSERT_EQ(sizeof(secret), pwrite(self->memfd, &secret, sizeof(secret), 0));
	memset(peer->buf, 0, sizeof(secret));
	for (size_t i = 0; i < ARRAY_SIZE(pds); i++) {
		ASSERT_NE(NULL, pds[i]);
		for (size_t t = 0; t < ARRAY_SIZE(transfers); t++) {
			ASSERT_EQ(0, conn_close(&h->conn));
			ASSERT_EQ(0, peer_connect(peer, &h->conn, pds[i]));
			EXPECT_LT(0, move(self, &transfers[t], pool_sge(self, 0, NOT_SHORT)))
				TH_LOG("%s was not refused", transfers[t].name);
			ASSERT_EQ(sizeof(seen), pread(self->memfd, &seen, sizeof(seen), 0));
			ASSERT_EQ(secret, seen);
			ASSERT_EQ(0, *(uint64_t *)peer->buf);
		}
	}
}

FIXTURE(ib_traffic) {
	struct usage start;
	struct _test_data_traffic t;
};

IB_VARIANTS(ib_traffic);

FIXTURE_SETUP(ib_traffic)
{
	TARGET_SETUP();
	set_up(_metadata, &self->t, DEV);
}

FIXTURE_TEARDOWN_PARENT(ib_traffic)
{
	TARGET_TEARDOWN();
}

TEST_F(ib_traffic, atomics_use_imported_keys)
{
	static const struct {
		enum ibv_wr_opcode opcode;
		uint64_t compare_add, swap, result;
	} steps[] = {
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, 5, 0, 105 },
		{ IBV_WR_ATOMIC_CMP_AND_SWP, 100, 7, 7 },
		{ IBV_WR_ATOMIC_CMP_AND_SWP, 99, 7, 100 },
	};
	uint64_t *ours = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, self->t.memfd,
			      PAGE);
	struct ibv_sge pool = pool_sge(&self->t, PAGE, sizeof(*ours));
	struct holder *h = &self->t.importer;
	struct peer *peer = &self->t.peer;
	uint64_t *theirs = (uint64_t *)peer->buf;

	ASSERT_NE(MAP_FAILED, ours);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		struct op op = {
			steps[i].opcode, peer_sge(peer, sizeof(*theirs)), pool.addr, h->mr->rkey,
			steps[i].compare_add, steps[i].swap,
		};

		*ours = 100;
		*theirs = 0;
		ASSERT_EQ(0, peer_do(peer, &op));
		EXPECT_EQ(steps[i].result, *ours);
		EXPECT_EQ(100, *theirs);

		op.local = pool;
		op.remote_addr = (uintptr_t)theirs;
		op.rkey = peer->rkey;
		*ours = 0;
		ASSERT_EQ(0, conn_do(&h->conn, &op));
		EXPECT_EQ(steps[i].result, *theirs);
		EXPECT_EQ(100, *ours);
	}
}

#define DATAGRAM 200
#define GRH sizeof(struct ibv_grh)

static int send_datagram(struct conn *from, struct ibv_sge sge, uint32_t qpn)
{
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = { ibv_create_ah(from->qp->pd, &from->path), qpn, CONN_QKEY },
	};

	if (!wr.wr.ud.ah)
		return -errno;
	return TRY(ibv_post_send(from->qp, &wr, &bad)) ?:
	       TRY(conn_wait(from, NULL)) ?:
	       TRY(ibv_destroy_ah(wr.wr.ud.ah));
}

/* These two run in the peer, which sends back the datagram that it gets. */
struct echo {
	struct ibv_device *ibv;
	struct conn conn;
	struct ibv_sge sge;
};

static PROC_FN(echo_listen, arg, fd)
{
	static char buf[GRH + DATAGRAM];
	struct echo *echo = arg;
	struct ibv_context *context = ibv_open_device(echo->ibv);
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	struct ibv_mr *mr = pd ? ibv_reg_mr(pd, buf, sizeof(buf), ACCESS_RW) : NULL;

	if (!mr)
		return -errno;
	echo->sge = (struct ibv_sge){ (uintptr_t)buf, sizeof(buf), mr->lkey };
	return TRY(conn_open_ud(&echo->conn, pd)) ?: TRY(conn_post_recv(&echo->conn, echo->sge));
}

static PROC_FN(echo_answer, arg, fd)
{
	struct echo *echo = arg;
	struct ibv_sge payload = { echo->sge.addr + GRH, DATAGRAM, echo->sge.lkey };
	struct ibv_wc wc;

	return TRY(conn_wait(&echo->conn, &wc)) ?:
	       TRY(send_datagram(&echo->conn, payload, wc.src_qp));
}

TEST_F(ib_traffic, datagrams_use_imported_keys)
{
	const size_t from = PAGE - DATAGRAM / 2, to = from + PAGE;
	struct echo echo = { .ibv = DEV->ibv };
	uint8_t sent[DATAGRAM], seen[DATAGRAM];
	struct proc *peer = &self->t.peer.proc;
	struct conn ud;

	mem_fill(sent, DATAGRAM, 1);
	ASSERT_EQ(DATAGRAM, pwrite(self->t.memfd, sent, DATAGRAM, from));
	ASSERT_EQ(0, proc_call(peer, echo_listen, &echo, sizeof(echo), NULL));
	ASSERT_EQ(0, conn_open_ud(&ud, self->t.importer.pd));
	ASSERT_EQ(0, conn_post_recv(&ud, pool_sge(&self->t, to - GRH, GRH + DATAGRAM)));

	ASSERT_EQ(0, send_datagram(&ud, pool_sge(&self->t, from, DATAGRAM), echo.conn.addr.qpn));
	ASSERT_EQ(0, proc_call(peer, echo_answer, &echo, sizeof(echo), NULL));
	ASSERT_EQ(0, conn_wait(&ud, NULL));
	ASSERT_EQ(DATAGRAM, pread(self->t.memfd, seen, DATAGRAM, to));
	EXPECT_EQ(0, memcmp(sent, seen, DATAGRAM));
}

SHARE_MAIN
