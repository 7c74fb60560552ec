// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <infiniband/verbs.h>

#include "lib/usage.h"
#include "measure.h"

#define SHARED_PIN_MIN "/sys/module/ib_core/parameters/shared_pin_min"

static long usual_pin_min;
static pid_t pin_min_setter;

long need_ok(long ret, const char *what)
{
	if (ret < 0)
		errx(1, "cannot %s: %s", what, strerror(-ret));
	return ret;
}

long need_sys(long ret, const char *what)
{
	if (ret < 0)
		err(1, "cannot %s", what);
	return ret;
}

void *need(void *ptr, const char *what)
{
	need_sys(ptr ? 0 : -1, what);
	return ptr;
}

void need_success(int status, const char *what)
{
	if (need_ok(status, what))
		errx(1, "cannot %s: %s", what, ibv_wc_status_str(status));
}

void expect(bool ok, const char *claim)
{
	if (!ok)
		errx(1, "it is not true that %s", claim);
}

uint64_t now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec * 1000000000ULL + ts.tv_nsec;
}

static int by_value(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), by_value);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

long pins(void)
{
	return need_ok(usage_pins(), "count pinned pages, which takes root");
}

static bool pins_are(void *count)
{
	return pins() == *(long *)count;
}

void wait_for_pins(long count)
{
	if (wait_until(pins_are, &count))
		errx(1, "%ld pages are pinned, not %ld", pins(), count);
}

long kernel_bytes(void)
{
	static const char *const fields[] = { "Slab:", "VmallocUsed:", "PageTables:" };
	long total = 0, kib;

	/* Finish deferred frees, then fold in the counts that CPUs hold back. */
	need_ok(file_printf("/sys/module/rcutree/parameters/do_rcu_barrier", "1") ?:
		file_printf("/proc/sys/vm/stat_refresh", "1"),
		"measure kernel memory, which takes root");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		need_ok(file_number("/proc/meminfo", fields[i], &kib), "read /proc/meminfo");
		total += kib * KB;
	}
	return total;
}

bool has_shared_pins(void)
{
	return !access(SHARED_PIN_MIN, F_OK);
}

void set_shared_pin_min(long bytes)
{
	if (!has_shared_pins())
		return;
	if (!pin_min_setter) {
		need_ok(file_number(SHARED_PIN_MIN, "", &usual_pin_min), "read shared_pin_min");
		pin_min_setter = getpid();
		atexit(restore_shared_pin_min);
	}
	need_ok(file_printf(SHARED_PIN_MIN, "%ld", bytes), "set shared_pin_min, which takes root");
}

void restore_shared_pin_min(void)
{
	if (pin_min_setter == getpid())
		TRY(file_printf(SHARED_PIN_MIN, "%ld", usual_pin_min));
}

void allow_many_files(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

void *map_file(int fd, size_t size)
{
	void *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return need(map == MAP_FAILED ? NULL : map, "map the pool");
}

void make_resident(int fd, size_t size)
{
	void *map = map_file(fd, size);

	need_sys(madvise(map, size, MADV_POPULATE_READ), "allocate the pool");
	munmap(map, size);
}
