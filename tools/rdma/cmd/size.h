/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef CMD_SIZE_H
#define CMD_SIZE_H

#include <stdbool.h>
#include <stdint.h>

/* "4096", "1g", "1.5 GiB", "64MB", "64Mi": every unit is a power of 1024. */
bool size_parse(const char *text, uint64_t *size);

struct size_text {
	char text[16];
};

struct size_text size_format(uint64_t size);

#endif /* CMD_SIZE_H */
