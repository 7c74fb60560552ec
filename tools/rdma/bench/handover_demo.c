// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * An ordinary rdma_cm client streams to one of the example servers, and kills its
 * worker again and again. RDMA_SHARE_SEED chooses when.
 */
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <arpa/inet.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "cm.h"
#include "lib/stress.h"
#include "measure.h"

/* The examples' own */
#define WINDOW 8
#define SLOTS (4 * WINDOW)

static struct {
	pid_t pid;
	int output;
} server;

static struct {
	struct rdma_cm_id *id;
	struct conn conn;
	struct ibv_mr *mr;
	uint64_t out[SLOTS], in[SLOTS];
	uint64_t sent, echoed;
} client;

static void start_server(const char *program, struct sockaddr_in address)
{
	int ends[2];

	need_sys(pipe(ends), "make a pipe");
	server.pid = need_sys(fork(), "start the server");
	if (!server.pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(ends[1], STDOUT_FILENO);
		execl(program, program, inet_ntoa(address.sin_addr), NULL);
		err(1, "cannot run %s", program);
	}
	close(ends[1]);
	server.output = ends[0];
}

/* The number after @key in the server's next line. It writes no other before we act. */
static long server_says(const char *key)
{
	char line[64] = "";
	long value;

	need_ok(wait_readable(server.output), "hear from the server");
	need_sys(read(server.output, line, sizeof(line) - 1), "hear from the server");
	expect(!text_number(line, key, &value), "the server is still running");
	return value;
}

static struct ibv_sge slot(uint64_t *slots, uint64_t n)
{
	return (struct ibv_sge){ (uintptr_t)&slots[n % SLOTS], sizeof(*slots), client.mr->lkey };
}

static void connect_to(struct sockaddr_in address)
{
	struct rdma_event_channel *channel = need(rdma_create_event_channel(), "open rdma_cm");
	struct ibv_pd *pd;

	client.id = cm_resolve(channel, address);
	pd = need(ibv_alloc_pd(client.id->verbs), "allocate a PD");
	client.mr = need(ibv_reg_mr(pd, &client, sizeof(client), IBV_ACCESS_LOCAL_WRITE),
			 "register memory");
	cm_create_qp(&client.conn, client.id, pd);
	for (uint64_t n = 1; n <= SLOTS; n++)
		need_ok(conn_post_recv(&client.conn, slot(client.in, n)), "post a receive");
	need_sys(rdma_connect(client.id, CM_PARAM), "connect");
	cm_expect(channel, RDMA_CM_EVENT_ESTABLISHED);
}

static void fill_window(void)
{
	while (client.sent < client.echoed + WINDOW) {
		uint64_t n = ++client.sent;
		struct op op = { .opcode = IBV_WR_SEND, .local = slot(client.out, n) };

		client.out[n % SLOTS] = n;
		need_ok(conn_post(&client.conn, &op), "post a send");
	}
}

static void take_echo(void)
{
	uint64_t n = ++client.echoed;
	struct ibv_wc wc;

	do
		need_success(conn_wait(&client.conn, &wc), "send or receive");
	while (wc.opcode != IBV_WC_RECV);
	if (client.in[n % SLOTS] != n)
		errx(1, "echo %ju is of message %ju", n, client.in[n % SLOTS]);
	need_ok(conn_post_recv(&client.conn, slot(client.in, n)), "post a receive");
}

static void stream(unsigned int echoes)
{
	for (fill_window(); echoes; echoes--) {
		take_echo();
		fill_window();
	}
}

/* Returns how many were left alone until they had answered a message. */
static unsigned int kill_workers(pid_t worker, unsigned int kills)
{
	unsigned int served = 0;
	uint64_t start_up = 0;
	struct rng rng;

	rng_init(&rng);
	for (unsigned int n = 0; n < kills; n++) {
		uint64_t born = now(), delay = start_up * rng_below(&rng, 1000) / 1000;

		/* Some die at any point of their start, and the rest in mid-stream. */
		if (!rng_one_in(&rng, 4)) {
			/* Only a window of echoes can be from earlier workers. */
			stream(WINDOW + 1);
			start_up = now() - born;
			stream(rng_below(&rng, SLOTS));
			delay /= 16;
			served++;
		}
		usleep(delay / 1000);
		need_sys(kill(worker, SIGKILL), "kill the worker");
		worker = server_says("worker");
	}
	return served;
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address;
	unsigned int kills, served;
	struct dev dev;
	int status;

	if (argc != 4 || sscanf(argv[3], "%u", &kills) != 1)
		errx(2, "name an example server, an RDMA device and a number of kills");
	if (dev_find(&dev, argv[2]))
		errx(1, "there is no RDMA device named '%s'", argv[2]);
	setlinebuf(stdout);
	printf("\n== %s: a connection outlives its process ==\n\n", dev.name);
	printf("An rdma_cm client streams numbered messages to an echo server, whose worker\n"
	       "is killed at random moments. Each successor adopts the QP and its CQ.\n\n");

	address = cm_address(&dev);
	start_server(argv[1], address);
	address.sin_port = htons(server_says("port"));
	connect_to(address);
	served = kill_workers(server_says("worker"), kills);

	/* Whatever the last death repeated would come before these. */
	stream(2 * SLOTS);
	while (client.echoed < client.sent)
		take_echo();
	expect(!is_readable(client.id->channel->fd), "the client has no rdma_cm event");
	expect(!is_readable(client.id->verbs->async_fd), "the client has no asynchronous event");

	printf("   %-48s %6u\n", "Workers killed in mid-stream", served);
	printf("   %-48s %6u\n", "Workers killed soon after their start", kills - served);
	printf("   %-48s %6ju\n", "Messages sent", client.sent);
	printf("   %-48s %6ju\n", "Echoes, each once and in order", client.echoed);
	printf("\n   The client saw no error and no event, and connected once.\n");

	/* Hanging up first would have the worker report its flushed receives. */
	need_sys(kill(server.pid, SIGTERM), "stop the server");
	need_sys(waitpid(server.pid, &status, 0), "wait for the server");
	expect(status == W_EXITCODE(0, SIGTERM), "the server ran until it was stopped");
	return 0;
}
