/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Small things that the other helpers need. Throughout this directory, a
 * function that returns int gives a negative errno on failure.
 */
#ifndef RDMA_LIB_UTIL_H
#define RDMA_LIB_UTIL_H

#include <stdbool.h>
#include <stddef.h>

#define KB 1024UL
#define MB (1024 * KB)

/* Long enough for a loaded emulator. Only a failing run waits this long. */
#define DEADLINE_MS 60000

/*
 * The value of @call, which is reported unless it is 0. A helper that makes
 * several calls puts each in one of these, so that a failure names its cause.
 */
#define TRY(call) try_report(call, #call, __FILE__, __LINE__)
int try_report(int ret, const char *call, const char *file, int line);

int wait_readable(int fd);
/* For what has no event to wait on: asks @done again until the deadline. */
int wait_until(bool (*done)(void *arg), void *arg);

/* @buf ends with a NUL. A file that does not fit is an error. */
int file_read(const char *path, char *buf, size_t size);
int file_printf(const char *path, const char *fmt, ...);
/* The decimal number after the first @key in @text. */
int text_number(const char *text, const char *key, long *value);
int file_number(const char *path, const char *key, long *value);

/*
 * Runs a program from PATH, and fails unless it exits with 0. Its stdout is
 * @out, or the caller's if that is -1.
 */
int run(int out, const char *const argv[]);
#define RUN_TO(out, ...) run(out, (const char *const []){ __VA_ARGS__, NULL })
#define RUN(...) RUN_TO(-1, __VA_ARGS__)

#endif /* RDMA_LIB_UTIL_H */
