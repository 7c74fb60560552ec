// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <time.h>

#include "../pool/fd.h"
#include "../pool/offer.h"
#include "link.h"

/* How long to wait for the keeper, and for a process that is pinning memory */
#define PATIENCE_S		30
#define PATIENCE_S_PER_GIB	2

union control {
	struct cmsghdr hdr;
	char buf[CMSG_SPACE(sizeof(int))];
};

/* The name is abstract, so that a killed run leaves no file. */
socklen_t link_address(const struct run *run, struct sockaddr_un *addr)
{
	*addr = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       sprintf(addr->sun_path + 1, "rdma-share-run/%llx", run->address);
}

int link_send(int sock, const struct link_msg *msg, int fd)
{
	return pool_send_fds(sock, msg, sizeof(*msg), &fd, fd >= 0);
}

int link_receive(int sock, struct link_msg *msg, int *fd)
{
	struct iovec iov = { msg, sizeof(*msg) };
	union control control;
	struct msghdr hdr = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		/* The padding would be room for a second fd. */
		.msg_controllen = CMSG_LEN(sizeof(*fd)),
	};
	ssize_t length = recvmsg(sock, &hdr, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	*fd = -1;
	if (length < 0)
		return -1;
	if (CMSG_FIRSTHDR(&hdr))
		memcpy(fd, CMSG_DATA(&control.hdr), sizeof(*fd));
	if (length == sizeof(*msg) && !(hdr.msg_flags & MSG_CTRUNC))
		return 0;
	pool_close(fd);
	errno = hdr.msg_flags & MSG_CTRUNC ? EMFILE : ECONNRESET;
	return -1;
}

int link_connect(const struct run *run)
{
	int sock = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un addr;
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (sock < 0 || connect(sock, (struct sockaddr *)&addr, link_address(run, &addr)) ||
	    getsockopt(sock, SOL_SOCKET, SO_PEERCRED, &peer, &size)) {
		pool_close(&sock);
	} else if (peer.uid != run->uid && peer.uid != geteuid()) {
		/*
		 * Anyone can take the name of a keeper that has gone. In a user
		 * namespace, the keeper's user has the number that we have.
		 */
		errno = ECONNREFUSED;
		pool_close(&sock);
	}
	return sock;
}

int link_hold(const struct run *run)
{
	const struct link_msg msg = { .token = run->token, .op = LINK_HOLD };
	int sock = link_connect(run);

	if (sock >= 0 && link_send(sock, &msg, -1))
		pool_close(&sock);
	return sock;
}

void link_hang_up(int *sock)
{
	if (*sock >= 0)
		shutdown(*sock, SHUT_RDWR);
	pool_close(sock);
}

static time_t seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

int link_call(const struct run *run, int sock, struct link_msg *msg, int give, int *got)
{
	time_t deadline = seconds() + PATIENCE_S + PATIENCE_S_PER_GIB * (msg->piece.length >> 30);
	struct pollfd answer = { .fd = sock, .events = POLLIN };

	*got = -1;
	msg->token = run->token;
	if (link_send(sock, msg, give))
		return -1;
	while (poll(&answer, 1, 1000) <= 0) {
		if (seconds() > deadline) {
			errno = ETIMEDOUT;
			return -1;
		}
	}
	return link_receive(sock, msg, got);
}

int link_ask(const struct run *run, enum link_op op, uint64_t id)
{
	struct link_msg msg = { .op = op, .id = id };
	scoped_link sock = link_connect(run);
	int fd = -1;

	if (sock >= 0)
		link_call(run, sock, &msg, -1, &fd);
	return fd;
}
