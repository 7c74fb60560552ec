// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* list and holders. Each builds its JSON, and a table is a view of that. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "cmd.h"
#include "json.h"
#include "table.h"

static const struct column pool_columns[] = {
	{ "NAME", "name", TEXT },
	{ "STATE", "state", TEXT },
	{ "DEVICE", "devices", LIST },
	{ "MRN", "mrn", NUMBER },
	{ "SIZE", "size", SIZE },
	{ "ACCESS", "access", TEXT },
	{ "LKEY", "lkey", KEY },
	{ "RKEY", "rkey", KEY },
	{ "USER", "user", TEXT },
	{ "HOLDERS", "holders", COUNT },
	{ "PAGE", "page_size", SIZE },
	{ "HUGE", "huge", SIZE },
	{ "PID", "pid", NUMBER },
	{}
};

static const struct column holder_columns[] = {
	{ "PID", "pid", NUMBER },
	{ "USER", "user", TEXT },
	{ "ACCESS", "access", TEXT },
	{ "FDS", "fds", NUMBER },
	{ "HANDLES", "handles", NUMBER },
	{ "VIEWS", "views", NUMBER },
	{ "OFFSET", "offset", SIZE },
	{ "SIZE", "size", SIZE },
	{ "REVOKED", "revoked", FLAG },
	{ "OUTDATED", "outdated", FLAG },
	{ "COMMAND", "command", TEXT },
	{}
};

static bool wants_json(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		CMD_OPTION_HELP,
		{}
	};
	bool json = false;

	while (cmd_getopt(argc, argv, "j", options) != -1)
		json = true;
	return json;
}

static const struct rdma_share_entry *list(const char *name)
{
	struct rdma_share_entry *entries;

	if (rdma_share_list(name, &entries))
		cmd_die("%s", cmd_library_error());
	return entries;
}

static int list_main(int argc, char **argv)
{
	bool json = wants_json(argc, argv);
	json_object *pools;

	if (optind < argc)
		cmd_usage("unexpected argument '%s'", argv[optind]);
	pools = json_object_new_array();
	for (const struct rdma_share_entry *entry = list(NULL); entry; entry = entry->next)
		json_object_array_add(pools, entry_json(entry));
	if (json)
		print_json(pools);
	else
		print_table(pool_columns, pools);
	json_object_put(pools);
	return EXIT_SUCCESS;
}

static const struct rdma_share_entry *find_pool(const char *name)
{
	const struct rdma_share_entry *first = list(name), *entry = first;

	while (entry && !entry->registrations)
		entry = entry->next;
	if (entry)
		return entry;
	if (!first)
		cmd_die("no pool named '%s'; see 'rdma-share list'", name);
	cmd_die("pool '%s' has no shared registration that you can see; its state is %s", name,
		first->state);
}

static int holders_main(int argc, char **argv)
{
	bool json = wants_json(argc, argv);
	json_object *pools, *pool;

	if (argc - optind != 1)
		cmd_usage("give the name of one pool");
	pool = entry_json(find_pool(argv[optind]));
	pools = json_object_new_array();
	json_object_array_add(pools, pool);
	if (json) {
		print_json(pool);
	} else {
		print_table(pool_columns, pools);
		putchar('\n');
		print_table(holder_columns, member(pool, "holders"));
	}
	json_object_put(pools);
	return EXIT_SUCCESS;
}

#define JSON_HELP "  -j, --json    print JSON\n\nOnly root on the host sees every process.\n"

const struct command cmd_list = {
	.name = "list",
	.synopsis = "[--json]",
	.summary = "Show the pools, and shared regions that have no name",
	.options = JSON_HELP,
	.main = list_main,
};

const struct command cmd_holders = {
	.name = "holders",
	.synopsis = "NAME [--json]",
	.summary = "Show every process that holds a pool",
	.options = JSON_HELP,
	.main = holders_main,
};
