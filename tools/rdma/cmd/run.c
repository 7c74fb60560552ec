// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Join pools, and become a program that has the shim preloaded. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/offer.h"
#include "../pool/pins.h"
#include "../verbs/modules.h"
#include "cmd.h"
#include "keeper.h"

/* Under the prefix. Nothing else is in this directory. */
#define SHIM_DIR	"lib/rdma-share"
#define SHIM_FILE	"librdma-share-preload.so"
#define REOPEN_FILE	"librdma-share-reopen.so"

/* As in a shell. */
#define EXIT_CANNOT_RUN	126
#define EXIT_NOT_FOUND	127

static void set_env(const char *variable, const char *value)
{
	if (setenv(variable, value, 1))
		cmd_die("cannot set %s: %m", variable);
}

static void append_to_env(const char *variable, const char *item)
{
	const char *old = getenv(variable) ?: "";
	char *value;

	if (asprintf(&value, "%s%s%s", old, *old ? ":" : "", item) < 0)
		cmd_die("out of memory");
	set_env(variable, value);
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

static char *fetch(const char *name, uint32_t wait_seconds, struct pool_offer *offer)
{
	int64_t deadline = pool_deadline(wait_seconds * 1000);
	char *dir = NULL;

	while (pool_offer_find(name, deadline, offer, &dir) || pool_offer_usable(offer, name)) {
		/* The program can still register what it has mapped. */
		if (errno == ENODATA) {
			cmd_note("%s", pool_error());
			break;
		}
		pool_offer_close(offer);
		if (!wait_seconds || !pool_try_again(deadline))
			cmd_die("%s", pool_error());
	}
	return dir;
}

static void join(struct run_env *env, const char *name, uint32_t wait_seconds)
{
	struct run_pool *pool = &env->pools[env->nr_pools];
	struct pool_offer offer;
	char *dir;

	if (env->nr_pools++ == RUN_ENV_MAX_POOLS)
		cmd_die("cannot join pool '%s': a run takes at most %d pools", name,
			RUN_ENV_MAX_POOLS);
	dir = fetch(name, wait_seconds, &offer);
	if (offer.fds[POOL_FD_EXPORT] < 0 && (env->runs[env->nr_runs - 1].flags & RUN_STRICT))
		cmd_die("pool '%s' has no registration to share; run without --strict", name);
	if (offer.fds[POOL_FD_EXPORT] < 0)
		cmd_note("pool '%s' has no registration to share; the program will make its own",
			 name);
	for (unsigned int i = 0; i < offer.more.nr_regs; i++)
		if (pool_hung_up(offer.fds[pool_export_slot(i)]))
			cmd_die("the device of pool '%s' was removed; serve the pool again", name);

	*pool = (struct run_pool){
		.run = env->nr_runs - 1,
		.file = keeper_bequeath(offer.fds[POOL_FD_FILE]),
		.shelf = keeper_add_pool(dir, name, &offer),
		.offset = offer.msg.offset,
		.length = offer.msg.length,
	};
	pool->file.dev = offer.msg.file_dev;
	pool->file.ino = offer.msg.file_ino;
	snprintf(pool->name, sizeof(pool->name), "%s", name);
	/* With these, a restarted server finds the pool even if the keeper was killed. */
	keeper_bequeath(offer.fds[POOL_FD_LABEL]);
	keeper_bequeath(offer.fds[POOL_FD_MARK]);
}

static bool can_reopen(int fd)
{
	scoped_fd again = pool_reopen(fd, fcntl(fd, F_GETFL) & O_ACCMODE);

	return again >= 0;
}

static void check_pins(unsigned int flags)
{
	const char *why;
	uint64_t min;

	if (!pool_pins_minimum(&min))
		why = why_kernel_cannot_share();
	else if (!min)
		why = CORE_PARAMETERS "shared_pin_min is 0";
	else
		return;
	if (flags & RUN_STRICT)
		cmd_die("pins cannot be shared (--strict): %s", why);
	cmd_note("warning: pins will not be shared: %s", why);
}

static void name_domain(struct run *run, const char *path)
{
	char *dir = *path == '/' ? NULL : getcwd(NULL, 0), *absolute;

	run->domain = keeper_bequeath(cmd_open_domain(path));
	if (asprintf(&absolute, "%s%s%s", dir ?: "", dir ? "/" : "", path) < 0)
		cmd_die("out of memory");
	set_env(RUN_ENV_DOMAIN_PATH, absolute);
}

static void load_shim(const struct run_env *env, unsigned int first)
{
	bool locked = false;
	char *asan;

	/* A pool made with --size has no other path that a program could map. */
	for (const struct run_pool *p = env->pools + first; p < env->pools + env->nr_pools; p++) {
		if (run_env_name_file(env, p, p->file.fd))
			cmd_die("cannot set the environment: %m");
		locked |= p->file.fd >= 0 && !can_reopen(p->file.fd);
	}
	preload(SHIM_FILE);
	if (locked)
		preload(REOPEN_FILE);

	/* The shim has this as a default too, but a program's own defaults replace those. */
	if (asprintf(&asan, RUN_ASAN_OPTIONS ":%s", getenv("ASAN_OPTIONS") ?: "") < 0)
		cmd_die("out of memory");
	set_env("ASAN_OPTIONS", asan);
}

static void start_run(const char **names, unsigned int flags, const char *domain,
		      uint32_t wait_seconds, char **args)
{
	const struct run_fd none = { .fd = -1 };
	static struct run_env env;
	unsigned int first;
	struct run *run;

	run_env_get(&env);
	if (env.nr_runs == RUN_ENV_MAX_RUNS)
		cmd_die("runs cannot be nested more than %d deep", RUN_ENV_MAX_RUNS);
	run = &env.runs[env.nr_runs++];
	*run = (struct run){ flags, getpid(), getpid(), 0, 0, none, none, none, none };

	/* Under --one-pd the shim finds out more, from the program's own device. */
	if ((flags & (RUN_AUTO | RUN_ONE_PD)) == RUN_AUTO)
		check_pins(flags);
	for (first = env.nr_pools; *names; names++)
		join(&env, *names, wait_seconds);
	if (domain)
		name_domain(run, domain);
	/* UCX would make its QPs with DEVX, which cannot name a shareable PD. */
	if ((flags & RUN_ONE_PD) && !getenv("UCX_IB_MLX5_DEVX"))
		set_env("UCX_IB_MLX5_DEVX", "no");

	if (env.nr_pools > first || (flags & (RUN_ONE_PD | RUN_VERBOSE | RUN_NO_ATOMICS))) {
		load_shim(&env, first);
		keeper_start(run, args);
	}
	if (run_env_put(&env))
		cmd_die("cannot set the environment: %m");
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
		{ "domain", required_argument, NULL, 'd' },
		{ "no-atomics", no_argument, NULL, RUN_NO_ATOMICS },
		{ "strict", no_argument, NULL, RUN_STRICT },
		{ "verbose", no_argument, NULL, 'v' },
		{ "wait", required_argument, NULL, 'w' },
		CMD_OPTION_HELP,
		{}
	};
	const char *names[argc], *domain = NULL;
	uint32_t wait_seconds = 0;
	unsigned int flags = 0;
	int opt, status, count = 0;

	/* Options may stand among the names, but not in the command. */
	for (;;) {
		bool needs_name = !count && !(flags & (RUN_AUTO | RUN_ONE_PD));

		opt = cmd_getopt(argc, argv, "+v", options);
		if (opt == 'd') {
			domain = optarg;
			opt = RUN_DOMAIN | RUN_ONE_PD | RUN_AUTO;
		}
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

	start_run(names, flags, domain, wait_seconds, argv + optind);
	execvp(argv[optind], argv + optind);
	status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	cmd_note("cannot run '%s': %m", argv[optind]);
	keeper_cancel();
	return status;
}

const struct command cmd_run = {
	.name = "run",
	.synopsis = "[OPTION...] [NAME...] -- COMMAND [ARGUMENT...]",
	.summary = "Run a program whose processes share their registrations",
	.options =
		"      --auto         check that the kernel shares pins; with --one-pd, share\n"
		"                     the translation entries of any shared memory too\n"
		"      --one-pd       put the run in one PD, a domain; this rules out memory\n"
		"                     windows and DEVX\n"
		"      --domain FILE  both, in the PD of all who name FILE\n"
		"      --no-atomics   drop the atomic right where relaxed ordering is asked for\n"
		"      --strict       fail a registration that should be shared, and cannot be\n"
		"      --wait N       wait N seconds for a pool's server or device\n"
		"  -v, --verbose      report what each registration took, and sum up\n",
	.main = run_main,
};
