// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A keeper at work. It never waits for one process, so none can hold up another. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "../pool/fd.h"
#include "../run/tally.h"
#include "keeper.h"
#include "registry.h"

/* Nothing says when a view goes with its context, and is not deregistered. */
#define SWEEP_NS	250000000
/* Any user can connect. This many of another's may be yet to show the token. */
#define MAX_STRANGERS	256

enum state {
	IDLE,
	WAITING,	/* for a claim of msg.piece */
	CLAIMING,	/* msg.piece */
};

struct client {
	TAILQ_ENTRY(client) link;
	int sock;
	struct ucred peer;
	bool stranger;
	enum state state;
	struct link_msg msg;
	struct entry *borrowed;
};

static TAILQ_HEAD(, client) clients = TAILQ_HEAD_INITIALIZER(clients);
static unsigned int members, strangers;
static const struct keeper *keeper;
static const struct run *run;
static bool claim_ended;

static void answer(struct client *client, int fd)
{
	/* The next event on the socket is then its end. */
	if (link_send(client->sock, &client->msg, fd))
		shutdown(client->sock, SHUT_RDWR);
}

static bool is_claimed(const struct piece *piece)
{
	struct client *other;

	TAILQ_FOREACH(other, &clients, link)
		if (other->state == CLAIMING && same_piece(&other->msg.piece, piece))
			return true;
	return false;
}

static void find(struct client *client)
{
	struct entry *entry = registry_find(&client->msg.piece, client->msg.id);

	if (entry) {
		client->state = IDLE;
		client->borrowed = entry;
		entry->borrowers++;
		client->msg.id = entry->id;
		answer(client, entry->fd);
	} else if (is_claimed(&client->msg.piece)) {
		client->state = WAITING;
	} else {
		client->state = CLAIMING;
		answer(client, -1);
	}
}

static void wake_waiters(void)
{
	struct client *client;

	TAILQ_FOREACH(client, &clients, link)
		if (client->state == WAITING)
			find(client);
	claim_ended = false;
}

/* A client's next message, or its end, finishes what it was doing. */
static void settle(struct client *client)
{
	if (client->borrowed)
		registry_give_back(client->borrowed);
	client->borrowed = NULL;
	claim_ended |= client->state == CLAIMING;
	client->state = IDLE;
}

static void drop(struct client *client)
{
	settle(client);
	if (client->stranger)
		strangers--;
	else
		members--;
	TAILQ_REMOVE(&clients, client, link);
	close(client->sock);
	free(client);
}

static void summarize(void)
{
	static bool done;

	if (!done && (run->flags & (RUN_VERBOSE | RUN_STRICT))) {
		tally_print(keeper->tally, run->flags);
		close(STDERR_FILENO);
	}
	done = true;
}

static int pool_fd(const struct link_msg *msg)
{
	const struct run_env *env = keeper->env;

	if (msg->id >= env->nr_pools || &env->runs[env->pools[msg->id].run] != run)
		return -1;
	return msg->op == LINK_POOL_FILE ? env->pools[msg->id].file_fd :
					   env->pools[msg->id].export_fd;
}

/* Sets *@fd to -1 if it keeps it. */
static void obey(struct client *client, int *fd)
{
	struct link_msg *msg = &client->msg;
	struct entry *entry;
	int give = -1;

	switch (msg->op) {
	case LINK_HOLD:
		return;
	case LINK_FIND:
		find(client);
		return;
	case LINK_POOL_EXPORT:
	case LINK_POOL_FILE:
		give = pool_fd(msg);
		break;
	case LINK_TALLY:
		give = keeper->tally_fd;
		break;
	case LINK_SUMMARY:
		/* In a PID namespace of its own, another process may have that number. */
		if (client->peer.pid == run->pid)
			summarize();
		break;
	case LINK_PUBLISH:
		entry = *fd < 0 ? NULL : registry_add(&msg->piece, *fd);
		if (entry) {
			msg->id = entry->id;
			*fd = -1;
		}
		break;
	case LINK_RELEASE:
		registry_release(msg->id);
		break;
	}
	answer(client, give);
}

static void listen_to(struct client *client)
{
	scoped_fd fd = -1;

	if (link_receive(client->sock, &client->msg, &fd) || client->msg.token != run->token) {
		drop(client);
		return;
	}
	if (client->stranger) {
		client->stranger = false;
		strangers--;
		members++;
	}
	settle(client);
	obey(client, &fd);
}

static int watch(int epoll, int fd, const void *tag)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = (void *)tag };

	return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
}

/* With no fd to spare, closing @spare makes room to turn the caller away. */
static void admit(int epoll, int *spare)
{
	scoped_fd sock = accept4(keeper->listener, NULL, NULL, SOCK_NONBLOCK);
	socklen_t size = sizeof(struct ucred);
	struct client *client;

	if (sock < 0) {
		close(*spare);
		close(accept(keeper->listener, NULL, NULL));
		*spare = dup(keeper->tally_fd);
		return;
	}

	client = calloc(1, sizeof(*client));
	if (!client || getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &client->peer, &size) ||
	    (client->peer.uid != run->uid && strangers >= MAX_STRANGERS) ||
	    watch(epoll, sock, client)) {
		free(client);
		return;
	}
	client->sock = sock;
	sock = -1;
	client->stranger = client->peer.uid != run->uid;
	if (client->stranger)
		strangers++;
	else
		members++;
	TAILQ_INSERT_TAIL(&clients, client, link);
}

void keeper_serve(const struct keeper *start)
{
	const struct itimerspec next_sweep = { .it_value.tv_nsec = SWEEP_NS };
	int epoll = epoll_create1(0), timer = timerfd_create(CLOCK_MONOTONIC, 0);
	bool running = true, sweep_due = false;
	int spare = dup(start->tally_fd);
	struct epoll_event event;
	uint64_t ticks;

	keeper = start;
	run = &keeper->env->runs[keeper->env->nr_runs - 1];
	if (watch(epoll, keeper->listener, &keeper->listener) ||
	    watch(epoll, keeper->command, &keeper->command) || watch(epoll, timer, &timer))
		return;

	/* At the end, a last look finds anyone who has only just connected. */
	while (TEMP_FAILURE_RETRY(epoll_wait(epoll, &event, 1, running || members ? -1 : 0)) > 0) {
		if (event.data.ptr == &keeper->listener) {
			admit(epoll, &spare);
		} else if (event.data.ptr == &keeper->command) {
			epoll_ctl(epoll, EPOLL_CTL_DEL, keeper->command, NULL);
			running = false;
			summarize();
		} else if (event.data.ptr == &timer) {
			sweep_due = read(timer, &ticks, sizeof(ticks)) < 0;
			registry_release(0);
		} else {
			listen_to(event.data.ptr);
		}

		if (claim_ended)
			wake_waiters();
		if (!sweep_due && registry_has_memory())
			sweep_due = !timerfd_settime(timer, 0, &next_sweep, NULL);
	}
}
