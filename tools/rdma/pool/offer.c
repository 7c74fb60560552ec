// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The protocol: a server sends one message to whoever connects. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "error.h"
#include "fd.h"
#include "name.h"
#include "offer.h"

#define DEFAULT_TIMEOUT_MS	30000
#define MAX_BACKOFF_MS		64
/* A later server may attach fds that this client has no use for. */
#define MAX_FDS			32

union control {
	struct cmsghdr hdr;
	char buf[CMSG_SPACE(MAX_FDS * sizeof(int))];
};

void pool_offer_close(struct pool_offer *offer)
{
	for (int i = 0; i < POOL_NR_FDS; i++)
		pool_close(&offer->fds[i]);
}

int pool_send_fds(int sock, const void *buf, size_t size, const int *fds, size_t count)
{
	struct iovec iov = { (void *)buf, size };
	struct msghdr hdr = { .msg_iov = &iov, .msg_iovlen = 1 };
	union control control = {};

	if (count) {
		control.hdr.cmsg_level = SOL_SOCKET;
		control.hdr.cmsg_type = SCM_RIGHTS;
		control.hdr.cmsg_len = CMSG_LEN(count * sizeof(int));
		memcpy(CMSG_DATA(&control.hdr), fds, count * sizeof(int));
		hdr.msg_control = &control;
		hdr.msg_controllen = CMSG_SPACE(count * sizeof(int));
	}
	return sendmsg(sock, &hdr, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -1 : 0;
}

int pool_offer_send(int sock, const struct pool_offer *offer)
{
	struct pool_msg msg = offer->msg;
	int fds[POOL_NR_FDS];
	size_t count = 0;

	memcpy(msg.magic, POOL_MAGIC, sizeof(msg.magic));
	msg.version = POOL_VERSION;
	msg.fds = 0;
	for (int i = 0; i < POOL_NR_FDS; i++) {
		if (offer->fds[i] < 0)
			continue;
		msg.fds |= 1U << i;
		fds[count++] = offer->fds[i];
	}
	return pool_send_fds(sock, &msg, sizeof(msg), fds, count);
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

/* Returns false if the fds that came are not those that the message lists. */
static bool take_fds(struct msghdr *hdr, struct pool_offer *offer)
{
	struct cmsghdr *cmsg = CMSG_FIRSTHDR(hdr);
	int fds[MAX_FDS], count = 0, taken = 0;

	if (cmsg && cmsg->cmsg_level == SOL_SOCKET && cmsg->cmsg_type == SCM_RIGHTS) {
		count = (cmsg->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds, CMSG_DATA(cmsg), count * sizeof(int));
	}
	for (int i = 0; i < POOL_NR_FDS && taken < count; i++)
		if (offer->msg.fds & (1U << i))
			offer->fds[i] = fds[taken++];
	while (taken < count)
		pool_close(&fds[taken++]);
	return count == __builtin_popcount(offer->msg.fds);
}

static int read_answer(int sock, const char *name, struct pool_offer *offer)
{
	struct pool_msg *msg = &offer->msg;
	struct iovec iov = { msg, sizeof(*msg) };
	union control control;
	struct msghdr hdr = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	bool complete;
	ssize_t len;

	memset(msg, 0, sizeof(*msg));
	len = recvmsg(sock, &hdr, MSG_CMSG_CLOEXEC);
	complete = len >= 0 && take_fds(&hdr, offer);
	if (len <= 0)
		return pool_fail(ECONNRESET,
				 "the server of pool '%s' hung up without an answer; check that it is running",
				 name);
	if (hdr.msg_flags & MSG_CTRUNC)
		return pool_fail(EMFILE,
				 "cannot receive the fds of pool '%s'; close some files or raise 'ulimit -n'",
				 name);
	if (len < (ssize_t)offsetof(struct pool_msg, status) ||
	    memcmp(msg->magic, POOL_MAGIC, sizeof(msg->magic)))
		goto malformed;
	if (msg->version != POOL_VERSION)
		return pool_fail(EPROTO,
				 "the server of pool '%s' speaks protocol version %u, not %u; use the same release of rdma-share for both",
				 name, msg->version, POOL_VERSION);
	if (len < (ssize_t)sizeof(*msg) || !complete)
		goto malformed;
	if (msg->status == POOL_STATUS_BUSY)
		return pool_fail(EAGAIN,
				 "the server of pool '%s' is busy; stop this user's clients that connect and do not read",
				 name);
	if (msg->status == POOL_STATUS_OK && msg->length &&
	    memchr(msg->device, 0, sizeof(msg->device)) &&
	    (offer->fds[POOL_FD_EXPORT] >= 0 || offer->fds[POOL_FD_FILE] >= 0))
		return 0;
malformed:
	return pool_fail(EPROTO,
			 "the answer for pool '%s' is malformed; check that the socket belongs to rdma-share",
			 name);
}

static int connect_failed(const char *dir, const char *name)
{
	switch (errno) {
	case ENOENT:
		return pool_fail(errno,
				 "no pool named '%s' in %s; see 'rdma-share list', or start it with 'rdma-share serve'",
				 name, dir);
	case ECONNREFUSED:
		return pool_fail(errno,
				 "pool '%s' in %s has no server; start it again with 'rdma-share serve'",
				 name, dir);
	case EACCES:
		return pool_fail(errno,
				 "no permission to join pool '%s' in %s; ask its owner to serve it with --group or --mode",
				 name, dir);
	case EAGAIN:
		return pool_fail(errno,
				 "the server of pool '%s' accepts no connections; check that it is not stopped",
				 name);
	default:
		return pool_fail(errno, "cannot connect to %s/%s: %m", dir, name);
	}
}

static int fetch_once(const char *dir, const char *name, int64_t deadline,
		      struct pool_offer *offer)
{
	scoped_fd dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct sockaddr_un addr;
	int64_t left;
	scoped_fd sock = -1;

	if (dir_fd < 0)
		return connect_failed(dir, name);
	pool_sockaddr(&addr, dir, dir_fd, name);
	sock = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (sock < 0 || connect(sock, (struct sockaddr *)&addr, sizeof(addr)))
		return connect_failed(dir, name);

	do {
		struct pollfd pfd = { .fd = sock, .events = POLLIN };

		left = deadline - now_ms();
		if (poll(&pfd, 1, left < 0 ? 0 : left > INT_MAX ? INT_MAX : left) > 0)
			return read_answer(sock, name, offer);
	} while (left > 0);
	return pool_fail(ETIMEDOUT,
			 "the server of pool '%s' does not answer; check that it is not stopped",
			 name);
}

int pool_offer_fetch_at(const char *dir, const char *name,
			unsigned int timeout_ms, struct pool_offer *offer)
{
	int64_t deadline = now_ms() + (timeout_ms ?: DEFAULT_TIMEOUT_MS);
	int backoff = 1;

	memset(offer->fds, -1, sizeof(offer->fds));
	while (fetch_once(dir, name, deadline, offer)) {
		pool_offer_close(offer);
		if (errno != EAGAIN || now_ms() + backoff >= deadline)
			return -1;
		poll(NULL, 0, backoff);
		if (backoff < MAX_BACKOFF_MS)
			backoff *= 2;
	}
	return 0;
}

int pool_offer_fetch(const char *name, unsigned int timeout_ms,
		     struct pool_offer *offer)
{
	struct pool_dirs dirs;

	memset(offer->fds, -1, sizeof(offer->fds));
	if (pool_name_check(name) || pool_dirs_get(&dirs))
		return -1;
	for (unsigned int i = 0; i < dirs.count; i++) {
		if (!pool_offer_fetch_at(dirs.path[i], name, timeout_ms, offer))
			return 0;
		if (errno != ENOENT)
			return -1;
	}
	if (dirs.count == 1)
		return -1;
	return pool_fail(ENOENT,
			 "no pool named '%s' in %s or %s; see 'rdma-share list', or start it with 'rdma-share serve'",
			 name, dirs.path[0], dirs.path[1]);
}
