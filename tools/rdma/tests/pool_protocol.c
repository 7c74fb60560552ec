// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Clients that misbehave towards a real server, and the reverse. */
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "../pool/offer.h"
#include "pool/fixture.h"

/* Enough to put more fds in flight than the server's limit allows. */
#define STALLED		400

static const struct rdma_share_serve_attr plain;

static int attach(const char *name, typeof(connect) *how)
{
	int sock = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	struct sockaddr_un addr = { .sun_family = AF_UNIX };

	strcpy(addr.sun_path, pool_path(name));
	CHECK(!how(sock, (struct sockaddr *)&addr, sizeof(addr)));
	return sock;
}

/* Connects, and returns once the server has answered. Nothing is read. */
static void stall(const char *name, int count)
{
	for (int i = 0; i < count; i++) {
		int sock = attach(name, connect);

		CHECK(!wait_readable(sock));
		/* This looks like hanging up, but the fds stay in flight. */
		CHECK(!shutdown(sock, SHUT_RDWR));
	}
}

static int stall_until_told(int sock, void *name)
{
	char byte;

	stall(name, STALLED);
	CHECK(!msg_send(sock, "", 1, -1));
	return msg_recv(sock, &byte, 1, NULL) != -EPIPE;
}

struct fd_count {
	pid_t pid;
	int count;
};

static bool has_fd_count(void *arg)
{
	struct fd_count *want = arg;

	return count_fds(want->pid) == want->count;
}

static void stalled_process_delays_no_other(void)
{
	struct proc server = start_server("stall", plain, SERVER_UID), staller;
	struct fd_count idle = { server.pid, count_fds(server.pid) };
	char byte;

	CHECK(!proc_start(&staller, stall_until_told, "stall"));
	CHECK(!msg_recv(staller.sock, &byte, 1, NULL));
	CHECK(!rdma_share_leave(join("stall")));
	CHECK(!proc_wait(&staller) && !wait_until(has_fd_count, &idle));
	CHECK(!proc_wait(&server));
}

static void stalled_user_delays_no_other(void)
{
	struct rdma_share_join_attr brief = { .timeout_ms = 200 };
	struct proc server = start_server("crowd", plain, SERVER_UID);
	int ready[2], done[2];
	char byte;

	CHECK(!pipe(ready) && !pipe(done));
	for (int i = 0; i < 33; i++) {
		if (!fork()) {
			CHECK(!close(done[1]) && !seteuid(CLIENT_UID));
			stall("crowd", 4);
			_exit(write(ready[1], "", 1) != 1 || read(done[0], &byte, 1));
		}
		CHECK(!wait_readable(ready[0]) && read(ready[0], &byte, 1) == 1);
	}
	CHECK(!rdma_share_leave(join("crowd")));

	CHECK(!seteuid(CLIENT_UID));
	CHECK(!rdma_share_join("crowd", &brief) && (errno == EAGAIN || errno == ETIMEDOUT));
	CHECK(!close(done[1]) && !rdma_share_leave(join("crowd")));
	CHECK(!seteuid(0) && !proc_wait(&server));
}

static int flood(int sock, void *name)
{
	static char junk[16 * KB];

	memset(junk, 0xa5, sizeof(junk));
	for (size_t i = 0;; i++) {
		int victim = attach(name, connect);

		send(victim, junk, i * 997 % sizeof(junk), MSG_DONTWAIT | MSG_NOSIGNAL);
		msg_send(victim, junk, 1, STDIN_FILENO);
		close(victim);
		if (i == 50)
			CHECK(!msg_send(sock, "", 1, -1));
	}
	return 0;
}

static void flood_of_nonsense_delays_no_other(void)
{
	struct proc server = start_server("flood", plain, SERVER_UID), flooder;
	struct fd_count idle = { server.pid, count_fds(server.pid) };
	char byte;

	CHECK(!proc_start(&flooder, flood, "flood") && !msg_recv(flooder.sock, &byte, 1, NULL));
	for (int i = 0; i < 3; i++)
		CHECK(!rdma_share_leave(join("flood")));
	CHECK(!proc_kill(&flooder) && !wait_until(has_fd_count, &idle));
	CHECK(!proc_wait(&server));
}

static void stopped_server_times_out(void)
{
	struct rdma_share_join_attr brief = { .timeout_ms = 50 };
	struct proc server = start_server("stopped", plain, 0);

	CHECK(!kill(server.pid, SIGSTOP) && waitpid(server.pid, NULL, WUNTRACED) == server.pid);
	CHECK_ERRNO(rdma_share_join("stopped", &brief), ETIMEDOUT);
	CHECK(!proc_kill(&server));
	CHECK_ERRNO(rdma_share_join("stopped", NULL), ECONNREFUSED);
}

/* Fetches from a server that sends @size bytes and one fd. Returns the errno. */
static int answered_with(const void *bytes, size_t size)
{
	int listener = attach("fake", bind), fds, err;
	struct pool_offer offer;

	CHECK(!listen(listener, 1));
	if (!fork()) {
		int sock = accept(listener, NULL, NULL);

		_exit(size && msg_send(sock, bytes, size, STDIN_FILENO));
	}
	fds = count_fds(getpid());
	err = pool_offer_fetch("fake", 0, &offer) ? errno : 0;
	CHECK(count_fds(getpid()) == fds + !err);
	CHECK(wait(NULL) > 0 && !close(listener) && !unlink(pool_path("fake")));
	return err;
}

static void client_checks_the_answer(void)
{
	const struct pool_offer good = {
		.msg = { .magic = "RDMAPOOL", .version = 1, .fds = 2, .length = 1 },
		.more = { .max_length = 1, .nr_regs = 1 },
	};
	const size_t size = offsetof(struct pool_offer, more.regs[1]);
	struct pool_offer offer = good;
	struct pool_msg *msg = &offer.msg;

	CHECK(answered_with(msg, size) == 0);
	CHECK(answered_with(msg, 0) == ECONNRESET);
	CHECK(answered_with(msg, size - 1) == EPROTO);
	CHECK(answered_with("HTTP/1.1 400 Bad Request", 24) == EPROTO);
	/* A message may grow. */
	CHECK(answered_with(msg, sizeof(offer)) == 0);

	msg->fds = 3;
	CHECK(answered_with(msg, size) == EPROTO);
	offer = good;
	memset(msg->device, 'x', sizeof(msg->device));
	CHECK(answered_with(msg, size) == EPROTO);
	msg->version = 2;
	CHECK(answered_with(msg, 12) == EPROTO);
	CHECK(strstr(rdma_share_last_error(), "version 2, not 1"));
}

int main(void)
{
	static const struct tap_case cases[] = {
		TAP_CASE(stalled_process_delays_no_other),
		TAP_CASE(stalled_user_delays_no_other),
		TAP_CASE(flood_of_nonsense_delays_no_other),
		TAP_CASE(stopped_server_times_out),
		TAP_CASE(client_checks_the_answer),
		{}
	};

	return run_pool_cases(cases);
}
