// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "model.h"

struct control control;
pid_t qemu;

void fatal(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs("mlx5-model: error: ", stderr);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
	if (qemu)
		kill(qemu, SIGTERM);
	exit(1);
}

void *zalloc(size_t size)
{
	void *memory = calloc(1, size ?: 1);

	if (!memory)
		fatal("cannot allocate %zu bytes: %m", size);
	return memory;
}

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
