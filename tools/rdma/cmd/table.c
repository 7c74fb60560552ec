// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <libsmartcols/libsmartcols.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "cmd.h"
#include "json.h"
#include "size.h"
#include "table.h"

static void count_holders(char *text, size_t size, json_object *row, json_object *holders)
{
	bool all = json_object_get_boolean(member(row, "all_holders"));
	json_object *holder;
	size_t count = 0;

	for (size_t i = 0; (holder = element(holders, i)); i++)
		count += !json_object_get_boolean(member(holder, "revoked"));
	if (all || count)
		snprintf(text, size, "%zu%s", count, all ? "" : "+");
	else
		snprintf(text, size, "-");
}

struct words join_words(json_object *array)
{
	struct words words = { "none" };
	json_object *word;
	size_t used = 0;

	for (size_t i = 0; (word = element(array, i)); i++) {
		snprintf(words.text + used, sizeof(words.text) - used, "%s%s", i ? "," : "",
			 json_object_get_string(word));
		used = strlen(words.text);
	}
	return words;
}

static int set_cell(struct libscols_line *line, size_t index, json_object *row,
		    const struct column *column)
{
	json_object *value = member(row, column->key);
	enum format format = column->format;
	char text[32];

	if (!value)
		return scols_line_set_data(line, index, "-");
	if (format == SIZE)
		return scols_line_set_data(line, index,
					   size_format(json_object_get_uint64(value)).text);
	if (format == FLAG)
		return scols_line_set_data(line, index,
					   json_object_get_boolean(value) ? "yes" : "no");
	if (format == LIST)
		return scols_line_set_data(line, index, join_words(value).text);
	if (format == KEY)
		snprintf(text, sizeof(text), "%#x", (uint32_t)json_object_get_uint64(value));
	else if (format == COUNT)
		count_holders(text, sizeof(text), row, value);
	else
		return scols_line_set_data(line, index, json_object_get_string(value));
	return scols_line_set_data(line, index, text);
}

void print_table(const struct column *columns, json_object *rows)
{
	struct libscols_table *table = scols_new_table();
	bool failed = !table;

	for (const struct column *column = columns; !failed && column->key; column++)
		failed = !scols_table_new_column(table, column->title, 0,
						 column->format <= LIST ? 0 : SCOLS_FL_RIGHT);
	for (size_t row = 0; !failed && row < json_object_array_length(rows); row++) {
		struct libscols_line *line = scols_table_new_line(table, NULL);
		json_object *object = json_object_array_get_idx(rows, row);

		for (size_t i = 0; !failed && columns[i].key; i++)
			failed = !line || set_cell(line, i, object, &columns[i]);
	}
	if (failed || scols_print_table(table))
		cmd_die("cannot print the table: %m");
	scols_unref_table(table);
}
