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
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <rdma-share/verbs.h>

#include "../pool/fd.h"
#include "../pool/ledger.h"
#include "../pool/mapping.h"
#include "../pool/tag.h"
#include "clients.h"

#define MAX_UNREAD		4096
#define MAX_UNREAD_PER_PROCESS	4

struct pool_client {
	LIST_ENTRY(pool_client) link;
	struct ucred cred;
	int sock;
};

void pool_clients_offer(struct pool_clients *clients, const struct pool_offer *offer)
{
	struct rlimit files;

	/* An unread offer costs one fd here, and its own in flight. */
	getrlimit(RLIMIT_NOFILE, &files);
	clients->budget = MIN(files.rlim_cur / (7 + MAX(offer->more.nr_regs, 1)) + 1, MAX_UNREAD);
	clients->offer = offer;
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
}

void pool_clients_sweep(struct pool_clients *clients, pid_t pid)
{
	int queued;

	for (struct pool_client *client = LIST_FIRST(&clients->unread), *next; client;
	     client = next) {
		next = LIST_NEXT(client, link);
		if (pid && client->cred.pid != pid)
			continue;
		if (ioctl(client->sock, SIOCOUTQ, &queued) || queued < (int)sizeof(struct pool_msg))
			forget(clients, client);
	}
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
	return of_process < MAX_UNREAD_PER_PROCESS && of_user + clients->count < clients->budget;
}

/* Others' connections are looked at only when that matters, and once for a batch. */
static bool admit(struct pool_clients *clients, const struct ucred *cred)
{
	if (cred->pid)
		pool_clients_sweep(clients, cred->pid);
	if (!clients->swept && !within_ration(clients, cred)) {
		pool_clients_sweep(clients, 0);
		clients->swept = true;
	}
	return within_ration(clients, cred);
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

/* Replaces the first @count export fds with grants, and returns how many it could. */
static unsigned int grant(const struct pool_clients *clients, int *fds, unsigned int count,
			  uid_t uid)
{
	const struct pool_msg *msg = &clients->offer->msg;
	const struct rdma_share_range range = { msg->offset, msg->length, msg->access };
	uint64_t tag = clients->tag | (fds[POOL_FD_FILE] < 0 ? 0 : POOL_TAG_MAPPED) | uid;

	for (unsigned int i = 0; i < count; i++) {
		int *fd = &fds[pool_export_slot(i)];

		*fd = rdma_share_grant_mr_tag(clients->mrs[i], &range, tag);
		if (*fd < 0)
			return i;
	}
	return count;
}

static enum pool_mark mark_for(const struct pool_clients *clients, uid_t uid)
{
	if (!clients->uid || uid == clients->uid)
		return POOL_MARK_OWN;
	return uid ? POOL_MARK_OTHER : POOL_MARK_ROOT;
}

/*
 * Another user may be unable to open the file, and so gets an offset of its own from here.
 * If that is not allowed here either, there is only the offer's fd to give.
 */
static int own_file(const struct pool_clients *clients, int *file, int *own, uid_t uid)
{
	const struct pool_msg *msg = &clients->offer->msg;

	if (*file < 0 || !uid || uid == clients->uid)
		return 0;
	*own = pool_reopen(*file, pool_open_mode(msg));
	if (*own < 0)
		return errno == EACCES ? 0 : -1;
	if ((msg->flags & POOL_MSG_GRANTED) && !(msg->flags & POOL_MSG_NAMED))
		pool_mark_mapped(*own);
	*file = *own;
	return 0;
}

static int send_offer(struct pool_clients *clients, struct pool_client *client)
{
	const struct pool_offer *offer = clients->offer;
	unsigned int wanted = offer->msg.flags & POOL_MSG_GRANTED ? offer->more.nr_regs : 0, made;
	socklen_t len = sizeof(client->cred);
	int fds[POOL_NR_FDS], ret;
	scoped_fd own = -1;

	if (getsockopt(client->sock, SOL_SOCKET, SO_PEERCRED, &client->cred, &len) ||
	    !admit(clients, &client->cred))
		return -1;
	memcpy(fds, offer->fds, sizeof(fds));
	if (!pool_writable(&offer->msg) && could_write(fds[POOL_FD_FILE], client->cred.uid))
		fds[POOL_FD_FILE] = -1;
	if (own_file(clients, &fds[POOL_FD_FILE], &own, client->cred.uid))
		return -1;
	if (clients->marks)
		fds[POOL_FD_MARK] = clients->marks[mark_for(clients, client->cred.uid)];

	made = grant(clients, fds, wanted, client->cred.uid);
	ret = made < wanted ? -1 : pool_offer_send(client->sock, offer, fds);
	while (made--)
		close(fds[pool_export_slot(made)]);
	if (ret)
		return -1;
	shutdown(client->sock, SHUT_WR);
	LIST_INSERT_HEAD(&clients->unread, client, link);
	clients->count++;
	return 0;
}

static void turn_away(int sock)
{
	const struct pool_msg busy = {
		.magic = POOL_MAGIC,
		.version = POOL_VERSION,
		.status = POOL_STATUS_BUSY,
	};

	pool_send_fds(sock, &busy, sizeof(busy), NULL, 0);
	close(sock);
}

static void greet(struct pool_clients *clients, int sock, bool busy)
{
	struct pool_client *client = busy ? NULL : malloc(sizeof(*client));

	if (client) {
		client->sock = sock;
		if (!send_offer(clients, client))
			return;
		free(client);
	}
	turn_away(sock);
}

void pool_clients_greet(struct pool_clients *clients, bool busy)
{
	clients->swept = false;
	for (unsigned int i = 0; i < clients->nr_waiting; i++)
		greet(clients, clients->waiting[i], busy);
	clients->nr_waiting = 0;
}

int pool_clients_accept(struct pool_clients *clients, int listener)
{
	struct pollfd more = { .fd = listener, .events = POLLIN };

	/* An accept() that finds nobody makes a socket and a file for nothing. */
	for (int i = 0; i < POOL_BATCH && (!i || poll(&more, 1, 0) > 0); i++) {
		int sock = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (sock >= 0)
			clients->waiting[clients->nr_waiting++] = sock;
		else if (errno != ECONNABORTED)
			return errno == EAGAIN ? 0 : -1;
	}
	return 0;
}
