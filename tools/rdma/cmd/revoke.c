// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <rdma-share/admin.h>

#include "cmd.h"

static bool is_served(const char *name)
{
	struct rdma_share_entry *list;
	bool served = !rdma_share_list(name, &list) && list &&
		      (!strcmp(list->state, "serving") || !strcmp(list->state, "degraded") ||
		       !strcmp(list->state, "elsewhere"));

	rdma_share_free_list(list);
	return served;
}

static int revoke_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "user", required_argument, NULL, 'u' },
		CMD_OPTION_HELP,
		{}
	};
	uid_t user = RDMA_SHARE_ANY_USER;
	unsigned int clients, mapped;
	const char *name;
	int failed;

	while (cmd_getopt(argc, argv, "u:", options) != -1) {
		if (user != RDMA_SHARE_ANY_USER)
			cmd_usage("give one --user at a time");
		user = cmd_user_arg(optarg);
	}
	if (argc - optind != 1)
		cmd_usage("give the name of one offer");
	name = argv[optind];

	failed = rdma_share_revoke(name, user, &clients, &mapped);
	if (failed)
		cmd_note("%s", cmd_library_error());
	if (failed && !clients)
		return EXIT_FAILURE;
	printf("revoked %u client%s of %s\n", clients, clients == 1 ? "" : "s", name);
	fflush(stdout);
	if (mapped)
		cmd_note("%u of them got a mapping, which cannot be revoked; end them, and serve with --no-mapping",
			 mapped);
	if (is_served(name))
		cmd_note("'%s' is still served, and those whom its socket admits can join again",
			 name);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command cmd_revoke = {
	.name = "revoke",
	.synopsis = "OFFER [--user USER]",
	.summary = "Cut off the clients of a read-only or sliced offer",
	.options = "  -u, --user USER  only those that joined as this user\n",
	.main = revoke_main,
};
