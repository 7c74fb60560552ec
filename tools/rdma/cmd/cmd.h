/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMD_CMD_H
#define CMD_CMD_H

#include <getopt.h>
#include <stdint.h>
#include <stdnoreturn.h>
#include <sys/types.h>

#define EXIT_USAGE	2

struct command {
	const char *name;
	const char *synopsis;	/* what follows the name */
	const char *summary;	/* one line */
	const char *options;	/* the rest of --help */
	/* argv[0] is the command's name. Returns the exit status. */
	int (*main)(int argc, char **argv);
};

extern const struct command cmd_serve, cmd_list, cmd_holders, cmd_resize, cmd_rekey, cmd_revoke;
extern const struct command cmd_status;
extern const struct command cmd_run;

/* Each prints "rdma-share: " and one line to stderr. */
void cmd_note(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
/* Exits with EXIT_FAILURE. */
noreturn void cmd_die(const char *fmt, ...) __attribute__((format(printf, 1, 2)));
/* The library's last error, and the option of serve that could mend it */
const char *cmd_library_error(void);
/* Points to --help, and exits with EXIT_USAGE. */
noreturn void cmd_usage(const char *fmt, ...) __attribute__((format(printf, 1, 2)));

/* Belongs in every table of options. */
#define CMD_OPTION_HELP	{ "help", no_argument, NULL, 'h' }

/*
 * getopt_long() that deals with -h, --help and bad options itself. @shorts
 * lists the other short options, after a '+' to stop at the first operand.
 */
int cmd_getopt(int argc, char **argv, const char *shorts,
	       const struct option *longs);

/* These end in cmd_usage() if @text is not @what, or a user's name or number. */
uint32_t cmd_number_arg(const char *text, int base, const char *what);
uid_t cmd_user_arg(const char *text);
uint64_t cmd_size_arg(const char *text);
/* "30" or "30s" */
uint32_t cmd_seconds_arg(const char *text);

/* Open the file of --domain, making it if it is missing, or die. */
int cmd_open_domain(const char *path);

/* The more fds a server or a keeper may have, the more clients it can take at once. */
void cmd_raise_file_limit(void);

#endif /* CMD_CMD_H */
