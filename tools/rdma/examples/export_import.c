// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Register memory in one process, and use the registration in another. Here the fd
 * is inherited; it can as well go over a Unix socket.
 *
 *	cc export_import.c -o export_import $(pkg-config --cflags --libs rdma-share)
 *	./export_import [DEVICE]
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device.h"

#define SIZE	(1 << 20)

int main(int argc, char **argv)
{
	void *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const char *device = argc > 1 ? argv[1] : NULL;
	struct ibv_context *context = open_device(device);
	struct ibv_pd *pd = rdma_share_alloc_pd(context);
	struct ibv_mr *mr;
	int fd, gone[2];

	check(pd, "allocate a shareable PD");
	mr = ibv_reg_mr(pd, memory, SIZE, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
	check(mr, "register the memory");
	fd = rdma_share_export_mr(mr);
	check(fd >= 0, "export the MR");
	printf("exported rkey %#x\n", mr->rkey);

	/* The fd alone now holds the MR and its PD. */
	ibv_dereg_mr(mr);
	ibv_dealloc_pd(pd);
	ibv_close_device(context);
	check(!fflush(stdout) && !pipe(gone), "make a pipe");
	if (fork())
		return 0;
	close(gone[1]);
	check(!read(gone[0], gone, 1), "wait for the exporter");

	pd = rdma_share_import_pd(open_device(device), fd);
	check(pd, "import the PD");
	mr = rdma_share_import_mr(pd, fd, NULL);
	check(mr, "import the MR");
	printf("imported rkey %#x, after the exporter has gone\n", mr->rkey);
	return 0;
}
