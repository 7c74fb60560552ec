// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "thp.h"
#include "util.h"
#include "vm.h"

#define THP "/sys/kernel/mm/transparent_hugepage/"
#define MOUNT_POINT "/tmp"
#define MAX_FILE_PAGE (32 * MB)

static long number_or_0(const char *path)
{
	long value;

	return access(path, R_OK) || file_number(path, "", &value) ? 0 : value;
}

size_t thp_pmd_size(void)
{
	return number_or_0(THP "hpage_pmd_size");
}

size_t thp_file_page_size(void)
{
	return MIN(thp_pmd_size(), MAX_FILE_PAGE);
}

/* A fault gets the largest page that its mapping has room for. */
static int add_huge_page(int fd, off_t offset)
{
	size_t size = thp_file_page_size();
	char *page = vm_map(size, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
	struct stat st;

	if (!page)
		return -errno;
	*page = 1;
	if (munmap(page, size) || fstat(fd, &st))
		return -errno;
	return (size_t)st.st_blocks * S_BLKSIZE == size ? 0 : -EOPNOTSUPP;
}

int thp_file(size_t size, off_t offset)
{
	int fd, ret;

	if (!thp_pmd_size())
		return -EOPNOTSUPP;
	ret = vm_mount("tmpfs", MOUNT_POINT, "huge=always");
	if (ret)
		return ret;
	/* One with no name would count as anonymous memory, whose sizes are set in sysfs. */
	fd = open(MOUNT_POINT "/file", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	ret = fd < 0 || ftruncate(fd, size) ? -errno : add_huge_page(fd, offset);
	if (mount(NULL, MOUNT_POINT, NULL, MS_REMOUNT, "huge=never") ||
	    umount2(MOUNT_POINT, MNT_DETACH))
		ret = -errno;
	if (ret && fd >= 0)
		close(fd);
	return ret ?: fd;
}

static const char *size_path(char path[PATH_MAX], size_t size, const char *dir, const char *name)
{
	snprintf(path, PATH_MAX, THP "hugepages-%zukB/%s%s", (size_t)(size / KB), dir, name);
	return path;
}

int thp_get_policy(size_t size, struct thp_policy *policy)
{
	char path[PATH_MAX], text[128], *chosen;
	int ret = file_read(size_path(path, size, "", "enabled"), text, sizeof(text));

	if (ret)
		return ret;
	chosen = strchrnul(text, '[');
	if (sscanf(chosen, "[%15[a-z]", policy->word) != 1)
		return -ENODATA;
	return 0;
}

int thp_set_policy(size_t size, const struct thp_policy *policy)
{
	char path[PATH_MAX];

	return file_printf(size_path(path, size, "", "enabled"), "%s", policy->word);
}

long thp_event(size_t size, const char *name)
{
	char path[PATH_MAX];

	return number_or_0(size_path(path, size, "stats/", name));
}
