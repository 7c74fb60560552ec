// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "error.h"
#include "fd.h"
#include "name.h"

#define NAME_CHARS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

/* Names that start with a dot are left for a server's own files. */
bool pool_name_valid(const char *name)
{
	size_t len = strspn(name, NAME_CHARS);

	return len && len <= POOL_NAME_MAX && !name[len] && name[0] != '.' &&
	       name[0] != '-' && !strstr(name, "..");
}

int pool_name_check(const char *name)
{
	if (name && pool_name_valid(name))
		return 0;
	return pool_fail(EINVAL,
			 "'%.80s' is not a pool name; use up to %d letters, digits, '_', '-' and '.', with no '/', no '..' and no '.' or '-' first",
			 name ?: "", POOL_NAME_MAX);
}

static int add_dir(struct pool_dirs *dirs, const char *base, const char *tail)
{
	if (snprintf(dirs->path[dirs->count++], PATH_MAX, "%s%s", base, tail) >= PATH_MAX)
		return pool_fail(ENAMETOOLONG,
				 "the pool directory's path is too long; set RDMA_SHARE_DIR to a shorter one");
	return 0;
}

int pool_dirs_get(struct pool_dirs *dirs)
{
	const char *dir = secure_getenv("RDMA_SHARE_DIR");

	dirs->count = 0;
	dirs->first_is_own = true;
	dirs->chosen = dir && *dir;
	if (dirs->chosen)
		return add_dir(dirs, dir, "");

	if (geteuid()) {
		dir = secure_getenv("XDG_RUNTIME_DIR");
		dirs->first_is_own = dir && *dir;
		if (dirs->first_is_own && add_dir(dirs, dir, "/rdma-share"))
			return -1;
	}
	return add_dir(dirs, "/run", "/rdma-share");
}

void pool_sockaddr(struct sockaddr_un *addr, const char *dir, int dir_fd,
		   const char *name)
{
	const int size = sizeof(addr->sun_path);

	*addr = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (snprintf(addr->sun_path, size, "%s/%s", dir, name) >= size)
		snprintf(addr->sun_path, size, "/proc/self/fd/%d/%s", dir_fd, name);
}

struct pool_file_name pool_file_name(const char *name, const char *suffix)
{
	struct pool_file_name file;

	snprintf(file.text, sizeof(file.text), ".%s.%s", name, suffix);
	return file;
}

int pool_connect(const char *dir, const char *name, int type)
{
	struct sockaddr_un addr;
	scoped_fd dir_fd = -1;
	int sock;

	if (strlen(dir) + 1 + strlen(name) >= sizeof(addr.sun_path)) {
		dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (dir_fd < 0)
			return -1;
	}
	pool_sockaddr(&addr, dir, dir_fd, name);
	sock = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (sock >= 0 && connect(sock, (struct sockaddr *)&addr, sizeof(addr)))
		pool_close(&sock);
	return sock;
}
