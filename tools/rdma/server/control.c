// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A request is one datagram, which brings the socket for its reply. */
#include <string.h>
#include <sys/socket.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/offer.h"
#include "control.h"

void pool_control(int fd, int (*obey)(void *arg, const struct pool_request *request), void *arg)
{
	struct pool_request request = {};
	struct iovec iov = { &request, sizeof(request) };
	union {
		struct cmsghdr hdr;
		char buf[CMSG_SPACE(sizeof(int))];
	} control = {};
	/* Room for exactly one fd, so that the kernel closes any others */
	struct msghdr msg = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(sizeof(int)),
	};
	struct pool_reply reply = {};
	scoped_fd sock = -1;

	if (recvmsg(fd, &msg, MSG_CMSG_CLOEXEC) < 0 ||
	    control.hdr.cmsg_type != SCM_RIGHTS || control.hdr.cmsg_len != CMSG_LEN(sizeof(int)))
		return;
	memcpy(&sock, CMSG_DATA(&control.hdr), sizeof(sock));
	/* The client has given up. */
	if (pool_hung_up(sock))
		return;
	if (obey(arg, &request)) {
		reply.error = errno;
		snprintf(reply.attr, sizeof(reply.attr), "%s", pool_error_attr() ?: "");
		snprintf(reply.text, sizeof(reply.text), "%s", pool_error());
	}
	pool_send_fds(sock, &reply, sizeof(reply), NULL, 0);
}
