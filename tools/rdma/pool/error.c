// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "error.h"

static __thread char last_error[1024];
static __thread const char *last_attr;

const char *pool_error(void)
{
	return last_error;
}

const char *pool_error_attr(void)
{
	return last_attr;
}

void pool_one_line(char *text)
{
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == 0x7f)
			*text = '?';
}

/* The arguments may include the last error. */
static void record(const char *attr, int err, const char *fmt, va_list args)
{
	char text[sizeof(last_error)];

	errno = err;
	vsnprintf(text, sizeof(text), fmt, args);
	pool_one_line(strcpy(last_error, text));
	last_attr = attr;
	errno = err;
}

int pool_fail(int err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	record(NULL, err, fmt, args);
	va_end(args);
	return -1;
}

int pool_blame(const char *attr, int err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	record(attr, err, fmt, args);
	va_end(args);
	return -1;
}

int pool_no_memory(const void *allocated)
{
	return allocated ? 0 : pool_fail(ENOMEM, "out of memory");
}
