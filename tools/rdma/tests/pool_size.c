// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>

#include "../cmd/size.h"
#include "tap.h"

#define GiB 0x40000000ULL

static bool reads_as(const char *text, uint64_t want)
{
	uint64_t size;

	return size_parse(text, &size) && size == want;
}

static void sizes_are_read_as_typed(void)
{
	CHECK(reads_as("4096", 4096) && reads_as("4096B", 4096) && reads_as("010", 10));
	CHECK(reads_as("1g", GiB) && reads_as("1G", GiB) && reads_as("1GiB", GiB));
	CHECK(reads_as("1gb", GiB) && reads_as("1 GiB", GiB) && reads_as("1048576k", GiB));
	CHECK(reads_as("64Mi", GiB / 16) && reads_as("1gi", GiB));
	CHECK(reads_as("1.5G", 3 * GiB / 2) && reads_as(".25t", 256 * GiB));
	CHECK(reads_as("0.1k", 102) && reads_as("0.000000000931322574615478515625G", 1));
	CHECK(reads_as("18446744073709551615", UINT64_MAX) && reads_as("15.5E", 31ULL << 59));
}

static void nonsense_is_refused(void)
{
	static const char *const texts[] = {
		"", "G", ".", "-1", "+1", "1.5", "1,5G", "1GG", "1Gi B", "1iB", "1i", "1X", "0x10",
		"1e3", "1.2.3G", " 1", "16E", "18446744073709551616", NULL
	};
	uint64_t size;

	for (const char *const *text = texts; *text; text++)
		tap_check(!size_parse(*text, &size), *text, __FILE__, __LINE__);
}

static void sizes_are_shown_briefly(void)
{
	CHECK(!strcmp(size_format(1023).text, "1023B"));
	CHECK(!strcmp(size_format(3 * GiB / 2).text, "1.5GiB"));
	CHECK(!strcmp(size_format(1023 * GiB).text, "1023GiB"));
	CHECK(!strcmp(size_format(UINT64_MAX).text, "16EiB"));
}

int main(void)
{
	static const struct tap_case cases[] = {
		TAP_CASE(sizes_are_read_as_typed),
		TAP_CASE(nonsense_is_refused),
		TAP_CASE(sizes_are_shown_briefly),
		{}
	};

	return tap_run(cases);
}
