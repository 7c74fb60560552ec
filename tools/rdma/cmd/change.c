// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* resize and rekey */
#include <stdio.h>
#include <stdlib.h>
#include <rdma-share/admin.h>

#include "cmd.h"

static char **operands(int argc, char **argv, int count, const char *usage)
{
	static const struct option options[] = { CMD_OPTION_HELP, {} };

	while (cmd_getopt(argc, argv, "", options) != -1)
		;
	if (argc - optind != count)
		cmd_usage("%s", usage);
	return argv + optind;
}

static int resize_main(int argc, char **argv)
{
	char **args = operands(argc, argv, 2, "give the name of one pool, and its new size");

	if (rdma_share_resize(args[0], cmd_size_arg(args[1])))
		cmd_die("%s", cmd_library_error());
	return EXIT_SUCCESS;
}

static int rekey_main(int argc, char **argv)
{
	if (rdma_share_rekey(*operands(argc, argv, 1, "give the name of one pool")))
		cmd_die("%s", cmd_library_error());
	return EXIT_SUCCESS;
}

#define OLD_KEYS_HELP \
	"The old registration works, and stays pinned, until its last holder has moved.\n" \
	"'rdma-share holders NAME' shows those that have not.\n"

const struct command cmd_resize = {
	.name = "resize",
	.synopsis = "NAME SIZE",
	.summary = "Grow a pool, up to the --max-size that it is served with",
	.options = OLD_KEYS_HELP,
	.main = resize_main,
};

const struct command cmd_rekey = {
	.name = "rekey",
	.synopsis = "NAME",
	.summary = "Give a pool new keys",
	.options = OLD_KEYS_HELP,
	.main = rekey_main,
};
