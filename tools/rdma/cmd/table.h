/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A table is a view of an array of JSON objects. */
#ifndef CMD_TABLE_H
#define CMD_TABLE_H

#include <json-c/json.h>

/* COUNT is the number of holders that are not revoked, and "+" if there may be more. */
enum format { TEXT, LIST, NUMBER, SIZE, KEY, COUNT, FLAG };

struct column {
	const char *title;
	const char *key;
	enum format format;
};

struct words {
	char text[1600];
};

/* "a,b", or "none" */
struct words join_words(json_object *array);

/* @columns ends with an empty one. */
void print_table(const struct column *columns, json_object *rows);

#endif /* CMD_TABLE_H */
