// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* mlx5-model-ctl: show the model's counters, or change its settings. */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"

#define FIELD(name, what) { #name, what, offsetof(struct control, name) },

static const struct field {
	const char *name, *what;
	size_t offset;
} fields[] = { CONTROL_FIELDS(FIELD) {} };

static bool is_live_count(const struct field *field)
{
	return field->offset < offsetof(struct control, commands);
}

static const struct field *find(const char *name, size_t length)
{
	for (const struct field *field = fields; field->name; field++)
		if (strlen(field->name) == length && !strncmp(field->name, name, length))
			return field;
	errx(2, "the model has no '%.*s'; run this without arguments for a list", (int)length,
	     name);
}

static void handle(const char *arg, bool for_real)
{
	const struct field *field = find(arg, strcspn(arg, "="));
	const char *text = strchr(arg, '=');
	uint64_t value;
	char *end;

	if (!text) {
		if (for_real)
			printf("%" PRIu64 "\n", model_read(field->offset));
		return;
	}
	errno = 0;
	value = strtoull(++text, &end, 10);
	if (!isdigit(*text) || *end || errno)
		errx(2, "'%s' is not a whole number", text);
	if (is_live_count(field))
		errx(2, "%s is counted, and cannot be set", field->name);
	if (for_real)
		model_write(field->offset, value);
}

/* With @leaks, only what is alive. Returns how many lines that makes. */
static int show(bool leaks)
{
	int lines = 0;

	for (const struct field *field = fields; field->name; field++) {
		uint64_t value = model_read(field->offset);

		if (leaks && !(value && is_live_count(field)))
			continue;
		printf("%-20s %12" PRIu64 "  %s\n", field->name, value, field->what);
		lines++;
	}
	return lines;
}

int main(int argc, char **argv)
{
	bool leaks = argc == 2 && !strcmp(argv[1], "--empty");

	if (argc > 1 && argv[1][0] == '-' && !leaks)
		errx(2, "usage: mlx5-model-ctl [--empty | NAME[=VALUE]...]");
	if (!model_open(NULL))
		errx(1, "this machine has no model of an adapter; boot with DEVICE=mlx5");
	if (leaks)
		return show(true) > 0;
	if (argc == 1)
		show(false);

	/* Nothing is set unless every argument is good. */
	for (int for_real = 0; for_real < 2; for_real++)
		for (int i = 1; i < argc; i++)
			handle(argv[i], for_real);
	return 0;
}
