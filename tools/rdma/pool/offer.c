// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The protocol: a server sends one message to whoever connects. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <time.h>

#include "error.h"
#include "fd.h"
#include "name.h"
#include "offer.h"

#define MAX_BACKOFF_MS		64
#define WAIT_STEP_MS		100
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

int pool_offer_copy(struct pool_offer *to, const struct pool_offer *from)
{
	*to = *from;
	memset(to->fds, -1, sizeof(to->fds));
	for (int i = 0; i < POOL_NR_FDS; i++) {
		if (from->fds[i] < 0)
			continue;
		to->fds[i] = pool_dup(from->fds[i]);
		if (to->fds[i] < 0) {
			pool_offer_close(to);
			return pool_fail(errno, "cannot copy the pool's fds: %m");
		}
	}
	return 0;
}

static int send_parts(int sock, struct iovec *iov, size_t parts, const int *fds, size_t count)
{
	struct msghdr hdr = { .msg_iov = iov, .msg_iovlen = parts };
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

int pool_send_fds(int sock, const void *buf, size_t size, const int *fds, size_t count)
{
	return send_parts(sock, &(struct iovec){ (void *)buf, size }, 1, fds, count);
}

static size_t more_size(uint32_t nr_regs)
{
	return offsetof(struct pool_more, regs) + nr_regs * sizeof(struct pool_reg);
}

static size_t missing_size(uint32_t count)
{
	return offsetof(struct pool_missing, devices) + (size_t)count * POOL_DEVICE_MAX;
}

int pool_offer_send(int sock, const struct pool_offer *offer, const int all[POOL_NR_FDS])
{
	struct pool_msg msg = offer->msg;
	struct iovec iov[] = {
		{ &msg, sizeof(msg) },
		{ (void *)&offer->more, more_size(offer->more.nr_regs) },
		{ (void *)offer->via, sizeof(offer->via) },
		{ (void *)&offer->missing, missing_size(offer->missing.count) },
	};
	int fds[POOL_NR_FDS];
	size_t count = 0;

	memcpy(msg.magic, POOL_MAGIC, sizeof(msg.magic));
	msg.version = POOL_VERSION;
	msg.flags |= POOL_MSG_MORE;
	msg.fds = 0;
	for (int i = 0; i < POOL_NR_FDS; i++) {
		if (all[i] < 0)
			continue;
		msg.fds |= 1U << i;
		fds[count++] = all[i];
	}
	return send_parts(sock, iov, 4, fds, count);
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

int64_t pool_deadline(unsigned int timeout_ms)
{
	return now_ms() + (timeout_ms ?: POOL_TIMEOUT_MS);
}

int pool_ms_left(int64_t deadline)
{
	int64_t left = deadline - now_ms();

	return left < 0 ? 0 : left > INT_MAX ? INT_MAX : left;
}

bool pool_more_valid(const struct pool_more *more, const struct pool_msg *msg)
{
	if (more->nr_regs > POOL_MAX_DEVICES || more->max_length < msg->length ||
	    more->max_length > INT64_MAX || (more->page_size & (more->page_size - 1)))
		return false;
	for (unsigned int i = 0; i < more->nr_regs; i++)
		if (!memchr(more->regs[i].device, 0, POOL_DEVICE_MAX))
			return false;
	return true;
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

static_assert(offsetof(struct pool_offer, missing) ==
	      offsetof(struct pool_offer, via) + POOL_MAX_HOPS * sizeof(uint32_t), "as sent");

/* The rest was sent straight after the last registration. Returns whether it is valid. */
static bool find_rest(struct pool_offer *offer, size_t received)
{
	size_t at = sizeof(offer->msg) + more_size(offer->more.nr_regs);
	size_t size = MIN(received - at, sizeof(offer->via) + sizeof(offer->missing));
	struct pool_missing *missing = &offer->missing;

	memmove((char *)offer + offsetof(struct pool_offer, via), (char *)offer + at, size);
	if (size < sizeof(offer->via))
		memset(offer->via, 0, sizeof(offer->via));
	if (!(offer->msg.flags & POOL_MSG_MISSING)) {
		missing->count = 0;
		return true;
	}
	if (size < sizeof(offer->via) + missing_size(0) ||
	    missing->count > POOL_MAX_DEVICES - offer->more.nr_regs ||
	    size < sizeof(offer->via) + missing_size(missing->count))
		return false;
	for (unsigned int i = 0; i < missing->count; i++)
		missing->devices[i][POOL_DEVICE_MAX - 1] = '\0';
	return true;
}

static int read_answer(int sock, int flags, const char *name, struct pool_offer *offer)
{
	struct pool_msg *msg = &offer->msg;
	struct iovec iov = { offer, offsetof(struct pool_offer, fds) };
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
	len = recvmsg(sock, &hdr, flags | MSG_CMSG_CLOEXEC);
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
				 "the server of pool '%s' is busy; see its log, or stop this user's clients that connect and do not read",
				 name);
	if ((size_t)len < sizeof(*msg) + more_size(0) ||
	    offer->more.nr_regs > POOL_MAX_DEVICES ||
	    (size_t)len < sizeof(*msg) + more_size(offer->more.nr_regs) || !find_rest(offer, len))
		goto malformed;
	if (msg->status == POOL_STATUS_OK && msg->length && pool_more_valid(&offer->more, msg) &&
	    memchr(msg->device, 0, sizeof(msg->device)) &&
	    (!offer->more.nr_regs || offer->fds[POOL_FD_EXPORT] >= 0 ||
	     offer->fds[POOL_FD_FILE] >= 0))
		return 0;
malformed:
	return pool_fail(EPROTO,
			 "the answer for pool '%s' is malformed; check that the socket belongs to rdma-share",
			 name);
}

int pool_connect_failed(const char *dir, const char *name)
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
				 "no permission to join pool '%s' in %s; ask its owner to admit your user or group",
				 name, dir);
	case EAGAIN:
		return pool_fail(errno,
				 "the server of pool '%s' accepts no connections; check that it is not stopped",
				 name);
	default:
		return pool_fail(errno, "cannot connect to %s/%s: %m", dir, name);
	}
}

int pool_offer_ask(const char *dir, const char *name)
{
	int sock = pool_connect(dir, name, SOCK_SEQPACKET);

	return sock < 0 ? pool_connect_failed(dir, name) : sock;
}

bool pool_wait_readable(int fd, int64_t deadline)
{
	struct pollfd pfd = { .fd = fd, .events = POLLIN };
	int left;

	do {
		left = pool_ms_left(deadline);
		if (poll(&pfd, 1, left) > 0)
			return true;
	} while (left);
	return false;
}

int pool_offer_receive(int sock, const char *name, int64_t deadline, struct pool_offer *offer)
{
	memset(offer->fds, -1, sizeof(offer->fds));
	if (!pool_wait_readable(sock, deadline))
		return pool_fail(ETIMEDOUT,
				 "the server of pool '%s' does not answer; check that it is not stopped",
				 name);
	if (!read_answer(sock, 0, name, offer))
		return 0;
	pool_offer_close(offer);
	return -1;
}

int pool_offer_peek(int sock, const char *name, struct pool_offer *offer)
{
	memset(offer->fds, -1, sizeof(offer->fds));
	if (!read_answer(sock, MSG_PEEK | MSG_DONTWAIT, name, offer))
		return 0;
	pool_offer_close(offer);
	return -1;
}

int pool_offer_fetch_at(const char *dir, const char *name, int64_t deadline,
			struct pool_offer *offer)
{
	memset(offer->fds, -1, sizeof(offer->fds));
	for (int backoff = 1;; backoff = MIN(2 * backoff, MAX_BACKOFF_MS)) {
		int sock = pool_offer_ask(dir, name);
		int ret = sock < 0 ? -1 : pool_offer_receive(sock, name, deadline, offer);

		pool_close(&sock);
		if (!ret || errno != EAGAIN || pool_ms_left(deadline) <= backoff)
			return ret;
		poll(NULL, 0, backoff);
	}
}

int pool_offer_find(const char *name, int64_t deadline, struct pool_offer *offer, char **dir)
{
	struct pool_dirs dirs;

	memset(offer->fds, -1, sizeof(offer->fds));
	if (pool_name_check(name) || pool_dirs_get(&dirs))
		return -1;
	for (unsigned int i = 0; i < dirs.count; i++) {
		const char *path = dirs.path[i];

		if (pool_offer_fetch_at(path, name, deadline, offer)) {
			if (errno != ENOENT)
				return -1;
			continue;
		}
		if (!dir)
			return 0;
		*dir = *path == '/' ? strdup(path) : realpath(path, NULL);
		if (!*dir)
			pool_offer_close(offer);
		return pool_no_memory(*dir);
	}
	if (dirs.count == 1)
		return -1;
	return pool_fail(ENOENT,
			 "no pool named '%s' in %s or %s; see 'rdma-share list', or start it with 'rdma-share serve'",
			 name, dirs.path[0], dirs.path[1]);
}

int pool_offer_fetch(const char *name, unsigned int timeout_ms, struct pool_offer *offer)
{
	return pool_offer_find(name, pool_deadline(timeout_ms), offer, NULL);
}

int pool_offer_usable(const struct pool_offer *offer, const char *name)
{
	if (offer->msg.flags & POOL_MSG_DAMAGED)
		return pool_fail(ENODATA,
				 "pool '%s' has lost pages, as its file was truncated, has holes, or was removed or replaced; 'rdma-share rekey' registers what is there now",
				 name);
	if (!offer->more.nr_regs)
		return pool_fail(EIO,
				 "the device of pool '%s' was removed; its server keeps the memory, and waits for %s",
				 name, *offer->msg.device ? offer->msg.device : "another");
	return 0;
}

bool pool_absent(int err)
{
	return err == ENOENT || err == ECONNREFUSED || err == ECONNRESET || err == ENODEV ||
	       err == EIO;
}

bool pool_try_again(int64_t deadline)
{
	/* The registration on a device may be yet to come. */
	if ((!pool_absent(errno) && errno != EXDEV) || pool_ms_left(deadline) <= WAIT_STEP_MS)
		return false;
	poll(NULL, 0, WAIT_STEP_MS);
	return true;
}
