// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* status builds its JSON. The tables, the metrics and the exit status are views of that. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cmd.h"
#include "json.h"
#include "metrics.h"
#include "table.h"

static const struct column device_columns[] = {
	{ "DEVICE", "name", TEXT },
	{ "SHARES", "shares", LIST },
	{}
};

static const struct column host_columns[] = {
	{ "REGISTERED", "registered", SIZE },
	{ "PINNED", "pinned", SIZE },
	{ "SAVED", "saved", SIZE },
	{}
};

static const struct column pool_columns[] = {
	{ "POOL", "name", TEXT },
	{ "STATE", "state", TEXT },
	{ "DEVICES", "devices", LIST },
	{ "MISSING", "missing", LIST },
	{ "SIZE", "size", SIZE },
	{ "HOLDERS", "holders", NUMBER },
	{}
};

static const char *text_of(json_object *object, const char *key)
{
	return json_object_get_string(member(object, key));
}

static void print_devices(json_object *devices)
{
	json_object *device, *why;

	if (element(devices, 0))
		print_table(device_columns, devices);
	else
		puts("There is no RDMA device here; load a driver, or mount /dev/infiniband.");
	for (size_t i = 0; (device = element(devices, i)); i++)
		for (size_t j = 0; (why = element(member(device, "why"), j)); j++)
			printf("%s: %s\n", text_of(device, "name"), json_object_get_string(why));
}

static void print_tables(json_object *status)
{
	json_object *host = json_object_new_array();

	print_devices(member(status, "devices"));
	putchar('\n');
	json_object_array_add(host, json_object_get(status));
	print_table(host_columns, host);
	json_object_put(host);
	if (element(member(status, "pools"), 0))
		putchar('\n');
	print_table(pool_columns, member(status, "pools"));
}

static const char *explain(const char *state)
{
	static const char *const meanings[][2] = {
		{ "no-server", "has no server; start it again" },
		{ "no-answer", "does not answer; see if its server is stopped, or give --wait" },
		{ "no-permission", "may not be asked by this user, so its state is unknown" },
		{ "damaged", "has lost pages; see 'rdma-share rekey'" },
		{ "no-device", "has no device" },
		{}
	};

	for (int i = 0; meanings[i][0]; i++)
		if (!strcmp(state, meanings[i][0]))
			return meanings[i][1];
	return state;
}

static int judge(json_object *pools, const char *name)
{
	int status = EXIT_SUCCESS;
	json_object *pool;

	if (name && !element(pools, 0))
		cmd_die("no pool named '%s'; see 'rdma-share list'", name);
	for (size_t i = 0; (pool = element(pools, i)); i++) {
		const char *state = text_of(pool, "state");
		json_object *missing = member(pool, "missing");

		if (json_object_get_boolean(member(pool, "up")))
			continue;
		status = EXIT_FAILURE;
		if (element(missing, 0) && strcmp(state, "damaged"))
			cmd_note("pool '%s' is not serving on %s; its server's log says why",
				 text_of(pool, "name"), join_words(missing).text);
		else
			cmd_note("pool '%s' %s", text_of(pool, "name"), explain(state));
	}
	return status;
}

static int status_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "prometheus", no_argument, NULL, 'P' },
		{ "wait", required_argument, NULL, 'W' },
		CMD_OPTION_HELP,
		{}
	};
	struct rdma_share_status *status;
	uint32_t seconds = 0;
	int opt, format = 0, ret;
	json_object *json;

	while ((opt = cmd_getopt(argc, argv, "j", options)) != -1) {
		if (opt == 'W')
			seconds = cmd_seconds_arg(optarg);
		else if (format && format != opt)
			cmd_usage("give --json or --prometheus, not both");
		else
			format = opt;
	}
	if (argc - optind > 1)
		cmd_usage("give the name of one pool, or none");
	status = rdma_share_status(argv[optind], 1000 * seconds);
	if (!status)
		cmd_die("%s", cmd_library_error());
	json = status_json(status);
	rdma_share_free_status(status);

	if (format == 'j')
		print_json(json);
	else if (format == 'P')
		print_metrics(json);
	else
		print_tables(json);
	fflush(stdout);
	ret = judge(member(json, "pools"), argv[optind]);
	json_object_put(json);
	return ret;
}

const struct command cmd_status = {
	.name = "status",
	.synopsis = "[NAME] [--json | --prometheus]",
	.summary = "Show what is shared and saved, and whether each pool is serving",
	.options = "  -j, --json          print JSON\n"
		   "      --prometheus    print metrics\n"
		   "      --wait SECONDS  for a server's answer, and to count holders\n\n"
		   "It exits with 1 if a pool is not serving on all its devices.\n",
	.main = status_main,
};
