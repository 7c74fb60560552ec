/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The instruments of the demo and the benchmarks, where any failure is fatal. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/util.h"

#define GB (1024ULL * MB)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Each exits, saying that it cannot do @what, or returns its first argument. */
void *need(void *ptr, const char *what);		/* NULL and errno */
long need_sys(long ret, const char *what);		/* -1 and errno */
long need_ok(long ret, const char *what);		/* a negative errno */
/* @status is an enum ibv_wc_status or a negative errno. */
void need_success(int status, const char *what);
void expect(bool ok, const char *claim);

/* Nanoseconds. Under QEMU's "-icount shift=0", each is one instruction. */
uint64_t now(void);
/* Sorts @values. */
double median(double *values, size_t count);

/* Page pins on the whole machine. */
long pins(void);
/* Waits until pins() is @count: a driver may unpin from a work item. */
void wait_for_pins(long count);
/* Slab, vmalloc and page-table bytes on the whole machine. */
long kernel_bytes(void);

bool has_shared_pins(void);
/* For the whole machine, until restored or this program exits. The stock modules have none. */
void set_shared_pin_min(long bytes);
void restore_shared_pin_min(void);

/* For a socket to each of many children */
void allow_many_files(void);

/* A new shared mapping, with no page-table entries yet. */
void *map_file(int fd, size_t size);
/* Allocates and clears the first @size bytes of a file. */
void make_resident(int fd, size_t size);

#endif /* BENCH_MEASURE_H */
