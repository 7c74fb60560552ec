// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A request is one datagram, which brings the socket for its reply. */
#include <linux/sockios.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/offer.h"
#include "control.h"
#include "thread.h"

/* Registering is one call that can take minutes, so a thread shows that the server runs. */
struct pulse {
	pthread_t thread;
	int sock;
	int done;
};

static void *beat(void *arg)
{
	const struct pulse *pulse = arg;
	int unread;

	/* A client that is stopped must still have room for the reply. */
	while (!pool_wait_readable(pulse->done, pool_deadline(1000)))
		if (!ioctl(pulse->sock, SIOCOUTQ, &unread) && !unread)
			pool_send_fds(pulse->sock, "", 1, NULL, 0);
	return NULL;
}

static void start_pulse(struct pulse *pulse)
{
	pulse->done = eventfd(0, EFD_CLOEXEC);
	if (pulse->done >= 0 && !pool_start_thread(&pulse->thread, beat, pulse))
		pool_close(&pulse->done);
}

static void stop_pulse(struct pulse *pulse)
{
	if (pulse->done < 0)
		return;
	eventfd_write(pulse->done, 1);
	pthread_join(pulse->thread, NULL);
	pool_close(&pulse->done);
}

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
	struct pulse pulse = { .done = -1 };
	struct pool_reply reply = {};
	scoped_fd sock = -1;

	if (recvmsg(fd, &msg, MSG_CMSG_CLOEXEC) < 0 ||
	    control.hdr.cmsg_type != SCM_RIGHTS || control.hdr.cmsg_len != CMSG_LEN(sizeof(int)))
		return;
	memcpy(&sock, CMSG_DATA(&control.hdr), sizeof(sock));
	/* The client has given up. */
	if (pool_hung_up(sock))
		return;
	pulse.sock = sock;
	if (request.flags & POOL_REQUEST_PULSE)
		start_pulse(&pulse);
	if (obey(arg, &request)) {
		reply.error = errno;
		snprintf(reply.attr, sizeof(reply.attr), "%s", pool_error_attr() ?: "");
		snprintf(reply.text, sizeof(reply.text), "%s", pool_error());
	}
	stop_pulse(&pulse);
	pool_send_fds(sock, &reply, sizeof(reply), NULL, 0);
}
