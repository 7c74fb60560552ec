// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "pins.h"

static bool read_number(const char *path, uint64_t *value)
{
	FILE *file = fopen(path, "re");
	bool found = file && fscanf(file, "%" SCNu64, value) == 1;

	if (file)
		fclose(file);
	return found;
}

bool pool_pins_minimum(uint64_t *bytes)
{
	return read_number(CORE_PARAMETERS "shared_pin_min", bytes);
}

bool pool_pins_count(uint64_t *registered, uint64_t *pinned)
{
	if (!read_number(CORE_PARAMETERS "umem_registered_bytes", registered) ||
	    !read_number(CORE_PARAMETERS "umem_pinned_bytes", pinned))
		return false;
	/* A registration that is under way has pins, and is not counted yet. */
	*registered = MAX(*registered, *pinned);
	return true;
}
