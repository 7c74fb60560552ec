/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <rdma-share/pool.h>
#include <rdma-share/verbs.h>

#include "lib/conn.h"
#include "lib/dev.h"
#include "measure.h"

/* The device under test, and this process's context on it. */
extern struct dev dev;
extern struct ibv_context *context;
/* Tiny sizes and few samples: this shows that it runs, and nothing more. */
extern bool quick;
/* All those that were named. @dev is each in turn. */
extern struct dev *devices;
extern int device_count;
/* What reportf() puts before a series' name */
extern const char *series_prefix;
/* --largest and --memory */
extern uint64_t largest;
bool memory_is_wanted(const char *name);

#define SMALL_POOL (quick ? 64 * KB : 8 * MB)
#define MEDIUM_POOL (quick ? 2 * MB : GB)
#define LARGE_POOL (quick ? 4 * MB : 8 * GB)
/* Samples of a call that takes microseconds. */
#define MANY (quick ? 5 : 1001)

/* sample.c */

void measure_clock(void);
/* The time since @start, a now(), less what reading the clock takes. */
double since(uint64_t start);
/* Prints one line of JSON. */
void report(const char *series, const double *samples, size_t count);
void reportf(const double *samples, size_t count, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/**
 * struct side - One of the things that compare() measures in turn
 * @series: Name of its samples
 * @sample: Does it once, and returns the figure
 * @arg: For @sample
 * @extra: Further samples a round, for a quick side among slow ones
 */
struct side {
	const char *series;
	double (*sample)(void *arg);
	void *arg;
	unsigned int extra;
};

void compare(const struct side *sides, size_t count, unsigned int rounds);
#define COMPARE(rounds, ...) do {				\
	const struct side sides[] = { __VA_ARGS__ };		\
								\
	compare(sides, ARRAY_SIZE(sides), rounds);		\
} while (0)

/* range.c */

/* An ordinary PD, in a context of its own */
struct ibv_pd *open_pd(const struct dev *device);
void close_pd(struct ibv_pd *pd);

/* The arguments of ibv_reg_mr() */
struct range {
	struct ibv_pd *pd;
	char *start;
	size_t size;
	unsigned int access;
};

struct ibv_mr *register_range(const struct range *range);
struct ibv_mr *register_timed(const struct range *range, double *time);
double deregister_timed(struct ibv_mr *mr);
/* The time to register a struct range. It leaves no MR. */
double time_range(void *range);
/* Pays what bench_notifier() measures, which a process pays only once. */
void take_first_notifier(void);

/* region.c */

/**
 * struct region - Memory that is registered in a shareable PD, and exported
 * @size: Its bytes
 * @file: The file that it is the start of
 * @fd: The export fd
 * @pins: Page pins that creating it added
 * @mr: The creator's MR
 */
struct region {
	size_t size;
	int file;
	int fd;
	long pins;
	struct ibv_mr *mr;
};

/* A file whose first @size bytes are resident. All callers share its pages. */
int resident_file(size_t size);
void region_open(struct region *region, int file, size_t size);
void region_close(struct region *region);

/* LARGE_POOL bytes, registered at the first call for each device. */
const struct region *large_region(void);
/* It is also a named pool, beside one of SMALL_POOL bytes. */
#define LARGE_NAME "bench-large"
#define SMALL_NAME "bench-small"
void large_region_close(void);
/* For rdma_share_join(), which must open the device, and not borrow librdmacm's context */
extern const struct rdma_share_join_attr own_context;

/* A context of its own, which has imported the PD of the export fd @fd. */
struct importer {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	int fd;
};

void importer_open(struct importer *importer, int fd);
void importer_close(struct importer *importer);

/* calls.c: each times bare ioctls, whose requests are built beforehand. */

/* These take a struct importer, and leave no handle. */
double time_import(void *importer);
double time_view(void *importer);
double time_import_and_release(void *importer);
/* These leave the handles to importer_close(). */
void hold_imports(const struct importer *importer, unsigned int count);
void hold_views(const struct importer *importer, unsigned int count);
/* These use an ordinary MR and PD. The last goes through libibverbs. */
double time_query_mr(void *mr);
double time_ordinary_pd(void *context);

/* The benchmarks */

void bench_calls(void);
void bench_ordinary(void);
void bench_register(void);
void bench_size(void);
void bench_holders(void);
void bench_teardown(void);
void bench_memory(void);
void bench_named(void);
void bench_pool(void);
void bench_create(void);
void bench_workers(void);
void bench_bandwidth(void);
void bench_scaling(void);
void bench_revoke(void);
void bench_handover(void);
void bench_ordinary_send(void);
void bench_first(void);
void bench_second(void);
void bench_notifier(void);
void bench_adapters(void);
void bench_crowd(void);
void bench_domain_second(void);
void bench_apart(void);
void bench_mlx5(void);

#endif /* BENCH_BENCH_H */
