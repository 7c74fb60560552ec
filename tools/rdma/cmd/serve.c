// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <time.h>
#include <unistd.h>
#include <rdma-share/pool.h>

#include "../pool/pool.h"
#include "census.h"
#include "cmd.h"
#include "size.h"

#define FD_STORE_NAME	"FDNAME=pool"

struct serve {
	const char *name;
	const char *from;
	struct rdma_share_serve_attr attr;
	int signal_fd;
	bool show_progress;
	bool mid_line;
	double progress_due;
};

static uint64_t size_arg(const char *text)
{
	uint64_t size;

	if (!size_parse(text, &size))
		cmd_usage("'%s' is not a size like 4096, 64M, 1.5G or 1GiB", text);
	return size;
}

static void slice_arg(char *text, struct rdma_share_serve_attr *attr)
{
	char *colon = strchr(text, ':');

	if (!colon)
		cmd_usage("'%s' is not a slice like 1G:64M, an offset and a length", text);
	/* ps shows the arguments, so they are left as they were. */
	*colon = '\0';
	attr->slice_offset = size_arg(text);
	*colon = ':';
	attr->slice_length = size_arg(colon + 1);
	attr->comp_mask |= RDMA_SHARE_SERVE_ATTR_SLICE;
}

static void parse(struct serve *serve, int argc, char **argv)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "size", required_argument, NULL, 's' },
		{ "file", required_argument, NULL, 'f' },
		{ "from", required_argument, NULL, 'F' },
		{ "hugepages", no_argument, NULL, 'H' },
		{ "numa-node", required_argument, NULL, 'N' },
		{ "owner", required_argument, NULL, 'O' },
		{ "group", required_argument, NULL, 'G' },
		{ "mode", required_argument, NULL, 'M' },
		{ "read-only", no_argument, NULL, 'R' },
		{ "slice", required_argument, NULL, 'S' },
		{ "no-mapping", no_argument, NULL, 'U' },
		{ "relaxed-ordering", no_argument, NULL, 'X' },
		{ "fallback", no_argument, NULL, 'B' },
		{ "progress", no_argument, NULL, 'P' },
		CMD_OPTION_HELP,
		{}
	};
	struct rdma_share_serve_attr *attr = &serve->attr;
	struct group *group;
	int opt;

	while ((opt = cmd_getopt(argc, argv, "d:s:f:", options)) != -1) {
		switch (opt) {
		case 'd':
			attr->device = optarg;
			break;
		case 's':
			attr->size = size_arg(optarg);
			if (!attr->size)
				cmd_usage("a pool cannot have a size of 0");
			break;
		case 'f':
			attr->file = optarg;
			break;
		case 'F':
			serve->from = optarg;
			break;
		case 'H':
			attr->flags |= RDMA_SHARE_SERVE_HUGEPAGES;
			break;
		case 'N':
			attr->numa_node = cmd_number_arg(optarg, 10, "a NUMA node's number");
			attr->comp_mask |= RDMA_SHARE_SERVE_ATTR_NUMA_NODE;
			break;
		case 'O':
			attr->owner = cmd_user_arg(optarg);
			attr->comp_mask |= RDMA_SHARE_SERVE_ATTR_OWNER;
			break;
		case 'G':
			group = getgrnam(optarg);
			attr->group = group ? group->gr_gid : cmd_number_arg(optarg, 10, "a group");
			attr->comp_mask |= RDMA_SHARE_SERVE_ATTR_GROUP;
			break;
		case 'M':
			attr->mode = cmd_number_arg(optarg, 8, "an octal mode like 660");
			attr->comp_mask |= RDMA_SHARE_SERVE_ATTR_MODE;
			break;
		case 'R':
			attr->flags |= RDMA_SHARE_SERVE_READ_ONLY;
			break;
		case 'S':
			slice_arg(optarg, attr);
			break;
		case 'U':
			attr->flags |= RDMA_SHARE_SERVE_NO_MAPPING;
			break;
		case 'X':
			attr->flags |= RDMA_SHARE_SERVE_RELAXED_ORDERING;
			break;
		case 'B':
			attr->flags |= RDMA_SHARE_SERVE_FALLBACK;
			break;
		case 'P':
			serve->show_progress = true;
			break;
		}
	}
	if (argc - optind != 1)
		cmd_usage("give one name for the pool");
	serve->name = argv[optind];
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static int progress(void *arg, uint64_t done, uint64_t total)
{
	struct serve *serve = arg;
	struct pollfd signals = { .fd = serve->signal_fd, .events = POLLIN };
	bool last = done == total;
	char text[160];

	if (last ? serve->show_progress : now() >= serve->progress_due) {
		serve->progress_due = now() + 1;
		serve->show_progress = true;
		snprintf(text, sizeof(text), "%s: allocated %u%% of %s%s", serve->name,
			 (unsigned int)(100.0 * done / total), size_format(total).text,
			 last ? ", registering" : "");
		serve->mid_line = !last && isatty(STDERR_FILENO);
		fprintf(stderr, "rdma-share: %s%c", text, serve->mid_line ? '\r' : '\n');
		sd_notifyf(0, "STATUS=%s\nEXTEND_TIMEOUT_USEC=600000000", text);
	}
	return poll(&signals, 1, 0) > 0;
}

/* Signals wait for a moment at which the socket can be removed. */
static int catch_signals(void)
{
	struct sigaction hangup;
	sigset_t set;
	int fd;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	/* Blocking it would undo nohup. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	fd = signalfd(-1, &set, SFD_CLOEXEC);
	if (fd < 0)
		cmd_die("cannot catch signals: %m");
	return fd;
}

/* The library has already found, and copied, whatever it needs of the stored fds. */
static void update_fd_store(struct rdma_share_server *server)
{
	bool reclaimed = rdma_share_server_pool(server)->flags & RDMA_SHARE_POOL_RECLAIMED;
	int stored = sd_listen_fds(0), count;
	const int *fds;

	for (int i = 0; i < stored; i++)
		close(SD_LISTEN_FDS_START + i);
	if (stored > 0 && reclaimed)
		return;
	if (stored > 0)
		sd_notify(0, "FDSTOREREMOVE=1\n" FD_STORE_NAME);
	count = rdma_share_server_state(server, &fds);
	if (count && sd_pid_notify_with_fds(0, 0, "FDSTORE=1\nFDPOLL=0\n" FD_STORE_NAME,
					    fds, count) < 0)
		cmd_note("cannot use the fd store; the pool will last only while it has holders");
}

static void announce(const struct serve *serve, const struct rdma_share_pool *pool)
{
	bool slice = serve->attr.comp_mask & RDMA_SHARE_SERVE_ATTR_SLICE;
	const char *how = "registered";
	char text[256];

	if (pool->flags & RDMA_SHARE_POOL_PRIVATE)
		how = "not shared: each client registers it privately";
	else if (pool->flags & RDMA_SHARE_POOL_RECLAIMED)
		how = "taken back with the same keys";
	else if (serve->from)
		how = "joined";
	snprintf(text, sizeof(text), "serving %s: %s%s on %s, %s", serve->name,
		 size_format(slice ? serve->attr.slice_length : pool->length).text,
		 serve->attr.flags & RDMA_SHARE_SERVE_READ_ONLY ? " read-only" : "",
		 ibv_get_device_name(pool->context->device), how);
	dprintf(STDOUT_FILENO, "%s\n", text);
	sd_notifyf(0, "READY=1\nSTATUS=%s", text);
}

/* Neither a slice nor revoking it means much to one who can open the file. */
static void warn_of_open_file(const struct rdma_share_serve_attr *attr,
			      struct rdma_share_pool *pool)
{
	bool owner = attr->comp_mask & RDMA_SHARE_SERVE_ATTR_OWNER;
	struct stat st;

	if (!(attr->comp_mask & RDMA_SHARE_SERVE_ATTR_SLICE) ||
	    fstat(to_pool(pool)->offer.fds[POOL_FD_FILE], &st) || !st.st_nlink)
		return;
	if (st.st_mode & 0044)
		cmd_note("warning: the pool's file has mode %03o, so a client may be able to read beyond its slice; chmod it to 600",
			 st.st_mode & 0777);
	else if (owner && attr->owner == st.st_uid)
		cmd_note("warning: the slice's user owns the pool's file, and can read all of it");
}

static noreturn void fail_to_serve(void)
{
	bool no_memory = errno == ENOMEM;
	char *why = strdupa(rdma_share_last_error());
	const char *strays = no_memory ? census_strays() : "";

	if (*strays)
		cmd_die("%s; pools that are no longer served are still held by process %s: end those, or use 'rdma-share revoke'",
			why, strays);
	cmd_die("%s", why);
}

static int run(struct rdma_share_server *server, int signal_fd)
{
	struct pollfd fds[] = {
		{ .fd = signal_fd, .events = POLLIN },
		{ .fd = rdma_share_server_fd(server), .events = POLLIN },
	};

	while (poll(fds, 2, -1) < 0 || !fds[0].revents) {
		if (rdma_share_server_dispatch(server)) {
			cmd_note("%s", rdma_share_last_error());
			return EXIT_FAILURE;
		}
	}
	return EXIT_SUCCESS;
}

static int serve_main(int argc, char **argv)
{
	struct rdma_share_join_attr join = { .flags = RDMA_SHARE_JOIN_FALLBACK };
	struct serve serve = { .attr = { .progress = progress, .progress_arg = &serve } };
	struct rdma_share_server *server;
	int status;

	parse(&serve, argc, argv);
	cmd_raise_file_limit();
	if (serve.from) {
		serve.attr.pool = rdma_share_join(serve.from, &join);
		if (!serve.attr.pool)
			cmd_die("%s", rdma_share_last_error());
	}

	serve.signal_fd = catch_signals();
	serve.progress_due = serve.show_progress ? 0 : now() + 1;
	server = rdma_share_serve(serve.name, &serve.attr);
	if (serve.mid_line)
		fputc('\n', stderr);
	if (!server)
		fail_to_serve();
	warn_of_open_file(&serve.attr, rdma_share_server_pool(server));
	update_fd_store(server);
	announce(&serve, rdma_share_server_pool(server));

	status = run(server, serve.signal_fd);
	sd_notify(0, "STOPPING=1");
	if (rdma_share_server_close(server))
		cmd_die("%s", rdma_share_last_error());
	return status;
}

const struct command cmd_serve = {
	.name = "serve",
	.synopsis = "NAME {--size SIZE | --file PATH | --from POOL} [OPTION...]",
	.summary = "Register a pool once and hand it out by name",
	.options =
	"  -s, --size SIZE        make new memory: 4096, 64M, 1.5G, 1GiB\n"
	"  -f, --file PATH        serve an existing tmpfs or hugetlbfs file\n"
	"      --from POOL        offer another pool again, under other terms\n"
	"  -d, --device DEV       the RDMA device, if there is more than one\n"
	"      --hugepages        use huge pages\n"
	"      --numa-node N      put the memory on that node\n"
	"      --relaxed-ordering let the adapter reorder its reads and writes\n"
	"      --owner USER       the socket's owner\n"
	"      --group GROUP      the socket's group, whose members may then join\n"
	"      --mode MODE        the socket's mode (600, or 660 with --group)\n"
	"      --read-only        clients can only read\n"
	"      --slice OFF:LEN    clients get only these bytes\n"
	"      --no-mapping       those clients get no mapping, which cannot be revoked\n"
	"      --fallback         if the kernel cannot share, serve the memory alone\n"
	"      --progress         show progress at once, not after a second\n",
	.main = serve_main,
};
