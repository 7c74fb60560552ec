// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "fault.h"
#include "util.h"

#define DEBUGFS "/sys/kernel/debug/"

/* The defaults spare every allocation that can sleep, and log each fault. */
static const struct {
	const char *path;
	const char *value;
} knobs[FAULT_KNOBS] = {
	{ DEBUGFS "failslab/ignore-gfp-wait", "N" },
	{ DEBUGFS "failslab/verbose", "0" },
	{ DEBUGFS "fail_page_alloc/ignore-gfp-wait", "N" },
	{ DEBUGFS "fail_page_alloc/ignore-gfp-highmem", "N" },
	{ DEBUGFS "fail_page_alloc/min-order", "0" },
	{ DEBUGFS "fail_page_alloc/verbose", "0" },
	{ DEBUGFS "fail_usercopy/verbose", "0" },
};

int fault_open(struct fault *fault)
{
	int ret = 0;

	for (int i = 0; i < FAULT_KNOBS && !ret; i++)
		ret = file_read(knobs[i].path, fault->saved[i], sizeof(fault->saved[i]));
	if (ret)
		return ret;
	fault->fd = open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC);
	if (fault->fd < 0)
		return -errno;
	for (int i = 0; i < FAULT_KNOBS && !ret; i++)
		ret = TRY(file_printf(knobs[i].path, "%s", knobs[i].value));
	return ret;
}

int fault_restore(const struct fault *fault)
{
	int ret = 0;

	for (int i = 0; i < FAULT_KNOBS && !ret; i++)
		ret = TRY(file_printf(knobs[i].path, "%s", fault->saved[i]));
	return ret;
}

int fault_arm(const struct fault *fault, int nth)
{
	char text[16];
	int len = snprintf(text, sizeof(text), "%d", nth);

	return pwrite(fault->fd, text, len, 0) < 0 ? -errno : 0;
}

/* A fault that has not happened yet may hit these calls. */
bool fault_disarm(const struct fault *fault)
{
	char text[16] = "";
	bool fired = pread(fault->fd, text, sizeof(text) - 1, 0) > 0 && !strcmp(text, "0\n");

	if (fault_arm(fault, 0))
		fault_arm(fault, 0);
	return fired;
}
