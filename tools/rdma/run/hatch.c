// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "../pool/fd.h"
#include "../pool/offer.h"
#include "hatch.h"

#define PATIENCE_MS	2000

struct request {
	unsigned long long token;
	long long fd;
};

/* The address of a keeper that has kept this process waiting once */
static atomic_ullong silent;

union control {
	struct cmsghdr hdr;
	char buf[CMSG_SPACE(sizeof(int))];
};

/* The name is abstract, so that a killed run leaves no file. */
static socklen_t address(const struct run *run, struct sockaddr_un *addr)
{
	*addr = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       sprintf(addr->sun_path + 1, "rdma-share-run/%llx", run->address);
}

int hatch_open(struct run *run)
{
	int sock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un addr;

	if (sock < 0 || getrandom(&run->address, sizeof(run->address), 0) < 0 ||
	    getrandom(&run->token, sizeof(run->token), 0) < 0 ||
	    bind(sock, (struct sockaddr *)&addr, address(run, &addr)))
		pool_close(&sock);
	return sock;
}

void hatch_serve(const struct run *run, int sock)
{
	union control control = { .hdr = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct sockaddr_un from;
	struct msghdr msg = { &from, sizeof(from), NULL, 0, &control, sizeof(control), 0 };
	struct request req;
	int fd;

	if (recvfrom(sock, &req, sizeof(req), 0, &from, &msg.msg_namelen) != sizeof(req) ||
	    req.token != run->token)
		return;
	fd = req.fd;
	memcpy(CMSG_DATA(&control.hdr), &fd, sizeof(fd));
	/* Only what the command inherited */
	if (fd < RUN_ENV_FIRST_FD || fcntl(fd, F_GETFD))
		msg.msg_controllen = 0;
	sendmsg(sock, &msg, 0);
}

int hatch_ask(const struct run *run, int fd)
{
	scoped_fd sock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un addr = { .sun_family = AF_UNIX };
	const struct request req = { run->token, fd };
	union control control;
	/* The padding would be room for a second fd. */
	struct msghdr msg = { .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof(fd)) };

	if (!run->address || silent == run->address ||
	    bind(sock, (struct sockaddr *)&addr, sizeof(addr.sun_family)) ||
	    connect(sock, (struct sockaddr *)&addr, address(run, &addr)) ||
	    send(sock, &req, sizeof(req), 0) < 0)
		return -1;
	if (!pool_wait_readable(sock, pool_deadline(PATIENCE_MS)))
		silent = run->address;
	if (recvmsg(sock, &msg, MSG_CMSG_CLOEXEC) < 0 || !CMSG_FIRSTHDR(&msg))
		return -1;
	memcpy(&fd, CMSG_DATA(&control.hdr), sizeof(fd));
	return fd;
}
