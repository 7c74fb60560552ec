/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A table is a view of an array of JSON objects. */
#ifndef CMD_TABLE_H
#define CMD_TABLE_H

#include <json-c/json.h>

/* COUNT is the number of holders that are not revoked. */
enum format { TEXT, LIST, NUMBER, SIZE, KEY, COUNT, FLAG };

struct column {
	const char *title;
	const char *key;
	enum format format;
};

/* @columns ends with an empty one. */
void print_table(const struct column *columns, json_object *rows);

#endif /* CMD_TABLE_H */
