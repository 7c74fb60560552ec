// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <inttypes.h>
#include <stdio.h>

#include "json.h"
#include "metrics.h"

/**
 * struct family - A gauge, or one source of its samples
 * @name: Less the prefix
 * @help: NULL if this adds to the family before it
 * @rows: The key of the array that has an object for each pool or device; or NULL for the host
 * @key: In such an object
 * @label: If set, @key has words, each of which gets a sample with this label
 * @value: Of those samples
 */
static const struct family {
	const char *name, *help, *rows, *key, *label;
	int value;
} families[] = {
	{ "registered_bytes", "Bytes in the host's pinned RDMA registrations.",
	  .key = "registered" },
	{ "pinned_bytes", "Bytes that are pinned for those.", .key = "pinned" },
	{ "saved_bytes", "Bytes registered, less bytes pinned.", .key = "saved" },
	{ "device_shares", "Whether the kernel can share this on the device.",
	  "devices", "shares", "what", 1 },
	{ "device_shares", NULL, "devices", "lacks", "what", 0 },
	{ "pool_up", "Whether the pool is served on all its devices.", "pools", .key = "up" },
	{ "pool_state", "The pool's state.", "pools", "state", "state", 1 },
	{ "pool_device_up", "Whether the pool is served on this device.",
	  "pools", "devices", "device", 1 },
	{ "pool_device_up", NULL, "pools", "missing", "device", 0 },
	{ "pool_size_bytes", "Bytes that the pool offers.", "pools", .key = "size" },
	{ "pool_holders", "Processes that hold the pool, if all could be counted.",
	  "pools", .key = "holders" },
	{}
};

static void print_label(const char *before, const char *name, json_object *value)
{
	printf("%s%s=\"", before, name);
	for (const char *at = json_object_get_string(value); *at; at++)
		if (*at == '\n' || *at == '"' || *at == '\\')
			printf("\\%c", *at == '\n' ? 'n' : *at);
		else
			putchar(*at);
	putchar('"');
}

static void print_sample(const struct family *family, json_object *row, json_object *value)
{
	json_object *directory = member(row, "directory");

	printf("rdma_share_%s", family->name);
	if (family->rows)
		print_label("{", directory ? "pool" : "device", member(row, "name"));
	if (directory)
		print_label(",", "directory", directory);
	if (family->label)
		print_label(",", family->label, value);
	printf("%s %" PRId64 "\n", family->rows ? "}" : "",
	       family->label ? family->value : json_object_get_int64(value));
}

static void print_samples(const struct family *family, json_object *row)
{
	json_object *value = member(row, family->key), *word;

	if (json_object_is_type(value, json_type_array))
		for (size_t i = 0; (word = element(value, i)); i++)
			print_sample(family, row, word);
	else if (value)
		print_sample(family, row, value);
}

void print_metrics(json_object *status)
{
	for (const struct family *family = families; family->name; family++) {
		json_object *rows = family->rows ? member(status, family->rows) : NULL, *row;

		if (family->help)
			printf("# HELP rdma_share_%s %s\n# TYPE rdma_share_%s gauge\n",
			       family->name, family->help, family->name);
		if (!rows)
			print_samples(family, status);
		for (size_t i = 0; (row = element(rows, i)); i++)
			print_samples(family, row);
	}
}
