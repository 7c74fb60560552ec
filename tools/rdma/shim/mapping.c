// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What is mapped at an address. Only the kernel knows: a program closes the
 * file once it is mapped, and may move, split or protect the mapping.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

#include "shim.h"

struct vma {
	unsigned long long start;
	unsigned long long end;
	unsigned long long offset;
	unsigned long long ino;
	unsigned int major;
	unsigned int minor;
	char perms[5];
};

static bool parse(const char *line, struct vma *vma)
{
	return sscanf(line, "%llx-%llx %4s %llx %x:%x %llu",
		      &vma->start, &vma->end, vma->perms, &vma->offset,
		      &vma->major, &vma->minor, &vma->ino) == 7;
}

/* @vma maps the pool's file, and overlaps [@start, @end). */
static void note(struct shim_mapping *map, const struct vma *vma,
		 uint64_t start, uint64_t end)
{
	uint64_t from = MAX(start, vma->start), to = MIN(end, vma->end);

	map->in_file = true;
	map->whole = from == start && to == end;
	map->readable = vma->perms[0] == 'r';
	map->writable = vma->perms[1] == 'w';
	map->shared = vma->perms[3] == 's';
	map->offset = vma->offset + (from - vma->start);
	if (map->shared && shim_overlaps_pool(map->offset, to - from))
		map->in_pool = true;
}

int shim_find_mapping(const void *addr, size_t length, struct shim_mapping *map)
{
	const struct handover *pool = shim_pool();
	uint64_t start = (uintptr_t)addr, end;
	char *line = NULL;
	size_t size = 0;
	struct vma vma;
	FILE *maps;
	int ret;

	*map = (struct shim_mapping){};
	if (!length)
		return 0;
	if (__builtin_add_overflow(start, length, &end))
		end = UINT64_MAX;

	/* /proc/self/maps is empty once the main thread has exited. */
	maps = fopen("/proc/thread-self/maps", "re");
	if (!maps)
		return -1;
	while (getline(&line, &size, maps) > 0 && parse(line, &vma) &&
	       vma.start < end)
		if (vma.end > start && vma.ino == pool->file_ino &&
		    makedev(vma.major, vma.minor) == pool->file_dev)
			note(map, &vma, start, end);
	ret = ferror(maps) ? -1 : 0;
	free(line);
	fclose(maps);
	return ret;
}
