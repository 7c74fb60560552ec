// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mem.h"
#include "util.h"

#define NR_HUGEPAGES "/proc/sys/vm/nr_hugepages"

void *mem_map(size_t size, unsigned int flags, int *fd)
{
	int memfd = memfd_create("pool", MFD_CLOEXEC | flags);
	void *buf = MAP_FAILED;

	if (memfd < 0)
		return NULL;
	if (!ftruncate(memfd, size))
		buf = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
	if (buf != MAP_FAILED && fd)
		*fd = memfd;
	else
		close(memfd);
	return buf == MAP_FAILED ? NULL : buf;
}

void mem_fill(void *buf, size_t size, uint64_t seed)
{
	/* An xorshift generator, whose state must not be 0. */
	uint64_t x = (2 * seed + 1) * 0x9e3779b97f4a7c15ULL;

	for (size_t i = 0; i < size; i += sizeof(x)) {
		x ^= x << 13;
		x ^= x >> 7;
		x ^= x << 17;
		if (size - i >= sizeof(x))
			memcpy(buf + i, &x, sizeof(x));
		else
			memcpy(buf + i, &x, size - i);
	}
}

size_t mem_huge_page_size(void)
{
	long kib;

	return file_number("/proc/meminfo", "Hugepagesize:", &kib) ? 0 : kib * KB;
}

int mem_add_huge_pages(long count)
{
	long before, after;
	int ret;

	ret = TRY(file_number(NR_HUGEPAGES, "", &before)) ?:
	      TRY(file_printf(NR_HUGEPAGES, "%ld", before + count)) ?:
	      TRY(file_number(NR_HUGEPAGES, "", &after));
	if (ret || count < 0 || after == before + count)
		return ret;
	file_printf(NR_HUGEPAGES, "%ld", before);
	return -ENOMEM;
}

void *mem_map_repeated(size_t size)
{
	size_t huge = mem_huge_page_size();
	char *start = mmap(NULL, size + huge, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd;

	if (start == MAP_FAILED || !mem_map(huge, MFD_HUGETLB, &fd))
		return NULL;
	start += -(uintptr_t)start % huge;
	for (size_t at = 0; start && at < size; at += huge) {
		if (mmap(start + at, huge, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED,
			 fd, 0) == MAP_FAILED)
			start = NULL;
	}
	close(fd);
	return start;
}
