// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <rdma-share/pool.h>

#include "error.h"

static __thread char last_error[1024];

const char *rdma_share_last_error(void)
{
	return last_error;
}

void pool_one_line(char *text)
{
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == 0x7f)
			*text = '?';
}

int pool_fail(int err, const char *fmt, ...)
{
	va_list args;

	errno = err;
	va_start(args, fmt);
	vsnprintf(last_error, sizeof(last_error), fmt, args);
	va_end(args);
	pool_one_line(last_error);
	errno = err;
	return -1;
}
