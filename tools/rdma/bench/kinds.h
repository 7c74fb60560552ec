/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The kinds of memory that programs register. */
#ifndef BENCH_KINDS_H
#define BENCH_KINDS_H

#include <stdbool.h>
#include <stddef.h>

/**
 * struct memory - A mapping that is resident, with all its page-table entries
 * @kind: What it is
 * @start: Its address, which is a multiple of the huge page size
 * @size: Its bytes, which are too
 * @file: The file behind it, or -1
 * @access: The most that a registration of it may ask for
 * @huge_pages: What was added to the kernel's pool for it
 */
struct memory {
	const struct kind *kind;
	char *start;
	size_t size;
	int file;
	unsigned int access;
	long huge_pages;
};

/**
 * struct kind - A kind of memory
 * @name: Part of the names of its series
 * @map: Puts it at the address that has been chosen
 * @scattered: No two neighbouring pages are together in physical memory
 */
struct kind {
	const char *name;
	void (*map)(struct memory *memory);
	bool scattered;
};

/* The last has no name. */
extern const struct kind kinds[];

/* It has at least @size bytes. */
void memory_open(struct memory *memory, const char *kind, size_t size);
void memory_close(struct memory *memory);

#endif /* BENCH_KINDS_H */
