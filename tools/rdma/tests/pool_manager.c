// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * pool_manager COMMAND...: a stand-in for systemd's notify socket and fd store.
 * It starts COMMAND again when that is killed, and ends when it exits. Each
 * notification is printed as "PID STORED-FDS TEXT".
 */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tap.h"

#define FIRST_FD	3
#define MAX_STORED	3	/* as in the unit file */
#define OUT_OF_THE_WAY	64

static int store[MAX_STORED], stored;

static void set_number(const char *variable, int value)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", value);
	CHECK(!setenv(variable, text, 1));
}

static pid_t start(char **argv)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	for (int i = 0; i < stored; i++)
		CHECK(dup2(store[i], FIRST_FD + i) >= 0);
	if (stored) {
		set_number("LISTEN_FDS", stored);
		set_number("LISTEN_PID", getpid());
	}
	execvp(argv[0], argv);
	_exit(127);
}

static void notified(int sock, pid_t pid)
{
	union {
		struct cmsghdr hdr;
		char buf[CMSG_SPACE(16 * sizeof(int))];
	} control = {};
	char text[512] = "";
	struct iovec iov = { text, sizeof(text) - 1 };
	struct msghdr msg = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	CHECK(recvmsg(sock, &msg, 0) > 0);
	while (stored && strstr(text, "FDSTOREREMOVE=1"))
		close(store[--stored]);
	for (size_t i = 0; CMSG_LEN(i * sizeof(int)) < control.hdr.cmsg_len; i++) {
		int fd;

		memcpy(&fd, CMSG_DATA(&control.hdr) + i * sizeof(int), sizeof(fd));
		CHECK(strstr(text, "FDSTORE=1") && stored < MAX_STORED);
		store[stored++] = fcntl(fd, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
		close(fd);
	}
	for (char *at = text; (at = strchr(at, '\n'));)
		*at = ' ';
	dprintf(STDOUT_FILENO, "%d %d %s\n", pid, stored, text);
}

int main(int argc, char **argv)
{
	int sock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), status;
	struct sockaddr_un addr = { .sun_family = AF_UNIX };

	CHECK(argc > 1 && getenv("NOTIFY_SOCKET"));
	snprintf(addr.sun_path, sizeof(addr.sun_path), "%s", getenv("NOTIFY_SOCKET"));
	CHECK(!bind(sock, (struct sockaddr *)&addr, sizeof(addr)));
	do {
		pid_t pid = start(argv + 1);
		struct pollfd fds[] = { { sock, POLLIN, 0 }, { pidfd_open(pid, 0), POLLIN, 0 } };

		while (poll(fds, 2, -1) > 0 && fds[0].revents)
			notified(sock, pid);
		CHECK(waitpid(pid, &status, 0) == pid && !close(fds[1].fd));
	} while (WIFSIGNALED(status));
	return WEXITSTATUS(status);
}
