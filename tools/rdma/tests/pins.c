// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * pins: print the number of page pins on the machine.
 * pins taken: the number since boot, which also shows those that were released.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "lib/usage.h"

int main(int argc, char **argv)
{
	long count;

	if (argc > 2 || (argc == 2 && strcmp(argv[1], "taken")))
		errx(2, "usage: pins [taken]");
	count = argc == 2 ? usage_pins_taken() : usage_pins();
	if (count < 0)
		errx(1, "cannot count pins: %s", strerror(-count));
	printf("%ld\n", count);
	return 0;
}
