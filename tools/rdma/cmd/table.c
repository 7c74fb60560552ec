// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <libsmartcols/libsmartcols.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "cmd.h"
#include "size.h"
#include "table.h"

static size_t count_live(json_object *holders)
{
	size_t count = 0;

	for (size_t i = 0; i < json_object_array_length(holders); i++) {
		json_object *holder = json_object_array_get_idx(holders, i);

		count += !json_object_get_boolean(json_object_object_get(holder, "revoked"));
	}
	return count;
}

static void join(char *text, size_t size, json_object *words)
{
	for (size_t i = 0; i < json_object_array_length(words); i++)
		snprintf(text + strlen(text), size - strlen(text), "%s%s", i ? "," : "",
			 json_object_get_string(json_object_array_get_idx(words, i)));
}

static int set_cell(struct libscols_line *line, size_t index, json_object *value,
		    enum format format)
{
	char text[1600] = "";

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
	else if (format == LIST)
		join(text, sizeof(text), value);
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
			failed = !line || set_cell(line, i,
						   json_object_object_get(object, columns[i].key),
						   columns[i].format);
	}
	if (failed || scols_print_table(table))
		cmd_die("cannot print the table: %m");
	scols_unref_table(table);
}
