// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The server never reads, so nothing that a client sends can matter. What a
 * client can do is leave its offer unread: fds in flight count against the
 * sender's RLIMIT_NOFILE, and closing the connection does not recall them. So a
 * connection is kept until its offer is gone, and unread offers are rationed.
 */
#include <linux/sockios.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <rdma-share/verbs.h>

#include "clients.h"
#include "error.h"
#include "fd.h"
#include "pool.h"
#include "tag.h"

#define BATCH			64
#define MAX_UNREAD		4096
#define MAX_UNREAD_PER_PROCESS	4

struct pool_client {
	LIST_ENTRY(pool_client) link;
	struct ucred cred;
	int sock;
};

int pool_clients_open(struct pool_clients *clients, int listener)
{
	struct epoll_event event = { .events = EPOLLIN };
	struct rlimit files;

	/* An unread offer costs one fd here and three in flight. */
	getrlimit(RLIMIT_NOFILE, &files);
	clients->budget = MIN(files.rlim_cur / 8 + 1, MAX_UNREAD);
	clients->listener = listener;
	clients->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (clients->epoll_fd < 0 || epoll_ctl(clients->epoll_fd, EPOLL_CTL_ADD, listener, &event))
		return pool_fail(errno, "cannot watch the pool's socket: %m");
	return 0;
}

static void forget(struct pool_clients *clients, struct pool_client *client)
{
	LIST_REMOVE(client, link);
	clients->count--;
	close(client->sock);
	free(client);
}

void pool_clients_close(struct pool_clients *clients)
{
	while (!LIST_EMPTY(&clients->unread))
		forget(clients, LIST_FIRST(&clients->unread));
	pool_close(&clients->epoll_fd);
}

static void forget_if_read(struct pool_clients *clients, struct pool_client *client)
{
	int queued;

	/* The wake-up comes while the kernel still counts one byte. */
	if (!ioctl(client->sock, SIOCOUTQ, &queued) && queued >= (int)sizeof(struct pool_msg))
		return;
	/* Closing is not enough if a forked child has the socket too. */
	epoll_ctl(clients->epoll_fd, EPOLL_CTL_DEL, client->sock, NULL);
	forget(clients, client);
}

/* A user gets at most half of what the others have left. */
static bool within_ration(struct pool_clients *clients, const struct ucred *cred)
{
	unsigned int of_user = 0, of_process = 0;
	struct pool_client *client;

	LIST_FOREACH(client, &clients->unread, link) {
		of_user += client->cred.uid == cred->uid;
		/* Processes in other PID namespaces all have pid 0. */
		of_process += cred->pid && client->cred.pid == cred->pid;
	}
	return of_process < MAX_UNREAD_PER_PROCESS && of_user < clients->budget - clients->count;
}

/*
 * Whoever has a read-only fd can reopen it through /proc/self/fd, as the file's
 * mode allows; and its owner can change the mode. The group bits cap any ACL.
 */
static bool could_write(int file, uid_t uid)
{
	struct stat st;

	return fstat(file, &st) || uid == 0 || uid == st.st_uid ||
	       (st.st_mode & 0022);
}

static int new_grant(const struct pool_clients *clients, const struct pool_offer *offer, uid_t uid)
{
	const struct rdma_share_range range = { offer->msg.offset, offer->msg.length,
						offer->msg.access };
	uint64_t mapped = offer->fds[POOL_FD_FILE] < 0 ? 0 : POOL_TAG_MAPPED;

	return rdma_share_grant_mr_tag(clients->mr, &range, clients->tag | mapped | uid);
}

static int send_offer(struct pool_clients *clients, struct pool_client *client,
		      struct pool_offer offer)
{
	struct epoll_event event = { .events = EPOLLOUT | EPOLLET, .data.ptr = client };
	socklen_t len = sizeof(client->cred);
	scoped_fd grant = -1;

	if (getsockopt(client->sock, SOL_SOCKET, SO_PEERCRED, &client->cred, &len) ||
	    !within_ration(clients, &client->cred))
		return -1;
	if (!pool_writable(&offer.msg) && could_write(offer.fds[POOL_FD_FILE], client->cred.uid))
		offer.fds[POOL_FD_FILE] = -1;
	if (clients->mr) {
		grant = new_grant(clients, &offer, client->cred.uid);
		/* If the device has gone, the offer's own dead grant tells the client so. */
		if (grant >= 0)
			offer.fds[POOL_FD_EXPORT] = grant;
		else if (errno != EIO)
			return -1;
	}
	if (pool_offer_send(client->sock, &offer) ||
	    epoll_ctl(clients->epoll_fd, EPOLL_CTL_ADD, client->sock, &event))
		return -1;
	LIST_INSERT_HEAD(&clients->unread, client, link);
	clients->count++;
	return 0;
}

static void greet(struct pool_clients *clients, int sock, const struct pool_offer *offer)
{
	struct pool_offer busy = { .msg.status = POOL_STATUS_BUSY };
	struct pool_client *client = malloc(sizeof(*client));

	if (client) {
		client->sock = sock;
		if (!send_offer(clients, client, *offer))
			return;
		free(client);
	}
	memset(busy.fds, -1, sizeof(busy.fds));
	pool_offer_send(sock, &busy);
	close(sock);
}

int pool_clients_dispatch(struct pool_clients *clients, const struct pool_offer *offer)
{
	struct epoll_event events[2 * BATCH];
	int count = epoll_wait(clients->epoll_fd, events, 2 * BATCH, 0);

	for (int i = 0; i < count; i++)
		if (events[i].data.ptr)
			forget_if_read(clients, events[i].data.ptr);

	for (int i = 0; i < BATCH; i++) {
		int sock = accept4(clients->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (sock >= 0)
			greet(clients, sock, offer);
		else if (errno == EAGAIN)
			break;
		else if (errno != ECONNABORTED)
			return pool_fail(errno, "cannot accept a client: %m");
	}
	return 0;
}
