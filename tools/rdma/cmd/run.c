// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Join pools, and become a program that has the shim preloaded. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/offer.h"
#include "cmd.h"
#include "keeper.h"

/* Under the prefix. Nothing else is in this directory. */
#define SHIM_DIR	"lib/rdma-share"
#define SHIM_FILE	"librdma-share-preload.so"
#define REOPEN_FILE	"librdma-share-reopen.so"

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

static void preload(const char *file)
{
	char *self = realpath("/proc/self/exe", NULL);
	char *path;

	if (!self || asprintf(&path, "%s/" SHIM_DIR "/%s", dirname(dirname(self)), file) < 0)
		cmd_die("cannot find where rdma-share is installed: %m");
	if (access(path, R_OK))
		cmd_die("cannot read %s: %m; install rdma-share again", path);
	if (strpbrk(path, ":;"))
		cmd_die("cannot preload %s; install rdma-share under a path with no ':' or ';'",
			path);

	/* A space ends an item of LD_PRELOAD, but not of the search path. */
	if (strchr(path, ' ')) {
		append_to_env("LD_LIBRARY_PATH", dirname(path));
		append_to_env("LD_PRELOAD", file);
	} else {
		append_to_env("LD_PRELOAD", path);
	}
	free(path);
	free(self);
}

/* A copy of the close-on-exec @fd for the program to inherit. */
static int bequeath(int fd)
{
	int copy;

	if (fd < 0)
		return -1;
	copy = fcntl(fd, F_DUPFD, RUN_ENV_FIRST_FD);
	if (copy < 0)
		cmd_die("cannot pass on fds from number %d up; raise 'ulimit -n'",
			RUN_ENV_FIRST_FD);
	return copy;
}

static void fetch(const char *name, uint32_t wait_seconds, struct pool_offer *offer)
{
	int64_t deadline = pool_deadline(wait_seconds * 1000);

	while (pool_offer_find(name, deadline, offer, NULL) || pool_offer_usable(offer, name)) {
		/* The program can still register what it has mapped. */
		if (errno == ENODATA) {
			cmd_note("%s", pool_error());
			pool_close(&offer->fds[POOL_FD_EXPORT]);
			offer->more.nr_regs = 1;
			return;
		}
		pool_offer_close(offer);
		if (!wait_seconds || !pool_try_again(deadline))
			cmd_die("%s", pool_error());
	}
}

/* Each registration of the pool is one entry. */
static void join(struct run_env *env, const char *name, uint32_t wait_seconds)
{
	struct pool_offer offer;
	int file, label, mark;

	fetch(name, wait_seconds, &offer);
	if (env->nr_pools + offer.more.nr_regs > RUN_ENV_MAX_POOLS)
		cmd_die("cannot join pool '%s': a run takes at most %d pools, each counted once for each device",
			name, RUN_ENV_MAX_POOLS);
	file = bequeath(offer.fds[POOL_FD_FILE]);
	label = bequeath(offer.fds[POOL_FD_LABEL]);
	mark = bequeath(offer.fds[POOL_FD_MARK]);

	for (unsigned int i = 0; i < offer.more.nr_regs; i++) {
		struct run_pool *pool = &env->pools[env->nr_pools++];
		int fd = offer.fds[pool_export_slot(i)];

		if (fd < 0 && (env->runs[env->nr_runs - 1].flags & RUN_STRICT))
			cmd_die("pool '%s' has no registration to share; run without --strict",
				name);
		if (fd < 0)
			cmd_note("pool '%s' has no registration to share; the program will make its own",
				 name);
		else if (pool_hung_up(fd))
			cmd_die("the device of pool '%s' was removed; serve the pool again", name);

		*pool = (struct run_pool){
			.run = env->nr_runs - 1,
			.export_fd = bequeath(fd),
			.file_fd = file,
			.label_fd = label,
			.mark_fd = mark,
			.file_dev = offer.msg.file_dev,
			.file_ino = offer.msg.file_ino,
			.offset = offer.msg.offset,
			.length = offer.msg.length,
		};
		snprintf(pool->name, sizeof(pool->name), "%s", name);
	}
	pool_offer_close(&offer);
}

static bool can_reopen(int fd)
{
	scoped_fd again = pool_reopen(fd, fcntl(fd, F_GETFL) & O_ACCMODE);

	return again >= 0;
}

/* Returns the keeper's pid. */
static pid_t start_run(const char **names, unsigned int flags, uint32_t wait_seconds, char **args)
{
	static struct run_env env;
	unsigned int first;
	bool locked = false;
	pid_t keeper;

	run_env_get(&env);
	if (env.nr_runs == RUN_ENV_MAX_RUNS)
		cmd_die("runs cannot be nested more than %d deep", RUN_ENV_MAX_RUNS);
	env.runs[env.nr_runs++] = (struct run){ .flags = flags };

	for (first = env.nr_pools; *names; names++)
		join(&env, *names, wait_seconds);
	/* A pool made with --size has no other path that a program could map. */
	for (unsigned int i = first; i < env.nr_pools; i++) {
		const struct run_pool *pool = &env.pools[i];

		if (run_env_name_file(&env, pool, pool->file_fd))
			cmd_die("cannot set the environment: %m");
		locked |= pool->file_fd >= 0 && !can_reopen(pool->file_fd);
	}
	preload(SHIM_FILE);
	if (locked)
		preload(REOPEN_FILE);

	keeper = keeper_start(&env, args);
	if (run_env_put(&env))
		cmd_die("cannot set the environment: %m");
	return keeper;
}

static bool is_served(const char *name)
{
	struct pool_offer offer;
	int ret = pool_offer_fetch(name, 0, &offer);

	pool_offer_close(&offer);
	return !ret || errno != ENOENT;
}

static bool is_program(const char *name)
{
	char *dirs = strdupa(getenv("PATH") ?: "/bin:/usr/bin"), *dir;
	char path[PATH_MAX];
	struct stat st;

	while ((dir = strsep(&dirs, ":"))) {
		snprintf(path, sizeof(path), "%s/%s", *dir ? dir : ".", name);
		if (!stat(path, &st) && S_ISREG(st.st_mode) && !access(path, X_OK))
			return true;
	}
	return false;
}

/* The "--" before a command may be left out, and the command may have one of its own. */
static bool is_another_name(char **words)
{
	const char *word = *words;

	while (*words && strcmp(*words, "--"))
		words++;
	return *words && pool_name_valid(word) && (is_served(word) || !is_program(word));
}

static int run_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "auto", no_argument, NULL, RUN_AUTO },
		{ "one-pd", no_argument, NULL, RUN_ONE_PD },
		{ "strict", no_argument, NULL, RUN_STRICT },
		{ "verbose", no_argument, NULL, 'v' },
		{ "wait", required_argument, NULL, 'w' },
		CMD_OPTION_HELP,
		{}
	};
	const char *names[argc];
	uint32_t wait_seconds = 0;
	unsigned int flags = 0;
	int opt, status, count = 0;
	pid_t keeper;

	/* Options may stand among the names, but not in the command. */
	for (;;) {
		bool needs_name = !count && !(flags & (RUN_AUTO | RUN_ONE_PD));

		opt = cmd_getopt(argc, argv, "+v", options);
		if (opt == 'w')
			wait_seconds = cmd_seconds_arg(optarg);
		else if (opt != -1)
			flags |= opt == 'v' ? RUN_VERBOSE : opt;
		else if (optind < argc && strcmp(argv[optind - 1], "--") &&
			 (needs_name || is_another_name(argv + optind)))
			names[count++] = argv[optind++];
		else if (needs_name)
			cmd_usage("no pool name given, and no --auto");
		else
			break;
	}
	if (optind == argc)
		cmd_usage("no command given to run");
	names[count] = NULL;

	keeper = start_run(names, flags, wait_seconds, argv + optind);
	execvp(argv[optind], argv + optind);
	status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	cmd_note("cannot run '%s': %m", argv[optind]);
	kill(keeper, SIGKILL);
	return status;
}

const struct command cmd_run = {
	.name = "run",
	.synopsis = "[OPTION...] [NAME...] -- COMMAND [ARGUMENT...]",
	.summary = "Run a program whose processes pin their shared memory only once",
	.options =
		"      --auto     share any shared memory that the program registers, not only\n"
		"                 that of the pools named\n"
		"      --one-pd   put the whole run in one PD, so that an adapter's translation\n"
		"                 entries are shared too; rules out memory windows and DEVX\n"
		"      --strict   fail a registration of such memory that cannot be shared\n"
		"      --wait N   wait N seconds for a pool's server or device that is not there\n"
		"  -v, --verbose  report each registration, and end with a summary\n",
	.main = run_main,
};
