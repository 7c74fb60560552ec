// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <rdma-share/pool.h>

#include "../pool/error.h"
#include "cmd.h"
#include "size.h"

static const struct command *const commands[] = {
	&cmd_serve, &cmd_status, &cmd_list, &cmd_holders, &cmd_resize, &cmd_rekey, &cmd_revoke,
	&cmd_run, NULL
};

static const struct command *current;

static void say(const char *fmt, va_list args, const char *tail)
{
	char line[2048];

	vsnprintf(line, sizeof(line), fmt, args);
	pool_one_line(line);
	fprintf(stderr, "rdma-share: %s%s\n", line, tail);
}

void cmd_note(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	say(fmt, args, "");
	va_end(args);
}

void cmd_die(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	say(fmt, args, "");
	va_end(args);
	exit(EXIT_FAILURE);
}

const char *cmd_library_error(void)
{
	const char *attr = rdma_share_last_error_attr();
	static char text[1100];
	char *option;

	if (!attr)
		return rdma_share_last_error();
	option = strdupa(attr);
	for (char *at = option; (at = strchr(at, '_'));)
		*at = '-';
	snprintf(text, sizeof(text), "%s (see --%s)", rdma_share_last_error(), option);
	return text;
}

void cmd_usage(const char *fmt, ...)
{
	char tail[64];
	va_list args;

	snprintf(tail, sizeof(tail), "; see 'rdma-share %s%s--help'",
		 current ? current->name : "", current ? " " : "");
	va_start(args, fmt);
	say(fmt, args, tail);
	va_end(args);
	exit(EXIT_USAGE);
}

static int flush_output(int status)
{
	if (fflush(stdout) || ferror(stdout))
		cmd_die("cannot write the output: %m");
	return status;
}

int cmd_getopt(int argc, char **argv, const char *shorts,
	       const struct option *longs)
{
	int in_order = *shorts == '+';
	char spec[64];
	int opt;

	snprintf(spec, sizeof(spec), "%s:h%s", in_order ? "+" : "", shorts + in_order);
	opt = getopt_long(argc, argv, spec, longs, NULL);
	switch (opt) {
	case 'h':
		printf("Usage: rdma-share %s %s\n\n%s.\n\n%s", current->name,
		       current->synopsis, current->summary, current->options);
		exit(flush_output(EXIT_SUCCESS));
	case ':':
		cmd_usage("option '%s' needs a value", argv[optind - 1]);
	case '?':
		if (optopt && strncmp(argv[optind - 1], "--", 2))
			cmd_usage("unknown option '-%c'", optopt);
		cmd_usage("unknown option '%s'", argv[optind - 1]);
	}
	return opt;
}

uint32_t cmd_number_arg(const char *text, int base, const char *what)
{
	unsigned long long value;
	char *end;

	value = strtoull(text, &end, base);
	if (*text < '0' || *text > '9' || *end || value >= UINT32_MAX)
		cmd_usage("'%s' is not %s", text, what);
	return value;
}

uid_t cmd_user_arg(const char *text)
{
	struct passwd *user = getpwnam(text);

	return user ? user->pw_uid : cmd_number_arg(text, 10, "a user");
}

uint64_t cmd_size_arg(const char *text)
{
	uint64_t size;

	if (!size_parse(text, &size))
		cmd_usage("'%s' is not a size like 4096, 64M, 1.5G or 1GiB", text);
	return size;
}

uint32_t cmd_seconds_arg(const char *text)
{
	size_t len = strlen(text);
	uint32_t seconds = cmd_number_arg(strndupa(text, len - (len > 1 && text[len - 1] == 's')),
					  10, "a number of seconds");

	return seconds < UINT32_MAX / 1000 ? seconds : UINT32_MAX / 1000;
}

void cmd_raise_file_limit(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

static int overview(void)
{
	puts("Usage: rdma-share COMMAND [ARGUMENT...]\n\n"
	     "Register memory with an RDMA device once, and use it in many processes.\n");
	for (const struct command *const *cmd = commands; *cmd; cmd++)
		printf("  %-9s%s\n", (*cmd)->name, (*cmd)->summary);
	puts("\nSee 'rdma-share COMMAND --help' and rdma-share(1).");
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		cmd_usage("no command given");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		return flush_output(overview());
	if (!strcmp(argv[1], "--version")) {
		puts("rdma-share " RDMA_SHARE_VERSION);
		return flush_output(EXIT_SUCCESS);
	}

	for (const struct command *const *cmd = commands; *cmd; cmd++) {
		if (strcmp(argv[1], (*cmd)->name))
			continue;
		current = *cmd;
		return flush_output(current->main(argc - 1, argv + 1));
	}
	cmd_usage("unknown command '%s'", argv[1]);
}
