// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A job that knows nothing of sharing. Its workers each open the device, and
 * register the same shared memory in a PD of their own.
 *
 *   rdma-share-engine DEVICE WORKERS MIB
 *
 * It prints the page pins, nanoseconds and translation entries that this took.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "guest/client.h"
#include "lib/conn.h"
#include "lib/dev.h"
#include "lib/mem.h"
#include "lib/proc.h"
#include "measure.h"

static struct dev dev;
static size_t size;
static char *memory;

static int work(int sock, void *arg)
{
	struct ibv_context *context = need(ibv_open_device(arg), "open the device");
	char byte = 0;

	need(ibv_reg_mr(need(ibv_alloc_pd(context), "allocate a PD"), memory, size, ACCESS_RW),
	     "register the memory");
	need_ok(msg_send(sock, &byte, 1, -1), "report");
	msg_recv(sock, &byte, 1, NULL);
	return 0;
}

static uint64_t entries(void)
{
	return model_open(dev.name) ? MODEL_GET(entries_in_use) : 0;
}

int main(int argc, char **argv)
{
	int count = argc == 4 ? atoi(argv[2]) : 0;
	uint64_t start, idle_entries;
	struct proc *workers;
	long idle_pins;
	char byte;

	if (count <= 0 || atoi(argv[3]) <= 0 || dev_find(&dev, argv[1]))
		errx(2, "name a device, a number of workers and a size in MiB");
	size = atoi(argv[3]) * MB;
	workers = need(calloc(count, sizeof(*workers)), "allocate memory");
	memory = need(mem_map(size, 0, NULL), "create the memory");
	/* Back to front, so that no adapter finds larger pages in it than it has. */
	for (size_t offset = size; offset; offset -= 4 * KB)
		memory[offset - 1] = 1;

	idle_pins = pins();
	idle_entries = entries();
	start = now();
	for (int i = 0; i < count; i++)
		need_ok(proc_start(&workers[i], work, dev.ibv), "start a worker");
	for (int i = 0; i < count; i++)
		need_ok(msg_recv(workers[i].sock, &byte, 1, NULL), "hear from a worker");
	start = now() - start;
	printf("%ld %ju %ju\n", pins() - idle_pins, (uintmax_t)start,
	       (uintmax_t)(entries() - idle_entries));

	for (int i = 0; i < count; i++)
		need_ok(proc_wait(&workers[i]), "stop a worker");
	return 0;
}
