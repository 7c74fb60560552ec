// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <rdma/rdma_netlink.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "mem.h"
#include "nldev.h"
#include "util.h"
#include "watcher.h"

static int dump(struct watcher *w, unsigned int cmd)
{
	int ret = nldev_dump(w->index, cmd);

	w->dumps += ret > 0;
	/* EINVAL is the answer for a device that is gone. */
	return ret < 0 && ret != -EINVAL ? ret : 0;
}

static int read_fdinfo(struct watcher *w)
{
	char path[PATH_MAX], text[16 * KB];
	int len = snprintf(path, sizeof(path), "/proc/%d/fdinfo/", getppid());
	DIR *dir = opendir(path);
	struct dirent *entry;
	int ret = 0;

	if (!dir)
		return -errno;
	while (!ret && (entry = readdir(dir))) {
		if (entry->d_type == DT_DIR)
			continue;
		snprintf(path + len, sizeof(path) - len, "%s", entry->d_name);
		ret = file_read(path, text, sizeof(text));
		if (ret == -ENOENT)
			ret = 0;
		else if (!ret && strstr(text, "\nrdma-device:"))
			w->infos++;
	}
	closedir(dir);
	return ret;
}

static int watch(int sock, void *arg)
{
	struct pollfd hangup = { .fd = sock };
	int ret = 0;

	/* It gives way to the racers at once, even in the middle of a dump. */
	if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){}))
		return -errno;
	while (!ret && !poll(&hangup, 1, 0))
		ret = TRY(dump(arg, RDMA_NLDEV_CMD_RES_PD_GET)) ?:
		      TRY(dump(arg, RDMA_NLDEV_CMD_RES_MR_GET)) ?:
		      TRY(dump(arg, RDMA_NLDEV_CMD_RES_CQ_GET)) ?:
		      TRY(dump(arg, RDMA_NLDEV_CMD_RES_QP_GET)) ?:
		      TRY(read_fdinfo(arg));
	return ret;
}

struct watcher *watcher_start(uint32_t index)
{
	struct watcher *w = mem_map(sizeof(*w), 0, NULL);
	struct proc proc;

	if (!w)
		return NULL;
	w->index = index;
	if (proc_start(&proc, watch, w))
		return NULL;
	w->proc = proc;
	return w;
}

struct progress {
	const struct watcher *w;
	unsigned int dumps;
	unsigned int infos;
};

static bool has_progressed(void *arg)
{
	const struct progress *p = arg;

	return p->w->dumps != p->dumps && p->w->infos != p->infos;
}

int watcher_wait(struct watcher *w)
{
	return wait_until(has_progressed, &(struct progress){ w, w->dumps, w->infos });
}

int watcher_stop(struct watcher *w)
{
	int ret = proc_wait(&w->proc);

	fprintf(stderr, "# meanwhile: %u dumps, %u fdinfo reads\n", w->dumps, w->infos);
	return ret;
}
