// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* pool_register DEVICE: register all of RDMA_SHARE_FILE, as an unmodified program would. */
#include <fcntl.h>
#include <sys/mman.h>

#include "pool/fixture.h"

int main(int argc, char **argv)
{
	int fd = open(getenv("RDMA_SHARE_FILE"), O_RDWR);
	off_t size = lseek(fd, 0, SEEK_END);
	void *addr = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	CHECK(argc == 2 && addr != MAP_FAILED);
	CHECK(ibv_reg_mr(ibv_alloc_pd(open_device(argv[1])), addr, size, ACCESS_RW));
	return 0;
}
