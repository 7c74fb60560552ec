// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proc.h"
#include "util.h"

#define CHILD_SOCK 3

union fd_cmsg {
	struct cmsghdr hdr;
	char space[CMSG_SPACE(sizeof(int))];
};

struct call {
	proc_fn *fn;
	int ret;
	uint64_t arg[PROC_ARG_MAX / sizeof(uint64_t)];
};

int msg_send(int sock, const void *buf, size_t size, int fd)
{
	struct iovec iov = { .iov_base = (void *)buf, .iov_len = size };
	struct msghdr msg = { .msg_iov = &iov, .msg_iovlen = 1 };
	union fd_cmsg cmsg = { .space = {} };

	if (fd >= 0) {
		cmsg.hdr.cmsg_level = SOL_SOCKET;
		cmsg.hdr.cmsg_type = SCM_RIGHTS;
		cmsg.hdr.cmsg_len = CMSG_LEN(sizeof(fd));
		memcpy(CMSG_DATA(&cmsg.hdr), &fd, sizeof(fd));
		msg.msg_control = &cmsg;
		msg.msg_controllen = sizeof(cmsg);
	}
	return sendmsg(sock, &msg, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static int msg_recv_blocking(int sock, void *buf, size_t size, int *fd)
{
	struct iovec iov = { .iov_base = buf, .iov_len = size };
	union fd_cmsg cmsg;
	struct msghdr msg = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &cmsg,
		.msg_controllen = fd ? sizeof(cmsg) : 0,
	};
	ssize_t len = TEMP_FAILURE_RETRY(recvmsg(sock, &msg, MSG_CMSG_CLOEXEC));

	if (len <= 0)
		return len ? -errno : -EPIPE;
	if (fd)
		*fd = -1;
	if (fd && msg.msg_controllen)
		memcpy(fd, CMSG_DATA(&cmsg.hdr), sizeof(*fd));
	if ((size_t)len != size || msg.msg_flags & (MSG_TRUNC | MSG_CTRUNC))
		return -EMSGSIZE;
	return 0;
}

int msg_recv(int sock, void *buf, size_t size, int *fd)
{
	return TRY(wait_readable(sock)) ?: msg_recv_blocking(sock, buf, size, fd);
}

int proc_start(struct proc *p, int (*fn)(int sock, void *arg), void *arg)
{
	int socks[2], ret;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, socks))
		return -errno;
	fflush(NULL);
	p->sock = socks[0];
	pid = fork();
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(socks[1], CHILD_SOCK);
		fcntl(CHILD_SOCK, F_SETFD, FD_CLOEXEC);
		closefrom(CHILD_SOCK + 1);
		ret = TRY(msg_send(CHILD_SOCK, "", 1, -1)) ?: TRY(fn(CHILD_SOCK, arg));
		if (ret < 0)
			fprintf(stderr, "# child %d: %s\n", getpid(), strerror(-ret));
		fflush(NULL);
		_exit(!!ret);
	}
	/* The child must not store its 0 here: a fixture can be shared memory. */
	p->pid = pid;
	ret = pid < 0 ? -errno : 0;
	close(socks[1]);
	/* Until it says so, the child may still hold the caller's files. */
	ret = ret ?: msg_recv(p->sock, &(char){ 0 }, 1, NULL);
	if (ret)
		close(p->sock);
	return ret;
}

static int reap(struct proc *p, int expected)
{
	int pidfd = syscall(SYS_pidfd_open, p->pid, 0);
	int status, ret;

	if (pidfd < 0)
		return -errno;
	ret = wait_readable(pidfd);
	close(pidfd);
	if (ret)
		return ret;
	if (waitpid(p->pid, &status, 0) < 0)
		return -errno;
	return status == expected ? 0 : -ECHILD;
}

int proc_wait(struct proc *p)
{
	close(p->sock);
	return reap(p, W_EXITCODE(0, 0));
}

int proc_kill(struct proc *p)
{
	int ret = kill(p->pid, SIGKILL) ? -errno : reap(p, W_EXITCODE(0, SIGKILL));

	close(p->sock);
	return ret;
}

static int serve(int sock, void *unused __attribute_maybe_unused__)
{
	struct call call;
	int in, out, ret;

	while (!(ret = msg_recv_blocking(sock, &call, sizeof(call), &in))) {
		out = in;
		call.ret = call.fn(call.arg, &out);
		if (out == in)
			out = -1;
		ret = msg_send(sock, &call, sizeof(call), out);
		if (out >= 0)
			close(out);
		/* The caller must find itself the only owner of that file. */
		if (!ret && out >= 0)
			ret = msg_send(sock, "", 1, -1);
		if (ret)
			return ret;
	}
	return ret == -EPIPE ? 0 : ret;
}

int proc_serve(struct proc *p)
{
	return proc_start(p, serve, NULL);
}

int proc_call(struct proc *p, proc_fn *fn, void *arg, size_t size, int *fd)
{
	struct call call = { .fn = fn };
	int out, ret;

	if (size > sizeof(call.arg))
		return -E2BIG;
	if (size)
		memcpy(call.arg, arg, size);
	ret = TRY(msg_send(p->sock, &call, sizeof(call), fd ? *fd : -1)) ?:
	      TRY(msg_recv(p->sock, &call, sizeof(call), fd ? &out : NULL));
	if (ret)
		return ret;
	if (size)
		memcpy(arg, call.arg, size);
	if (fd && out >= 0) {
		*fd = out;
		ret = msg_recv(p->sock, &(char){ 0 }, 1, NULL);
	}
	return ret ?: call.ret;
}

int drop_privileges(uid_t uid, rlim_t memlock)
{
	struct rlimit limit = { memlock, memlock };
	int sig;

	/* Changing ids clears the parent-death signal and hides /proc/self. */
	if (prctl(PR_GET_PDEATHSIG, &sig) || setrlimit(RLIMIT_MEMLOCK, &limit) ||
	    setgroups(0, NULL) || setresgid(uid, uid, uid) || setresuid(uid, uid, uid) ||
	    prctl(PR_SET_PDEATHSIG, sig) || prctl(PR_SET_DUMPABLE, 1))
		return -errno;
	return 0;
}
