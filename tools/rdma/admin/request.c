// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Asking a pool's server for a change. */
#include <string.h>
#include <sys/socket.h>
#include <rdma-share/admin.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/name.h"
#include "../pool/offer.h"
#include "../pool/request.h"

#define SILENCE_SECONDS	10

static int connect_to(const char *name)
{
	struct pool_dirs dirs;
	int sock = -1;

	if (pool_name_check(name) || pool_dirs_get(&dirs))
		return -1;
	for (unsigned int i = 0; i < dirs.count; i++) {
		sock = pool_connect(dirs.path[i], pool_file_name(name, POOL_CONTROL_SUFFIX).text,
				    SOCK_DGRAM);
		if (sock < 0 && errno == EACCES)
			return pool_fail(errno,
					 "only root and the user who serves pool '%s' can change it",
					 name);
		if (sock >= 0 || (pool_connect_failed(dirs.path[i], name) && errno != ENOENT))
			break;
	}
	return sock;
}

/* A server that finds the socket closed drops a request that it has not begun. */
static int await_reply(const char *name, int sock, struct pool_reply *reply)
{
	ssize_t len;

	do {
		if (!pool_wait_readable(sock, pool_deadline(SILENCE_SECONDS * 1000)))
			return pool_fail(ETIMEDOUT,
					 "the server of pool '%s' does not answer; check that it is not stopped or busy, and see 'rdma-share list' for what it has done",
					 name);
		len = recv(sock, reply, sizeof(*reply), MSG_DONTWAIT);
	} while (len == 1);
	if (len == sizeof(*reply))
		return 0;
	return pool_fail(ECONNRESET,
			 "the server of pool '%s' ended without an answer; see 'rdma-share list' for what it had done",
			 name);
}

static int ask(const char *name, struct pool_request request)
{
	static __thread struct pool_reply reply;
	scoped_fd control = connect_to(name);
	scoped_fd ours = -1;
	int pair[2], ret;

	if (control < 0)
		return -1;
	request.flags = POOL_REQUEST_PULSE;
	ret = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair);
	if (!ret) {
		ours = pair[0];
		ret = pool_send_fds(control, &request, sizeof(request), &pair[1], 1);
		pool_close(&pair[1]);
	}
	if (ret)
		return pool_fail(errno, "cannot ask the server of pool '%s': %m", name);

	if (await_reply(name, ours, &reply))
		return -1;
	reply.attr[sizeof(reply.attr) - 1] = '\0';
	if (!reply.error)
		return 0;
	return pool_blame(*reply.attr ? reply.attr : NULL, reply.error, "%.*s",
			  (int)sizeof(reply.text), reply.text);
}

int rdma_share_resize(const char *name, uint64_t size)
{
	return ask(name, (struct pool_request){ .op = POOL_OP_RESIZE, .size = size });
}

int rdma_share_rekey(const char *name)
{
	return ask(name, (struct pool_request){ .op = POOL_OP_REKEY });
}
