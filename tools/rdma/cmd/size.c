// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "size.h"

#define DIGITS	"0123456789"

static const char units[] = "KMGTPE";

static bool parse_unit(const char *text, uint64_t *unit)
{
	const char *letter = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;

	*unit = 1;
	if (letter) {
		*unit <<= 10 * (letter - units + 1);
		text++;
	}
	text += letter && tolower((unsigned char)*text) == 'i';
	return !*text || !strcasecmp(text, "b");
}

bool size_parse(const char *text, uint64_t *size)
{
	size_t whole = strspn(text, DIGITS);
	const char *fraction = text + whole + (text[whole] == '.');
	size_t places = strspn(fraction, DIGITS);
	const char *suffix = fraction + places;
	uint64_t unit, value = 0, part = 0;

	if (!(whole + places) || !parse_unit(suffix + (*suffix == ' '), &unit) ||
	    (places && unit == 1))
		return false;
	for (size_t i = 0; i < whole; i++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, text[i] - '0', &value))
			return false;
	/* From the last digit up, which is exact but for rounding down to a byte. */
	while (places--)
		part = (part + (fraction[places] - '0') * unit) / 10;
	return !__builtin_mul_overflow(value, unit, &value) &&
	       !__builtin_add_overflow(value, part, size);
}

struct size_text size_format(uint64_t size)
{
	struct size_text out;
	double value = size;
	int unit = -1;

	for (; value >= 1024; value /= 1024)
		unit++;
	if (unit < 0)
		snprintf(out.text, sizeof(out.text), "%.0fB", value);
	else
		snprintf(out.text, sizeof(out.text), "%.4g%ciB", value, units[unit]);
	return out;
}
