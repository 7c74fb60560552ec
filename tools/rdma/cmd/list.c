// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* list and holders. Each builds its JSON, and a table is a view of that. */
#include <errno.h>
#include <json-c/json.h>
#include <libsmartcols/libsmartcols.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <rdma-share/pool.h>

#include "census.h"
#include "cmd.h"
#include "size.h"

enum format { TEXT, NUMBER, SIZE, KEY, COUNT, FLAG };

struct column {
	const char *title;
	const char *key;
	enum format format;
};

static const struct column pool_columns[] = {
	{ "NAME", "name", TEXT },
	{ "STATE", "state", TEXT },
	{ "DEVICE", "device", TEXT },
	{ "MRN", "mrn", NUMBER },
	{ "SIZE", "size", SIZE },
	{ "ACCESS", "access", TEXT },
	{ "LKEY", "lkey", KEY },
	{ "RKEY", "rkey", KEY },
	{ "USER", "user", TEXT },
	{ "HOLDERS", "holders", COUNT },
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
	{ "COMMAND", "command", TEXT },
	{}
};

/* JSON must be UTF-8, and a process's name can be any bytes, or half a character. */
static json_object *new_text(const char *text)
{
	json_tokener *checker = json_tokener_new();
	json_object *string = json_object_new_string(text), *parsed;
	char *ascii;

	json_tokener_set_flags(checker, JSON_TOKENER_VALIDATE_UTF8);
	parsed = json_tokener_parse_ex(checker, json_object_to_json_string(string), -1);
	json_tokener_free(checker);
	json_object_put(string);
	if (parsed)
		return parsed;

	ascii = strdupa(text);
	for (char *at = ascii; *at; at++)
		if (*at & 0x80)
			*at = '?';
	return json_object_new_string(ascii);
}

static void put_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, text ? new_text(text) : NULL);
}

static void put_number(json_object *object, const char *key, bool known, uint64_t value)
{
	json_object_object_add(object, key, known ? json_object_new_uint64(value) : NULL);
}

static void put_user(json_object *object, bool known, uid_t uid)
{
	struct passwd *user = known ? getpwuid(uid) : NULL;
	char number[16];

	snprintf(number, sizeof(number), "%u", uid);
	put_number(object, "uid", known, uid);
	put_text(object, "user", user ? user->pw_name : known ? number : NULL);
}

static void put_access(json_object *object, bool known, unsigned int access)
{
	put_text(object, "access", !known ? NULL : access & IBV_ACCESS_LOCAL_WRITE ? "rw" : "ro");
}

static FILE *open_proc(pid_t pid, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

static json_object *holder_json(const struct holder *holder)
{
	json_object *object = json_object_new_object();
	FILE *status = open_proc(holder->pid, "status");
	char line[256], command[128] = "";
	bool has_uid = false;
	uid_t uid = 0;

	while (status && !has_uid && fgets(line, sizeof(line), status))
		if (sscanf(line, "Name: %127[^\n]", command) != 1)
			has_uid = sscanf(line, "Uid: %u", &uid) == 1;
	if (status)
		fclose(status);

	put_number(object, "pid", true, holder->pid);
	put_text(object, "command", command);
	put_user(object, has_uid, uid);
	put_access(object, true, holder->access);
	put_number(object, "fds", true, holder->fds);
	put_number(object, "handles", true, holder->handles);
	put_number(object, "views", true, holder->views);
	put_number(object, "offset", true, holder->start);
	put_number(object, "size", true, holder->end - holder->start);
	json_object_object_add(object, "revoked", json_object_new_boolean(holder->revoked));
	return object;
}

static json_object *holders_json(const struct region *region)
{
	json_object *array = json_object_new_array();
	unsigned int index = region->nr_holders;

	for (struct holder *holder = region->holders; holder; holder = holder->next)
		json_object_array_put_idx(array, --index, holder_json(holder));
	return array;
}

static json_object *entry_json(const struct entry *entry)
{
	static const struct region unknown;
	const struct region *region = entry->region ?: &unknown;
	const struct pool_msg *msg = entry->has_msg ? &entry->msg : NULL;
	json_object *object = json_object_new_object();
	bool shared = entry->region, known = shared || msg;
	bool pinned = shared && !region->id.revoked;
	bool keys = region->has_keys && !(entry->msg.flags & POOL_MSG_GRANTED);

	put_text(object, "name", entry->name);
	put_text(object, "directory", entry->dir);
	put_text(object, "state", entry->state);
	put_text(object, "device", shared ? region->id.device : msg ? msg->device : NULL);
	put_number(object, "mrn", shared, region->id.mrn);
	put_number(object, "pdn", pinned, region->id.pdn);
	put_number(object, "offset", known, msg ? msg->offset : 0);
	put_number(object, "size", known, msg ? msg->length : region->id.mr.length);
	put_number(object, "pinned", pinned, region->id.mr.length);
	put_access(object, known, msg ? msg->access : region->id.mr.access);
	put_number(object, "lkey", keys, region->lkey);
	put_number(object, "rkey", keys, region->rkey);
	put_user(object, shared, region->id.uid);
	json_object_object_add(object, "holders", shared ? holders_json(region) : NULL);
	return object;
}

static size_t count_live(json_object *holders)
{
	size_t count = 0;

	for (size_t i = 0; i < json_object_array_length(holders); i++) {
		json_object *holder = json_object_array_get_idx(holders, i);

		count += !json_object_get_boolean(json_object_object_get(holder, "revoked"));
	}
	return count;
}

static int set_cell(struct libscols_line *line, size_t index, json_object *value,
		    enum format format)
{
	char text[32];

	if (!value)
		return scols_line_set_data(line, index, "-");
	if (format == SIZE)
		return scols_line_set_data(line, index,
					   size_format(json_object_get_uint64(value)).text);
	if (format == FLAG)
		return scols_line_set_data(line, index,
					   json_object_get_boolean(value) ? "yes" : "no");
	if (format == KEY)
		snprintf(text, sizeof(text), "%#x", (uint32_t)json_object_get_uint64(value));
	else if (format == COUNT)
		snprintf(text, sizeof(text), "%zu", count_live(value));
	else
		return scols_line_set_data(line, index, json_object_get_string(value));
	return scols_line_set_data(line, index, text);
}

static void print_table(const struct column *columns, json_object *rows)
{
	struct libscols_table *table = scols_new_table();
	bool failed = !table;

	for (const struct column *column = columns; !failed && column->key; column++)
		failed = !scols_table_new_column(table, column->title, 0,
						 column->format == TEXT ? 0 : SCOLS_FL_RIGHT);
	for (size_t row = 0; !failed && row < json_object_array_length(rows); row++) {
		struct libscols_line *line = scols_table_new_line(table, NULL);
		json_object *object = json_object_array_get_idx(rows, row);

		for (size_t i = 0; !failed && columns[i].key; i++)
			failed = !line || set_cell(line, i,
						   json_object_object_get(object, columns[i].key),
						   columns[i].format);
	}
	if (failed || scols_print_table(table))
		cmd_die("cannot print the table: %m");
	scols_unref_table(table);
}

static void print_json(json_object *value)
{
	puts(json_object_to_json_string_ext(value, JSON_C_TO_STRING_PRETTY |
					    JSON_C_TO_STRING_SPACED |
					    JSON_C_TO_STRING_NOSLASHESCAPE));
}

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

static int list_main(int argc, char **argv)
{
	bool json = wants_json(argc, argv);
	json_object *pools;

	if (optind < argc)
		cmd_usage("unexpected argument '%s'", argv[optind]);
	pools = json_object_new_array();
	for (struct entry *entry = census_take(NULL); entry; entry = entry->next)
		json_object_array_add(pools, entry_json(entry));
	if (json)
		print_json(pools);
	else
		print_table(pool_columns, pools);
	json_object_put(pools);
	return EXIT_SUCCESS;
}

static struct entry *find_pool(const char *name)
{
	struct entry *entry = census_take(name);
	struct pool_offer offer;

	while (entry && !entry->region)
		entry = entry->next;
	if (entry)
		return entry;
	if (pool_offer_fetch(name, 1000, &offer))
		cmd_die("%s", rdma_share_last_error());
	cmd_die("pool '%s' has no shared registration to hold; see its state in 'rdma-share list'",
		name);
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
		print_table(holder_columns, json_object_object_get(pool, "holders"));
	}
	json_object_put(pools);
	return EXIT_SUCCESS;
}

#define JSON_HELP "  -j, --json    print JSON\n\nOnly root sees the processes of other users.\n"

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
