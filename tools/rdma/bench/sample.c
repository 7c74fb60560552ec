// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Taking samples and printing them. scripts/bench-report does the statistics. */
#include <json-c/json.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench.h"

#define CLOCK_SAMPLES 101

static double clock_cost;

double since(uint64_t start)
{
	return (now() - start) - clock_cost;
}

void measure_clock(void)
{
	double samples[CLOCK_SAMPLES];

	clock_cost = 0;
	for (int i = 0; i < CLOCK_SAMPLES; i++)
		samples[i] = since(now());
	clock_cost = median(samples, CLOCK_SAMPLES);
}

void report(const char *series, const double *samples, size_t count)
{
	struct json_object *line = need(json_object_new_object(), "allocate memory");
	struct json_object *array = need(json_object_new_array(), "allocate memory");

	for (size_t i = 0; i < count; i++)
		json_object_array_add(array, json_object_new_double(samples[i]));
	json_object_object_add(line, "device", json_object_new_string(dev.name));
	json_object_object_add(line, "series", json_object_new_string(series));
	json_object_object_add(line, "samples", array);
	puts(json_object_to_json_string_ext(line, JSON_C_TO_STRING_PLAIN));
	need_sys(fflush(stdout), "write the samples");
	json_object_put(line);
}

void reportf(const double *samples, size_t count, const char *format, ...)
{
	char series[128];
	int length = snprintf(series, sizeof(series), "%s", series_prefix);
	va_list args;

	va_start(args, format);
	vsnprintf(series + length, sizeof(series) - length, format, args);
	va_end(args);
	report(series, samples, count);
}

/* The sides take turns, so that a change in the machine's speed hits them all. */
void compare(const struct side *sides, size_t count, unsigned int rounds)
{
	double *samples[count];

	for (size_t i = 0; i < count; i++)
		samples[i] = need(calloc(rounds * (1 + sides[i].extra), sizeof(double)),
				  "allocate memory");
	measure_clock();
	for (unsigned int round = 0; round < rounds; round++) {
		for (size_t turn = 0; turn < count; turn++) {
			size_t i = (round + turn) % count, each = 1 + sides[i].extra;

			for (size_t n = 0; n < each; n++)
				samples[i][round * each + n] = sides[i].sample(sides[i].arg);
		}
	}
	for (size_t i = 0; i < count; i++) {
		report(sides[i].series, samples[i], rounds * (1 + sides[i].extra));
		free(samples[i]);
	}
}
