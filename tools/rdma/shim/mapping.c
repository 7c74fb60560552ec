// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What is mapped at an address, asked one mapping at a time. */
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "shim.h"

/* Linux 6.11's PROCMAP_QUERY, which Debian 12's headers lack */
struct vma_query {
	uint64_t size;
	uint64_t flags;
	uint64_t address;
	uint64_t start;
	uint64_t end;
	uint64_t rights;
	uint64_t page_size;
	uint64_t offset;
	uint64_t inode;
	uint32_t major;
	uint32_t minor;
	uint32_t name_size;
	uint32_t build_id_size;
	uint64_t name;
	uint64_t build_id;
};

#define VMA_QUERY	_IOWR('f', 17, struct vma_query)
#define VMA_SHARED	0x08
#define VMA_OR_NEXT	0x10

/* /proc/self/maps is empty once the main thread has exited. */
int mapping_open(void)
{
	return open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
}

int mapping_find(int maps, uint64_t address, struct mapping *map)
{
	struct vma_query q = { .size = sizeof(q), .flags = VMA_OR_NEXT, .address = address };

	if (shim_next_ioctl(maps, VMA_QUERY, &q))
		return -1;
	*map = (struct mapping){
		.start = q.start,
		.end = q.end,
		.offset = q.offset,
		.file_dev = makedev(q.major, q.minor),
		.file_ino = q.inode,
		.shared = q.rights & VMA_SHARED,
	};
	return 0;
}

static bool continues(const struct mapping *low, const struct mapping *high)
{
	return low->end == high->start && low->file_dev == high->file_dev &&
	       low->file_ino == high->file_ino &&
	       low->offset + (low->end - low->start) == high->offset;
}

void mapping_extend(int maps, struct mapping *map, uint64_t end)
{
	struct mapping next;

	while (map->end < end && !mapping_find(maps, map->end, &next) && continues(map, &next))
		map->end = next.end;
}
