// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Join a pool, and become a program that has the shim preloaded. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <rdma-share/pool.h>

#include "../pool/offer.h"
#include "../shim/handover.h"
#include "cmd.h"

/* Under the prefix. Nothing else is in this directory. */
#define SHIM_DIR	"lib/rdma-share"
#define SHIM_FILE	"librdma-share-preload.so"

/* Clear of the numbers that shell scripts pick for themselves. */
#define FIRST_FD	100

/* As in a shell. */
#define EXIT_CANNOT_RUN	126
#define EXIT_NOT_FOUND	127

static void append_to_env(const char *variable, const char *item)
{
	const char *old = getenv(variable) ?: "";
	char *value;

	if (asprintf(&value, "%s%s%s", old, *old ? ":" : "", item) < 0 ||
	    setenv(variable, value, 1))
		cmd_die("cannot set %s: %m", variable);
	free(value);
}

static void preload_shim(void)
{
	char *self = realpath("/proc/self/exe", NULL);
	char *shim;

	if (!self || asprintf(&shim, "%s/" SHIM_DIR "/" SHIM_FILE, dirname(dirname(self))) < 0)
		cmd_die("cannot find where rdma-share is installed: %m");
	if (access(shim, R_OK))
		cmd_die("cannot read %s: %m; install rdma-share again", shim);
	if (strpbrk(shim, ":;"))
		cmd_die("cannot preload %s; install rdma-share under a path with no ':' or ';'",
			shim);

	/* A space ends an item of LD_PRELOAD, but not of the search path. */
	if (strchr(shim, ' ')) {
		append_to_env("LD_LIBRARY_PATH", dirname(shim));
		append_to_env("LD_PRELOAD", SHIM_FILE);
	} else {
		append_to_env("LD_PRELOAD", shim);
	}
	free(shim);
	free(self);
}

/* A copy of the close-on-exec @fd for the program to inherit. */
static int bequeath(int fd)
{
	int copy;

	if (fd < 0)
		return -1;
	copy = fcntl(fd, F_DUPFD, FIRST_FD);
	if (copy < 0)
		cmd_die("cannot pass on fds from number %d up; raise 'ulimit -n'", FIRST_FD);
	return copy;
}

/* A pool made with --size has no other path that a program could map. */
static int bequeath_file(int fd)
{
	char path[32];

	fd = bequeath(fd);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (fd < 0 ? unsetenv("RDMA_SHARE_FILE") : setenv("RDMA_SHARE_FILE", path, 1))
		cmd_die("cannot set RDMA_SHARE_FILE: %m");
	return fd;
}

static void add_flag(struct handover *h)
{
	int fd = memfd_create("rdma-share-run", MFD_CLOEXEC);
	struct stat st;

	if (fd < 0 || ftruncate(fd, 1) || fstat(fd, &st))
		cmd_die("cannot create a memfd: %m");
	h->flag_fd = bequeath(fd);
	h->flag_dev = st.st_dev;
	h->flag_ino = st.st_ino;
}

static void hand_over(const char *name, unsigned int flags)
{
	struct handover h = { .flags = flags };
	struct pool_offer offer;

	if (pool_offer_fetch(name, 0, &offer))
		cmd_die("%s", rdma_share_last_error());
	h.file_fd = bequeath_file(offer.fds[POOL_FD_FILE]);

	if (offer.fds[POOL_FD_EXPORT] < 0) {
		if (flags & HANDOVER_STRICT)
			cmd_die("pool '%s' has no registration to share; run without --strict",
				name);
		cmd_note("pool '%s' has no registration to share; the program will make its own",
			 name);
		return;
	}

	h.export_fd = bequeath(offer.fds[POOL_FD_EXPORT]);
	h.export_id = handover_export_id(h.export_fd);
	if (!h.export_id)
		cmd_die("the device of pool '%s' was removed; serve the pool again", name);
	/* With this too, a restarted server can take the pool back from us. */
	bequeath(offer.fds[POOL_FD_LABEL]);

	h.file_dev = offer.msg.file_dev;
	h.file_ino = offer.msg.file_ino;
	h.offset = offer.msg.offset;
	h.length = offer.msg.length;
	snprintf(h.name, sizeof(h.name), "%s", name);
	add_flag(&h);
	if (handover_put(&h))
		cmd_die("cannot set the environment: %m");
	preload_shim();
}

static int run_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "strict", no_argument, NULL, 's' },
		{ "verbose", no_argument, NULL, 'v' },
		CMD_OPTION_HELP,
		{}
	};
	unsigned int flags = 0;
	const char *name = NULL;
	int opt, status;

	/* Options may stand on both sides of the name, but not in the command. */
	for (;;) {
		opt = cmd_getopt(argc, argv, "+v", options);
		if (opt != -1)
			flags |= opt == 's' ? HANDOVER_STRICT : HANDOVER_VERBOSE;
		else if (!name && optind < argc && strcmp(argv[optind - 1], "--"))
			name = argv[optind++];
		else
			break;
	}
	if (!name)
		cmd_usage("no pool name given");
	if (optind == argc)
		cmd_usage("no command given to run");

	hand_over(name, flags);
	execvp(argv[optind], argv + optind);
	status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	cmd_note("cannot run '%s': %m", argv[optind]);
	return status;
}

const struct command cmd_run = {
	.name = "run",
	.synopsis = "[--strict] [--verbose] NAME -- COMMAND [ARGUMENT...]",
	.summary = "Run a program whose registrations of the pool's memory pin nothing",
	.options =
		"      --strict   fail a registration of pool memory that cannot be shared\n"
		"  -v, --verbose  report each registration, and why it was not shared\n",
	.main = run_main,
};
