// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <err.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "qp.h"

#define TIMER_MS 2

struct control control;

/* It would go on without its device. */
static pid_t qemu;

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

int main(int argc, char **argv)
{
	bool waiting = false;
	uint64_t due = 0;

	if (argc < 3)
		errx(2, "usage: mlx5-model LOG QEMU [ARG...]");
	qemu = qemu_start(argv + 2);
	if (!freopen(argv[1], "w", stderr))
		fatal("cannot write %s: %m", argv[1]);
	setlinebuf(stderr);

	pci_init();
	while (qemu_serve(waiting ? TIMER_MS : -1)) {
		/* Any access may have left something waiting. */
		waiting = true;
		if (now_ms() < due)
			continue;
		waiting = command_timer();
		waiting |= qp_timer();
		due = now_ms() + TIMER_MS;
	}
	return 0;
}
