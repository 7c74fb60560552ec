// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A process that knows nothing of sharing, and uses only libibverbs.
 *
 *   rdma-share-engine DEVICE[,DEVICE] FILE BYTES CHUNKS strict|relaxed
 *
 * It maps the last BYTES of FILE, and registers them on each device in that many
 * equal chunks. It then prints 0 or the errno, and the nanoseconds spent in
 * ibv_reg_mr(), and keeps its keys until its input ends.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <infiniband/verbs.h>

#define MAX_DEVICES 8

static struct ibv_pd *open_pd(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context;
	struct ibv_pd *pd;

	while (list && *list && strcmp(ibv_get_device_name(*list), name))
		list++;
	if (!list || !*list)
		errx(1, "there is no RDMA device named '%s'", name);
	context = ibv_open_device(*list);
	pd = context ? ibv_alloc_pd(context) : NULL;
	if (!pd)
		err(1, "cannot get a PD on %s", name);
	return pd;
}

static char *map_end(const char *path, size_t size)
{
	int file = open(path, O_RDWR);
	off_t length = file < 0 ? 0 : lseek(file, 0, SEEK_END);
	char *map = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	if (file < 0 || map == MAP_FAILED)
		err(1, "cannot map %s", path);
	if ((size_t)length < size)
		errx(1, "%s has fewer than %zu bytes", path, size);
	return map + length - size;
}

int main(int argc, char **argv)
{
	int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
	int chunks = argc == 6 ? atoi(argv[4]) : 0, devices = 0, error = 0;
	struct ibv_pd *pds[MAX_DEVICES];
	struct timespec start, end;
	size_t size;
	char *map;

	if (chunks <= 0)
		errx(2, "usage: %s DEVICE[,DEVICE] FILE BYTES CHUNKS strict|relaxed", argv[0]);
	if (!strcmp(argv[5], "relaxed"))
		access |= IBV_ACCESS_RELAXED_ORDERING;
	size = strtoull(argv[3], NULL, 10);
	while (argv[1] && devices < MAX_DEVICES)
		pds[devices++] = open_pd(strsep(&argv[1], ","));
	map = map_end(argv[2], size);
	size /= chunks;

	/* The first reading of the clock takes page faults. */
	clock_gettime(CLOCK_MONOTONIC, &end);
	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int i = 0; i < devices * chunks && !error; i++)
		if (!ibv_reg_mr(pds[i / chunks], map + i % chunks * size, size, access))
			error = errno;
	clock_gettime(CLOCK_MONOTONIC, &end);

	printf("%d %lld\n", error,
	       (end.tv_sec - start.tv_sec) * 1000000000LL + end.tv_nsec - start.tv_nsec);
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
