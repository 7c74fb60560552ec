// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/shm.h>
#include <unistd.h>

#include "kinds.h"
#include "lib/conn.h"
#include "lib/mem.h"
#include "measure.h"

static void map_at(char *at, size_t size, int prot, int flags, int fd)
{
	need_sys(mmap(at, size, prot, flags | MAP_FIXED, fd, 0) == at ? 0 : -1, "map memory");
}

static void map_anonymous(struct memory *m, int flags)
{
	map_at(m->start, m->size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1);
}

static int sized(int file, size_t size)
{
	need_sys(ftruncate(need_sys(file, "create a file"), size), "size a file");
	return file;
}

static void map_own_file(struct memory *m, int file)
{
	m->file = sized(file, m->size);
	map_at(m->start, m->size, PROT_READ | PROT_WRITE, MAP_SHARED, file);
}

/* The file system is mounted nowhere, and goes with its one file. */
static int file_on(const char *type, const char *option, const char *value)
{
	int fs = need_sys(fsopen(type, FSOPEN_CLOEXEC), "make a file system"), root, file;

	if (option)
		need_sys(fsconfig(fs, FSCONFIG_SET_STRING, option, value, 0), "set a mount option");
	if (!strcmp(type, "tmpfs"))
		need_sys(fsconfig(fs, FSCONFIG_SET_STRING, "size", "100%", 0), "size a tmpfs");
	need_sys(fsconfig(fs, FSCONFIG_CMD_CREATE, NULL, NULL, 0), "make a file system");
	root = need_sys(fsmount(fs, FSMOUNT_CLOEXEC, 0), "mount a file system");
	file = openat(root, "memory", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	close(root);
	close(fs);
	return file;
}

static void reserve_huge_pages(struct memory *m)
{
	m->huge_pages = m->size / mem_huge_page_size();
	need_ok(mem_add_huge_pages(m->huge_pages), "reserve huge pages");
}

static void map_memfd(struct memory *m)
{
	map_own_file(m, memfd_create("memory", MFD_CLOEXEC));
}

static void map_tmpfs(struct memory *m)
{
	map_own_file(m, file_on("tmpfs", NULL, NULL));
}

static void map_huge_tmpfs(struct memory *m)
{
	map_own_file(m, file_on("tmpfs", "huge", "always"));
}

static void map_system_v(struct memory *m)
{
	int id = need_sys(shmget(IPC_PRIVATE, m->size, 0600), "make a System V segment");
	void *at = shmat(id, m->start, SHM_REMAP);

	shmctl(id, IPC_RMID, NULL);
	need_sys(at == m->start ? 0 : -1, "attach a System V segment");
}

static void map_shared_anonymous(struct memory *m)
{
	map_anonymous(m, MAP_SHARED);
}

/* ramfs has a page cache like a disk's, and needs no disk. */
static void map_read_only(struct memory *m)
{
	m->file = sized(file_on("ramfs", NULL, NULL), m->size);
	m->access = IBV_ACCESS_REMOTE_READ;
	map_at(m->start, m->size, PROT_READ, MAP_SHARED, m->file);
}

static void map_hugetlbfs(struct memory *m)
{
	reserve_huge_pages(m);
	map_own_file(m, file_on("hugetlbfs", NULL, NULL));
}

/* As DPDK does */
static void map_file_per_page(struct memory *m)
{
	size_t huge = mem_huge_page_size();

	reserve_huge_pages(m);
	for (size_t at = 0; at < m->size; at += huge) {
		int file = sized(memfd_create("page", MFD_CLOEXEC | MFD_HUGETLB), huge);

		map_at(m->start + at, huge, PROT_READ | PROT_WRITE, MAP_SHARED, file);
		close(file);
	}
}

static void map_private(struct memory *m)
{
	map_anonymous(m, MAP_PRIVATE);
	need_sys(madvise(m->start, m->size, MADV_NOHUGEPAGE), "ask for small pages");
}

static void map_private_thp(struct memory *m)
{
	map_anonymous(m, MAP_PRIVATE);
	need_sys(madvise(m->start, m->size, MADV_HUGEPAGE), "ask for huge pages");
}

static void map_private_hugetlb(struct memory *m)
{
	reserve_huge_pages(m);
	map_anonymous(m, MAP_PRIVATE | MAP_HUGETLB);
}

const struct kind kinds[] = {
	{ "hugetlbfs", map_hugetlbfs, false },
	{ "file-per-page", map_file_per_page, false },
	{ "private-hugetlb", map_private_hugetlb, false },
	{ "private-thp", map_private_thp, false },
	{ "tmpfs-thp", map_huge_tmpfs, false },
	{ "memfd", map_memfd, false },
	{ "tmpfs", map_tmpfs, false },
	{ "system-v", map_system_v, false },
	{ "shared-anonymous", map_shared_anonymous, false },
	{ "read-only-file", map_read_only, false },
	{ "private", map_private, false },
	{ "memfd-scattered", map_memfd, true },
	{ "private-scattered", map_private, true },
	{}
};

void memory_open(struct memory *m, const char *kind, size_t size)
{
	size_t huge = mem_huge_page_size(), page = getpagesize();
	char *area;

	*m = (struct memory){ .kind = kinds, .file = -1, .access = ACCESS_RW };
	while (strcmp(m->kind->name, kind))
		m->kind++;
	expect(huge, "this kernel has huge pages");
	m->size = size + -size % huge;
	area = mmap(NULL, m->size + huge, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	need_sys(area == MAP_FAILED ? -1 : 0, "find room for memory");
	munmap(area, m->size + huge);
	m->start = area + -(uintptr_t)area % huge;
	m->kind->map(m);

	for (size_t at = 0; m->kind->scattered && at < m->size; at += 2 * page)
		m->start[at] = 1;
	need_sys(madvise(m->start, m->size, m->access & IBV_ACCESS_LOCAL_WRITE ?
			 MADV_POPULATE_WRITE : MADV_POPULATE_READ), "allocate memory");
}

void memory_close(struct memory *m)
{
	munmap(m->start, m->size);
	if (m->file >= 0)
		close(m->file);
	if (m->huge_pages)
		need_ok(mem_add_huge_pages(-m->huge_pages), "give back huge pages");
}
