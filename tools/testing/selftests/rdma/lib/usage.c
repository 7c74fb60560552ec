// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <errno.h>
#include <linux/io_uring.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "conn.h"
#include "proc.h"
#include "usage.h"
#include "util.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define FIRST_UID 1000000
#define MAX_LOCKED_PAGES 0x10000000

static long pin_count(const char *key)
{
	long value;

	return file_number("/proc/vmstat", key, &value) ?: value;
}

long usage_pins_taken(void)
{
	/* This folds in the counts that each CPU holds back. */
	int ret = file_printf("/proc/sys/vm/stat_refresh", "1");

	return ret ? ret : pin_count("nr_foll_pin_acquired");
}

long usage_pins(void)
{
	long taken = usage_pins_taken(), released;

	if (taken < 0)
		return taken;
	released = pin_count("nr_foll_pin_released");
	return released < 0 ? released : taken - released;
}

long usage_vm_pin(pid_t pid)
{
	char path[32];
	long kib;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return file_number(path, "VmPin:", &kib) ?: kib / (long)(getpagesize() / KB);
}

/* 1 if the ring's user may lock one more page under a limit of @pages. */
static int has_room(int ring, long pages)
{
	static char byte;
	struct iovec iov = { &byte, 1 };
	rlim_t bytes = (rlim_t)pages * getpagesize();
	struct rlimit limit;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	limit.rlim_cur = bytes;
	if (limit.rlim_max < bytes)
		limit.rlim_max = bytes;
	if (setrlimit(RLIMIT_MEMLOCK, &limit))
		return -errno;
	if (syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &iov, 1))
		return errno == ENOMEM ? 0 : -errno;
	if (syscall(SYS_io_uring_register, ring, IORING_UNREGISTER_BUFFERS, NULL, 0))
		return -errno;
	return 1;
}

/*
 * No file shows locked_vm. But io_uring checks it against the limit of whoever
 * registers a buffer, so it is the highest limit that leaves no room.
 */
static long search_locked(int ring, long guess)
{
	long full = 0, roomy = guess + 1;
	int ret;

	while (!(ret = has_room(ring, roomy))) {
		if (roomy > MAX_LOCKED_PAGES)
			return -ERANGE;
		full = roomy;
		roomy *= 4;
	}
	while (ret >= 0 && roomy - full > 1) {
		long middle = (full + roomy) / 2;

		ret = has_room(ring, middle);
		if (ret)
			roomy = middle;
		else
			full = middle;
	}
	return ret < 0 ? ret : full;
}

long usage_locked(const struct meter *meter)
{
	struct rlimit saved;
	long pages;

	getrlimit(RLIMIT_MEMLOCK, &saved);
	pages = search_locked(meter->ring, meter->ring_pages);
	setrlimit(RLIMIT_MEMLOCK, &saved);
	if (pages < 0)
		return pages;
	return pages < meter->ring_pages ? -ERANGE : pages - meter->ring_pages;
}

static int open_ring(struct meter *meter)
{
	struct io_uring_params params = {};
	int ret;

	/* A ring made with CAP_IPC_LOCK in effect would charge nobody. */
	if (setresuid(meter->uid, meter->uid, 0))
		return -errno;
	meter->ring = syscall(SYS_io_uring_setup, 1, &params);
	ret = meter->ring < 0 ? -errno : 0;
	if (setresuid(0, 0, 0) || prctl(PR_SET_DUMPABLE, 1))
		return -errno;
	if (ret)
		return ret;
	meter->ring_pages = usage_locked(meter);
	if (meter->ring_pages >= 0)
		return 0;
	close(meter->ring);
	return meter->ring_pages;
}

static int cgroup_write(const char *dir, const char *file, const char *text)
{
	char path[PATH_MAX + NAME_MAX];

	snprintf(path, sizeof(path), "%s/%s", dir, file);
	return file_printf(path, "%s", text);
}

static int enter_cgroup(struct meter *meter)
{
	char text[PATH_MAX / 2], *home;
	int ret;

	ret = TRY(file_read("/proc/self/cgroup", text, sizeof(text))) ?:
	      TRY(cgroup_write(CGROUP_ROOT, "cgroup.subtree_control", "+rdma"));
	if (ret)
		return ret;
	home = strstr(text, "0::");
	if (!home)
		return -ENOENT;
	home += strlen("0::");
	snprintf(meter->home, sizeof(meter->home), CGROUP_ROOT "%s", strsep(&home, "\n"));
	snprintf(meter->cgroup, sizeof(meter->cgroup), CGROUP_ROOT "/rdma-test-%d", getpid());
	if (mkdir(meter->cgroup, 0755))
		return -errno;
	ret = cgroup_write(meter->cgroup, "cgroup.procs", "0");
	if (ret)
		rmdir(meter->cgroup);
	return ret;
}

int meter_open(struct meter *meter)
{
	int ret;

	/* A closed ring is uncharged only later, so never reuse its user. */
	*meter = (struct meter){ .uid = FIRST_UID + getpid() };
	ret = open_ring(meter);
	if (ret)
		return ret;
	ret = enter_cgroup(meter);
	if (ret)
		close(meter->ring);
	return ret;
}

int meter_close(struct meter *meter)
{
	close(meter->ring);
	return TRY(cgroup_write(meter->home, "cgroup.procs", "0")) ?:
	       (rmdir(meter->cgroup) ? -errno : 0);
}

int meter_limit(const struct meter *meter, const struct dev *dev, const char *limits)
{
	char line[256];

	snprintf(line, sizeof(line), "%s %s", dev->name, limits);
	return cgroup_write(meter->cgroup, "rdma.max", line);
}

static long count_fds(void)
{
	DIR *dir = opendir("/proc/self/fd");
	long count = 0;

	if (!dir)
		return -errno;
	while (readdir(dir))
		count++;
	closedir(dir);
	/* Less ".", ".." and the directory's own fd. */
	return count - 3;
}

static int read_device(struct usage *usage, const struct meter *meter, const struct dev *dev)
{
	char path[PATH_MAX], text[4 * KB], *rest = text, *line;
	int ret;

	snprintf(path, sizeof(path), "%s/rdma.current", meter->cgroup);
	ret = file_read(path, text, sizeof(text));
	if (ret)
		return ret;
	while ((line = strsep(&rest, "\n"))) {
		if (strcmp(strsep(&line, " "), dev->name))
			continue;
		return TRY(text_number(line, "hca_handle=", &usage->contexts)) ?:
		       TRY(text_number(line, "hca_object=", &usage->objects)) ?:
		       TRY(nldev_counts(dev->index, &usage->res));
	}
	return 0;
}

int usage_read(struct usage *usage, const struct meter *meter, const struct dev *dev)
{
	*usage = (struct usage){};
	usage->locked = usage_locked(meter);
	if (usage->locked < 0)
		return usage->locked;
	usage->pins = usage_pins();
	if (usage->pins < 0)
		return usage->pins;
	usage->vm_pin = usage_vm_pin(getpid());
	if (usage->vm_pin < 0)
		return usage->vm_pin;
	usage->fds = count_fds();
	if (usage->fds < 0)
		return usage->fds;
	return dev ? read_device(usage, meter, dev) : 0;
}

struct calibration {
	const struct meter *meter;
	struct dev dev;
};

static PROC_FN(calibrate, arg, fd)
{
	struct calibration *c = arg;
	struct ibv_context *context = ibv_open_device(c->dev.ibv);
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	struct usage usage = {};
	struct conn conn;
	long pins;
	int ret;

	if (!pd || !ibv_reg_mr(pd, c, sizeof(*c), 0))
		return -errno;
	pins = usage_pins();
	ret = TRY(read_device(&usage, c->meter, &c->dev)) ?:
	      TRY(conn_open(&conn, pd));
	if (ret)
		return ret;
	/* The cgroup is new, so the PD and the MR are its only other objects. */
	c->dev.context_objects = usage.objects - 2;
	c->dev.conn_pins = usage_pins() - pins;
	return 0;
}

/* In a child, as ibv_fork_init() fails in a process that has registered memory */
int usage_calibrate(const struct meter *meter, struct dev *dev)
{
	struct calibration c = { meter, *dev };
	struct proc child;
	int ret = proc_serve(&child);

	if (ret)
		return ret;
	ret = proc_call(&child, calibrate, &c, sizeof(c), NULL);
	*dev = c.dev;
	return proc_wait(&child) ?: ret;
}

static int differs(const char *name, long expected, long seen)
{
	if (expected != seen)
		fprintf(stderr, "# %s: expected %ld, found %ld\n", name, expected, seen);
	return expected != seen;
}

bool usage_equal(const struct usage *expected, const struct usage *seen)
{
	return !(differs("pins", expected->pins, seen->pins) +
		 differs("locked_vm", expected->locked, seen->locked) +
		 differs("VmPin", expected->vm_pin, seen->vm_pin) +
		 differs("fds", expected->fds, seen->fds) +
		 differs("hca_handle", expected->contexts, seen->contexts) +
		 differs("hca_object", expected->objects, seen->objects) +
		 differs("PDs", expected->res.pds, seen->res.pds) +
		 differs("MRs", expected->res.mrs, seen->res.mrs) +
		 differs("CQs", expected->res.cqs, seen->res.cqs) +
		 differs("QPs", expected->res.qps, seen->res.qps));
}
