// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A worker that keeps traffic going through its own pair of QPs, and follows its pool. */
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "soak.h"

#define TRAFFIC_PAUSE_MS	50

static struct rdma_share_pool *pool;
static struct soak_role role;
static struct conn a, b;
static bool connected, broken;
static ino_t device;
static unsigned int moves, messages, compared;

static uint64_t *at(uint64_t offset)
{
	return pool->addr + offset;
}

static ino_t device_now(void)
{
	struct stat st;

	return !pool->context || stat(pool->context->device->dev_path, &st) ? 0 : st.st_ino;
}

static bool has_device(void)
{
	return pool->mr && device && device == device_now();
}

/* A device that is being removed can fail anything. */
static void connect_qps(void)
{
	device = device_now();
	connected = !conn_open(&a, pool->pd);
	if (connected && conn_open(&b, pool->pd)) {
		conn_close(&a);
		connected = false;
	}
	broken = !connected || conn_pair(&a, &b);
}

static void follow(void)
{
	int ret = rdma_share_move(pool, NULL, NULL);

	if (ret < 0)
		dprintf(STDOUT_FILENO, "# %s\n", rdma_share_last_error());
	CHECK(ret >= 0);
	moves += ret == RDMA_SHARE_MOVED;
	if (ret == RDMA_SHARE_DEVICE_GONE && connected) {
		conn_close(&a);
		conn_close(&b);
		connected = false;
	}
	if (ret == RDMA_SHARE_MOVED && !connected)
		connect_qps();
}

/* Only the loss of the device excuses a failure. */
static bool rdma(enum ibv_wr_opcode opcode, uint64_t local, uint64_t remote)
{
	const struct op op = {
		.opcode = opcode,
		.local = { pool->iova + local, sizeof(uint64_t), pool->mr->lkey },
		.remote_addr = pool->iova + remote,
		.rkey = pool->mr->rkey,
	};
	time_t deadline = time(NULL) + DEADLINE_MS / 1000;
	struct ibv_wc wc;
	int count = 0;

	broken = broken || conn_post(&a, &op);
	while (!broken && !(count = ibv_poll_cq(a.cq, 1, &wc)) && has_device()) {
		CHECK(time(NULL) < deadline);
		poll(NULL, 0, 1);
	}
	broken = broken || count != 1 || wc.status;
	return !broken;
}

/* A READ that follows a WRITE shows that it has landed. */
static bool write_by_rdma(uint64_t offset, uint64_t value)
{
	uint64_t own = role.index * 4 * KB;

	*at(own) = value;
	if (!rdma(IBV_WR_RDMA_WRITE, own, offset) || !rdma(IBV_WR_RDMA_READ, own + 8, offset))
		return false;
	CHECK(*at(own + 8) == value && *at(offset) == value);
	return true;
}

static void wait_for_events(int sock, int timeout_ms)
{
	bool interested = !role.lazy || !has_device();
	struct pollfd fds[] = {
		{ interested ? rdma_share_event_fd(pool) : -1, POLLIN, 0 },
		{ sock, POLLIN, 0 },
	};

	if (poll(fds, 2, timeout_ms) > 0 && fds[0].revents)
		follow();
}

static void obey(struct soak_order *order)
{
	time_t deadline = time(NULL) + DEADLINE_MS / 1000;
	uint64_t own = role.index * 4 * KB;

	while (order->length && (!has_device() || (!role.lazy && pool->length != order->length))) {
		CHECK(time(NULL) < deadline);
		wait_for_events(-1, 1000);
	}
	for (int i = 0; i < SOAK_CELLS; i++) {
		uint64_t offset = order->cells[i].offset, value = order->cells[i].value;

		if (!offset || offset >= pool->length)
			continue;
		if (i == order->write && order->by_rdma && has_device())
			CHECK(write_by_rdma(offset, value));
		else if (i == order->write)
			*at(offset) = value;
		order->done |= i == order->write;

		CHECK(*at(offset) == value);
		if (!has_device())
			continue;
		*at(own) = ~value;
		CHECK(rdma(IBV_WR_RDMA_READ, own, offset) && *at(own) == value);
		compared++;
	}
	order->moves = moves;
	order->messages = messages;
	order->compared = compared;
	moves = 0;
	messages = 0;
	compared = 0;
}

int soak_worker(int sock, void *arg)
{
	struct soak_order order;

	role = *(struct soak_role *)arg;
	pool = rdma_share_join(SOAK_NAME, JOIN_ATTR(.flags = RDMA_SHARE_JOIN_WAIT));
	if (!pool)
		dprintf(STDOUT_FILENO, "# %s\n", rdma_share_last_error());
	CHECK(pool);
	connect_qps();
	CHECK(!broken && !msg_send(sock, "", 1, -1));

	for (;;) {
		wait_for_events(sock, TRAFFIC_PAUSE_MS);
		if (has_device() && !broken)
			messages += write_by_rdma(role.index * 4 * KB + 16, random());
		if (!poll(&(struct pollfd){ sock, POLLIN, 0 }, 1, 0))
			continue;
		if (msg_recv(sock, &order, sizeof(order), NULL))
			break;
		obey(&order);
		CHECK(!msg_send(sock, &order, sizeof(order), -1));
	}
	if (connected) {
		conn_close(&a);
		conn_close(&b);
	}
	return rdma_share_leave(pool);
}
