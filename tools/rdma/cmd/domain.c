// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Whoever may write a domain's file can use every key in it, so that must not be everybody. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <linux/magic.h>

#include "../pool/fd.h"
#include "cmd.h"

#define MAX_LINKS	40

static const char *domain;

/* openat(), a name at a time, so that no link is followed unseen */
static int open_path(int from, char *path, int flags)
{
	char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, target[PATH_MAX];
	static unsigned int links;
	scoped_fd dir = -1;
	struct statfs fs;
	struct stat st;
	ssize_t length;

	if (slash) {
		*slash = 0;
		dir = *path ? open_path(from, path, O_PATH | O_DIRECTORY) :
			      open("/", O_PATH | O_CLOEXEC);
	} else {
		dir = openat(from, ".", O_PATH | O_CLOEXEC);
	}
	if (dir < 0 || fstat(dir, &st) || fstatfs(dir, &fs))
		return -1;

	length = readlinkat(dir, name, target, sizeof(target) - 1);
	/* The text of a link such as /proc/self/fd/3 is no path. */
	if (length < 0 || fs.f_type == PROC_SUPER_MAGIC)
		return openat(dir, *name ? name : ".",
			      flags | O_CLOEXEC | (length < 0 ? O_NOFOLLOW : 0), 0600);
	if (st.st_mode & 0002)
		cmd_die("cannot use %s as a domain: '%s' is a symbolic link in a directory that everybody may write; name the file itself",
			domain, name);
	target[length] = 0;
	errno = ELOOP;
	return ++links > MAX_LINKS ? -1 : open_path(dir, target, flags);
}

int cmd_open_domain(const char *path)
{
	mode_t mask = umask(0);
	struct stat st;
	int fd;

	if (!*path || strlen(path) >= PATH_MAX)
		cmd_usage("--domain needs the path of a file");
	domain = path;
	/* To open a device could have effects. */
	if (!stat(path, &st) && !S_ISREG(st.st_mode))
		cmd_die("cannot use %s as a domain: it is not a regular file", path);
	fd = open_path(AT_FDCWD, strdupa(path), O_RDWR | O_CREAT | O_NOCTTY);
	if (fd < 0 || fstat(fd, &st))
		cmd_die("cannot open the domain %s for reading and writing: %m", path);
	if (st.st_mode & 0002)
		cmd_die("cannot use %s as a domain: everybody may write it, and so use every key; 'chmod o-w' it, and admit others by its group",
			path);
	umask(mask);
	return fd;
}
