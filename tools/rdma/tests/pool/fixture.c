// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <dirent.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "fixture.h"

struct request {
	const char *name;
	struct rdma_share_serve_attr attr;
	uid_t uid;
};

static int serve(int sock, void *arg)
{
	struct request *request = arg;
	struct pollfd fds[] = { { sock, POLLIN, 0 }, { -1, POLLIN, 0 }, { -1, POLLIN, 0 } };
	struct rdma_share_server *server;
	struct rdma_share_pool *pool;

	/* The usual limit, which is also how many fds it may have in flight. */
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1024, 1024 }));
	if (request->uid)
		CHECK(!drop_privileges(request->uid, 64 * MB));
	server = rdma_share_serve(request->name, &request->attr);
	if (!server)
		dprintf(STDOUT_FILENO, "# %s\n", rdma_share_last_error());
	CHECK(server);
	pool = rdma_share_server_pool(server);
	for (size_t at = 0; at < pool->length; at += 4 * KB)
		strcpy(pool->addr + at, GREETING);
	fds[1].fd = rdma_share_server_fd(server);
	fds[2].fd = rdma_share_event_fd(pool);
	CHECK(!msg_send(sock, "", 1, -1));

	while (poll(fds, 3, -1) > 0 && !fds[0].revents) {
		CHECK(!rdma_share_server_dispatch(server));
		if (fds[2].revents)
			CHECK(rdma_share_move(pool, NULL, NULL) >= 0);
	}
	return rdma_share_server_close(server);
}

struct proc start_server(const char *name, struct rdma_share_serve_attr attr, uid_t uid)
{
	struct request request = { name, attr, uid };
	struct proc server;
	char ready;

	if (!attr.from) {
		request.attr.device = attr.device ?: FIRST_DEVICE;
		request.attr.size = attr.size ?: attr.file ? 0 : POOL_SIZE;
	}
	request.attr.comp_mask |= RDMA_SHARE_SERVE_ATTR_MODE;
	request.attr.mode = 0666;
	CHECK(!proc_start(&server, serve, &request));
	CHECK(!msg_recv(server.sock, &ready, 1, NULL));
	return server;
}

struct rdma_share_pool *join(const char *name)
{
	struct rdma_share_pool *pool = rdma_share_join(name, NULL);

	if (!pool)
		dprintf(STDOUT_FILENO, "# %s\n", rdma_share_last_error());
	CHECK(pool);
	return pool;
}

int next_move(struct rdma_share_pool *pool, struct ibv_mr **old)
{
	int ret = RDMA_SHARE_UNCHANGED;

	for (int i = 0; i < 60 && ret == RDMA_SHARE_UNCHANGED; i++) {
		CHECK(!wait_readable(rdma_share_event_fd(pool)));
		ret = rdma_share_move(pool, NULL, old);
	}
	return ret;
}

int reset_siw(int sock, void *unused)
{
	(void)sock;
	(void)unused;
	return RUN("rdma", "link", "delete", "siw0") ?:
	       RUN("rdma", "link", "add", "siw0", "type", "siw", "netdev", "siw-net");
}

int exec_pod(char *const *argv)
{
	sigset_t signals;
	pid_t first;
	int signal;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	CHECK(!sigprocmask(SIG_BLOCK, &signals, NULL) && !unshare(CLONE_NEWPID | CLONE_NEWNS));
	first = fork();
	if (!first) {
		CHECK(!prctl(PR_SET_PDEATHSIG, SIGKILL));
		CHECK(!mount(NULL, "/proc", NULL, MS_PRIVATE, NULL));
		CHECK(!mount("proc", "/proc", "proc", 0, NULL) && !execvp(*argv, argv));
	}
	CHECK(first > 0 && !sigwait(&signals, &signal));
	return kill(first, SIGKILL) || waitpid(first, NULL, 0) != first;
}

void kill_pod(struct proc *pod)
{
	CHECK(!kill(pod->pid, SIGTERM) && !proc_wait(pod));
}

struct ibv_context *open_device(const char *name)
{
	struct dev dev;

	CHECK(!dev_find(&dev, name));
	return ibv_open_device(dev.ibv);
}

int remote(struct rdma_share_pool *pool, enum ibv_wr_opcode opcode, uint64_t iova,
	   const char *text)
{
	struct peer peer;
	struct conn conn;
	struct dev dev;
	int status;

	CHECK(!dev_find(&dev, ibv_get_device_name(pool->context->device)));
	CHECK(!peer_start(&peer, &dev, 4 * KB) && !peer_connect(&peer, &conn, pool->pd));
	if (opcode == IBV_WR_RDMA_WRITE)
		strcpy((char *)peer.buf, text);
	status = peer_rdma(&peer, opcode, iova, sizeof(GREETING), pool->mr->rkey);
	CHECK(status >= 0 && (status || !strcmp((char *)peer.buf, text)));
	CHECK(!conn_close(&conn) && !peer_stop(&peer));
	return status;
}

const char *pool_path(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", getenv("RDMA_SHARE_DIR"), name);
	return path;
}

int count_fds(pid_t pid)
{
	struct dirent **names;
	char path[32];
	int count;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	count = scandir(path, &names, NULL, NULL);
	CHECK(count > 0);
	for (int i = 0; i < count; i++)
		free(names[i]);
	free(names);
	return count;
}

int run_pool_cases(const struct tap_case *cases)
{
	char dir[] = "/dev/shm/pools.XXXXXX";
	int status;

	CHECK(mkdtemp(dir) && !chmod(dir, 01777) && !setenv("RDMA_SHARE_DIR", dir, 1));
	/* Load the providers once, not in every child. */
	CHECK(ibv_get_device_list(NULL));
	status = tap_run(cases);
	CHECK(!RUN("rm", "-r", dir));
	return status;
}
