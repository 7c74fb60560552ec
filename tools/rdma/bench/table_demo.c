// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An adapter that runs out of translation entries, on the model of one. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "guest/client.h"
#include "lib/mem.h"
#include "measure.h"
#include "worker.h"

#define POOL (16 * MB)
#define TABLE 32768
#define IMPORTERS 64

static struct dev dev;
static char *pool;

/* The commands that it took a worker, with its device open, to get a key */
static PROC_FN(get_key, commands, fd)
{
	struct ibv_context *context = need(ibv_open_device(dev.ibv), "open the device");
	uint64_t before = MODEL_GET(commands);
	struct ibv_pd *pd;

	if (*fd < 0) {
		pd = need(ibv_alloc_pd(context), "allocate a PD");
		worker_mr = ibv_reg_mr(pd, pool, POOL, ACCESS_RW);
	} else {
		pd = need(rdma_share_import_pd(context, *fd), "import the PD");
		worker_mr = rdma_share_import_mr(pd, *fd, NULL);
		close(*fd);
	}
	*(uint64_t *)commands = MODEL_GET(commands) - before;
	return worker_mr ? 0 : -errno;
}

/* Starts workers, which import @fd or else register, until one fails. */
static int crowd(const char *how, int fd, int *error, uint64_t *commands)
{
	struct proc workers[IMPORTERS];
	int count = 0;

	*commands = 0;
	do {
		int copy = fd;
		uint64_t own;

		need_ok(proc_serve(&workers[count]), "start a worker");
		*error = proc_call(&workers[count], get_key, &own, sizeof(own), &copy);
		*commands += *error ? 0 : own;
	} while (++count < IMPORTERS && !*error);

	printf("   %-16s %7d %9ju %10ju   ", how, count - !!*error,
	       (uintmax_t)MODEL_GET(entries_in_use), (uintmax_t)*commands);
	if (*error)
		printf("worker %d fails: %s\n", count, strerror(-*error));
	else
		printf("none fails\n");
	expect(MODEL_GET(entries_in_use) <= TABLE, "the table is no larger than was said");
	for (int i = 0; i < count; i++)
		need_ok(proc_wait(&workers[i]), "stop a worker");
	return count;
}

int main(int argc, char **argv)
{
	uint64_t one, commands;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	int count, error, fd;

	if (argc != 2 || dev_find(&dev, argv[1]) || !model_open(argv[1]))
		errx(2, "name the model of an mlx5 adapter");
	setlinebuf(stdout);
	pool = need(mem_map(POOL, 0, NULL), "create the pool");
	MODEL_SET(table_size, MODEL_GET(entries) + TABLE);

	printf("\n== %s: a model of an adapter, under the real driver ==\n\n", dev.name);
	printf("Its table has room for %d translation entries. Up to %d workers want a key\n",
	       TABLE, IMPORTERS);
	printf("for one pool of %lu MiB.\n\n", POOL / MB);
	printf("   %-16s %7s %9s %10s\n", "", "workers", "entries", "commands");
	count = crowd("each registers", -1, &error, &commands);
	expect(error == -ENOMEM && count > 1, "workers that each register run out of entries");

	pd = need(rdma_share_alloc_pd(need(ibv_open_device(dev.ibv), "open the device")),
		  "allocate a shareable PD");
	mr = need(ibv_reg_mr(pd, pool, POOL, ACCESS_RW), "register the pool");
	fd = need_sys(rdma_share_export_mr(mr), "export the MR");
	one = MODEL_GET(entries_in_use);
	crowd("each imports", fd, &error, &commands);
	expect(!error && MODEL_GET(entries_in_use) == one, "importers take no entries");
	expect(!commands, "an import sends no command");

	printf("\n   One registration takes %ju entries. The firmware commands are those of all\n",
	       (uintmax_t)one);
	printf("   workers together, from an open device to a key.\n");
	MODEL_SET(table_size, 0);
	return 0;
}
