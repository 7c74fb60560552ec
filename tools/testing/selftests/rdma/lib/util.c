// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util.h"

#define RETRY_MS 10

int try_report(int ret, const char *call, const char *file, int line)
{
	int err = errno;

	if (ret)
		fprintf(stderr, "# %s:%d: %s returned %d\n", file, line, call, ret);
	errno = err;
	return ret;
}

int wait_readable(int fd)
{
	struct pollfd pfd = { .fd = fd, .events = POLLIN };
	int ret = TEMP_FAILURE_RETRY(poll(&pfd, 1, DEADLINE_MS));

	if (ret < 0)
		return -errno;
	return ret ? 0 : -ETIMEDOUT;
}

int wait_until(bool (*done)(void *arg), void *arg)
{
	for (int ms = 0; ms < DEADLINE_MS; ms += RETRY_MS) {
		if (done(arg))
			return 0;
		poll(NULL, 0, RETRY_MS);
	}
	return -ETIMEDOUT;
}

int file_read(const char *path, char *buf, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t len = 0;
	ssize_t n;
	int ret;

	if (fd < 0)
		return -errno;
	do {
		n = read(fd, buf + len, size - len);
		len += n > 0 ? n : 0;
	} while (n > 0 && len < size);
	ret = n < 0 ? -errno : 0;
	close(fd);
	if (len == size)
		return -EFBIG;
	buf[len] = '\0';
	return ret;
}

int file_printf(const char *path, const char *fmt, ...)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	va_list ap;
	int ret;

	if (fd < 0)
		return -errno;
	va_start(ap, fmt);
	ret = vdprintf(fd, fmt, ap) < 0 ? -errno : 0;
	va_end(ap);
	close(fd);
	return ret;
}

int text_number(const char *text, const char *key, long *value)
{
	const char *start = strstr(text, key);
	char *end;

	if (!start)
		return -ENODATA;
	start += strlen(key);
	*value = strtol(start, &end, 10);
	return end == start ? -ENODATA : 0;
}

int file_number(const char *path, const char *key, long *value)
{
	char text[16 * KB];

	return TRY(file_read(path, text, sizeof(text))) ?: TRY(text_number(text, key, value));
}

int run(int out, const char *const argv[])
{
	posix_spawn_file_actions_t actions;
	int status, err;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	err = out < 0 ? 0 : posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	if (!err)
		err = posix_spawnp(&pid, argv[0], &actions, NULL, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (err) {
		fprintf(stderr, "# cannot start %s: %s\n", argv[0], strerror(err));
		return -err;
	}
	if (waitpid(pid, &status, 0) < 0)
		return -errno;
	return status ? -EIO : 0;
}
