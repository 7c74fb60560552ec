// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <time.h>
#include <unistd.h>
#include <rdma-share/admin.h>

#include "cmd.h"
#include "serve.h"
#include "size.h"

#define RETRY_MS	500

struct serve {
	struct serve_options options;
	int signal_fd;
	bool mid_line;
	double progress_due;
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static bool signalled(const struct serve *serve, int timeout_ms)
{
	struct pollfd signals = { .fd = serve->signal_fd, .events = POLLIN };

	return poll(&signals, 1, timeout_ms) > 0;
}

static int progress(void *arg, uint64_t done, uint64_t total)
{
	struct serve *serve = arg;
	bool last = done == total;
	char text[160];

	if (last ? serve->options.progress : now() >= serve->progress_due) {
		serve->progress_due = now() + 1;
		serve->options.progress = true;
		snprintf(text, sizeof(text), "%s: allocated %u%% of %s%s", serve->options.name,
			 (unsigned int)(100.0 * done / total), size_format(total).text,
			 last ? ", registering" : "");
		serve->mid_line = !last && isatty(STDERR_FILENO);
		fprintf(stderr, "rdma-share: %s%c", text, serve->mid_line ? '\r' : '\n');
		sd_notifyf(0, "STATUS=%s\nEXTEND_TIMEOUT_USEC=600000000", text);
	}
	return signalled(serve, 0);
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

static void notice(void *arg, const char *text)
{
	struct serve *serve = arg;

	cmd_note("%s: %s", serve->options.name, text);
}

static void describe(char *text, size_t size, const struct serve_options *options,
		     const struct rdma_share_server_info *info)
{
	const struct rdma_share_serve_attr *attr = &options->attr;
	bool slice = attr->comp_mask & RDMA_SHARE_SERVE_ATTR_SLICE;

	snprintf(text, size, "serving %s: %s%s on %s", options->name,
		 size_format(slice ? attr->slice_length : info->length).text,
		 attr->flags & RDMA_SHARE_SERVE_READ_ONLY ? " read-only" : "",
		 *info->devices ? info->devices : "no device");
}

static const char *origin(const struct serve_options *options,
			  const struct rdma_share_server_info *info)
{
	if (info->flags & RDMA_SHARE_POOL_PRIVATE)
		return "not shared: each client registers it privately";
	if (info->same_keys)
		return "taken back with the same keys";
	if (info->flags & RDMA_SHARE_POOL_RECLAIMED)
		return *info->devices ? "taken back and registered again" : "taken back";
	if (info->flags & RDMA_SHARE_POOL_FOUND)
		return "found in its file, and registered";
	return options->attr.from ? "joined" : "registered";
}

/* Whether @reg is on offer, or is of the pool @name, which ending its holders would lose */
static bool is_wanted(const struct rdma_share_entry *list,
		      const struct rdma_share_registration *reg, const char *name)
{
	for (; list; list = list->next)
		if (list->registrations && list->registrations->mrn == reg->mrn &&
		    !strcmp(list->device, reg->device) &&
		    (!strcmp(list->state, "serving") || !strcmp(list->state, "degraded") ||
		     (name && list->name && !strcmp(list->name, name) &&
		      strcmp(list->state, "replaced"))))
			return true;
	return false;
}

static bool blames(const char *attr)
{
	return !strcmp(rdma_share_last_error_attr() ?: "", attr);
}

/* Memory may be short because it is held by those whom nobody serves. */
static noreturn void fail_to_serve(const struct serve_options *options)
{
	const char *name = options->attr.reclaim == RDMA_SHARE_RECLAIM_NEVER ? NULL : options->name;
	bool no_memory = errno == ENOMEM;
	char *why = strdupa(cmd_library_error()), strays[512] = "";
	const struct rdma_share_holder *holder;
	struct rdma_share_entry *list = NULL;

	if (blames("reclaim") && errno != ESTALE && !options->attr.file)
		cmd_die("%s; a pool that is served with --file PATH --size SIZE survives this",
			why);
	if (no_memory)
		rdma_share_list(NULL, &list);
	for (const struct rdma_share_entry *entry = list; entry; entry = entry->next) {
		if (!entry->registrations || is_wanted(list, entry->registrations, name))
			continue;
		for (holder = entry->holders; holder; holder = holder->next)
			if (!(holder->flags & RDMA_SHARE_LIST_REVOKED) &&
			    holder->fds + holder->views && holder->pid != getpid() &&
			    strlen(strays) + 16 < sizeof(strays))
				sprintf(strays + strlen(strays), "%s%d", *strays ? ", " : "",
					holder->pid);
	}
	if (*strays)
		cmd_die("%s; pools that are no longer served are still held by process %s: end those, or use 'rdma-share revoke'",
			why, strays);
	cmd_die("%s", why);
}

static bool is_late(const struct serve_options *options)
{
	/* A path is more often wrong than early. EINVAL: the file has no size yet. */
	if (blames("file"))
		return errno == EEXIST ||
		       (options->wait_for_file && (errno == ENOENT || errno == EINVAL));
	return errno == ENODEV ||
	       (options->attr.from &&
		(errno == ENOENT || errno == ECONNREFUSED || errno == ECONNRESET));
}

static struct rdma_share_server *start(struct serve *serve)
{
	const struct serve_options *options = &serve->options;
	double deadline = now() + options->wait_seconds;
	struct rdma_share_server *server;

	for (bool first = true;; first = false) {
		serve->progress_due = options->progress ? 0 : now() + 1;
		server = rdma_share_serve(options->name, &options->attr);
		if (server || !is_late(options) || now() >= deadline)
			break;
		if (first)
			cmd_note("waiting up to %u s, as %s", options->wait_seconds,
				 cmd_library_error());
		sd_notifyf(0, "STATUS=waiting, as %s\nEXTEND_TIMEOUT_USEC=60000000",
			   rdma_share_last_error());
		if (signalled(serve, RETRY_MS))
			exit(EXIT_SUCCESS);
	}
	if (serve->mid_line)
		fputc('\n', stderr);
	if (!server)
		fail_to_serve(options);
	return server;
}

static int serve_main(int argc, char **argv)
{
	struct serve serve = {
		.options.attr = {
			.comp_mask = RDMA_SHARE_SERVE_ATTR_NOTICE,
			.flags = RDMA_SHARE_SERVE_NO_HOLD,
			.progress = progress,
			.progress_arg = &serve,
			.notice = notice,
			.notice_arg = &serve,
		},
	};
	struct pollfd fds[] = { { .events = POLLIN }, { .events = POLLIN } };
	const struct rdma_share_server_info *info;
	struct rdma_share_server *server;
	uint64_t generation;
	char text[2048];

	serve_parse(&serve.options, argc, argv);
	cmd_raise_file_limit();
	serve.signal_fd = catch_signals();
	server = start(&serve);
	info = rdma_share_server_info(server);
	generation = info->generation;

	if (store_forget_inherited() && !(info->flags & RDMA_SHARE_POOL_RECLAIMED) &&
	    serve.options.attr.reclaim != RDMA_SHARE_RECLAIM_NEVER) {
		rdma_share_server_close(server);
		cmd_die("the service's fd store has a pool that was served by another user, in another directory or without --from; its data is kept: serve it as before, or stop the service to start afresh");
	}
	store_update(server);
	describe(text, sizeof(text), &serve.options, info);
	dprintf(STDOUT_FILENO, "%s, %s\n", text, origin(&serve.options, info));
	sd_notifyf(0, "READY=1\nSTATUS=%s, %s", text, origin(&serve.options, info));

	fds[0].fd = serve.signal_fd;
	fds[1].fd = rdma_share_server_fd(server);
	while (poll(fds, 2, -1) < 0 || !fds[0].revents) {
		rdma_share_server_dispatch(server);
		if (info->generation == generation)
			continue;
		generation = info->generation;
		store_update(server);
		describe(text, sizeof(text), &serve.options, info);
		sd_notifyf(0, "STATUS=%s", text);
	}

	sd_notify(0, "STOPPING=1");
	if (rdma_share_server_close(server))
		cmd_die("%s", cmd_library_error());
	return EXIT_SUCCESS;
}

const struct command cmd_serve = {
	.name = "serve",
	.synopsis = "NAME {--size SIZE | --file PATH [--size SIZE] | --from POOL} [OPTION...]",
	.summary = "Register a pool once and hand it out by name",
	.options = serve_help,
	.main = serve_main,
};
