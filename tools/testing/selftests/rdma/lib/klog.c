// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "klog.h"
#include "util.h"

int klog_open(void)
{
	int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

void klog_skip(int fd)
{
	lseek(fd, 0, SEEK_END);
}

int klog_reports(int fd)
{
	char record[8 * KB];
	int count = 0;
	ssize_t len;

	/* EPIPE says that some records were overwritten. */
	while ((len = read(fd, record, sizeof(record) - 1)) > 0 || errno == EPIPE) {
		record[len > 0 ? len : 0] = '\0';
		if (strstr(record, ";WARNING:") || strstr(record, ";BUG")) {
			fprintf(stderr, "# kernel: %s", strchr(record, ';') + 1);
			count++;
		}
	}
	return errno == EAGAIN ? count : -errno;
}
