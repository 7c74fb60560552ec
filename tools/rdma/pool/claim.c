// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A name belongs to whoever locks .NAME.lock, and only that process touches
 * the socket. The lock is a POSIX one so that it dies with the server even if
 * forked workers live on. Such locks do not exclude a process from itself, and
 * any close() drops them, so this process's own claims are also in a list.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "claim.h"
#include "error.h"
#include "fd.h"

static LIST_HEAD(, pool_claim) claims = LIST_HEAD_INITIALIZER(claims);
static pthread_mutex_t claims_lock = PTHREAD_MUTEX_INITIALIZER;

static bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int dir_failed(const char *dir)
{
	return pool_fail(errno,
			 "cannot make a socket in %s: %m; set RDMA_SHARE_DIR to a directory that you can write",
			 dir);
}

static int taken_by(struct pool_claim *claim, const char *by)
{
	return pool_fail(EADDRINUSE, "the name '%s' in %s is taken by %s; choose another name",
			 claim->name, claim->dir, by);
}

static int taken_by_server(struct pool_claim *claim, pid_t pid)
{
	return pool_fail(EADDRINUSE,
			 "the name '%s' in %s is taken by the server with pid %d; stop it or choose another name",
			 claim->name, claim->dir, pid);
}

static int open_dir(struct pool_claim *claim, const char *dir)
{
	/* Access is decided by each socket, so the umask must not shut others out. */
	claim->made_dir = !mkdir(dir, 0755);
	if (claim->made_dir ? chmod(dir, 0755) : errno != EEXIST)
		return dir_failed(dir);
	pool_close(&claim->dir_fd);
	claim->dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (claim->dir_fd < 0 || fstat(claim->dir_fd, &claim->dir_stat) ||
	    !realpath(dir, claim->dir))
		return dir_failed(dir);
	return 0;
}

/* Returns 1 to be called again. @orphan: a dead server left the lock file. */
static int lock_name(struct pool_claim *claim, bool *orphan)
{
	struct flock lock = { .l_type = F_WRLCK };
	const int flags = O_RDWR | O_NOFOLLOW | O_CLOEXEC;
	struct pool_claim *other;
	struct stat locked, now;
	int fd;

	LIST_FOREACH(other, &claims, link) {
		if (same_file(&other->dir_stat, &claim->dir_stat) &&
		    !strcmp(other->name, claim->name))
			return taken_by_server(claim, getpid());
	}

	fd = openat(claim->dir_fd, claim->lock_name, flags | O_CREAT | O_EXCL, 0600);
	*orphan = fd < 0 && errno == EEXIST;
	if (*orphan)
		fd = openat(claim->dir_fd, claim->lock_name, flags);
	if (fd < 0 && *orphan && errno == EACCES)
		return taken_by(claim, "another user");
	/* Its last owner removed the lock file, or the directory. */
	if (fd < 0 && errno == ENOENT &&
	    (*orphan || (!fstat(claim->dir_fd, &now) && !now.st_nlink)))
		return 1;
	if (fd < 0)
		return dir_failed(claim->dir);

	if (fcntl(fd, F_SETLK, &lock)) {
		int ret = fcntl(fd, F_GETLK, &lock);

		pool_close(&fd);
		if (ret)
			return dir_failed(claim->dir);
		return lock.l_type == F_UNLCK ? 1 : taken_by_server(claim, lock.l_pid);
	}
	if (fstat(fd, &locked) || fstatat(claim->dir_fd, claim->lock_name, &now, 0) ||
	    !same_file(&locked, &now)) {
		close(fd);
		return 1;
	}
	claim->lock_fd = fd;
	LIST_INSERT_HEAD(&claims, claim, link);
	return 0;
}

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool refuses_connections(struct pool_claim *claim)
{
	scoped_fd sock = new_socket();
	struct sockaddr_un addr;

	pool_sockaddr(&addr, claim->dir, claim->dir_fd, claim->name);
	return connect(sock, (struct sockaddr *)&addr, sizeof(addr)) && errno == ECONNREFUSED;
}

/* A dead server's socket may still be open in its children. */
static int remove_stale(struct pool_claim *claim, bool orphan)
{
	struct stat st;

	unlinkat(claim->dir_fd, claim->new_name, 0);
	if (fstatat(claim->dir_fd, claim->name, &st, AT_SYMLINK_NOFOLLOW))
		return 0;
	if (!S_ISSOCK(st.st_mode))
		return taken_by(claim, "a file that is not a socket");
	if (!orphan && !refuses_connections(claim))
		return taken_by(claim, "a socket that is in use");
	return unlinkat(claim->dir_fd, claim->name, 0) ? dir_failed(claim->dir) : 0;
}

static int bind_socket(struct pool_claim *claim, const struct rdma_share_serve_attr *attr)
{
	uid_t owner = attr->comp_mask & RDMA_SHARE_SERVE_ATTR_OWNER ? attr->owner : (uid_t)-1;
	gid_t group = attr->comp_mask & RDMA_SHARE_SERVE_ATTR_GROUP ? attr->group : (gid_t)-1;
	mode_t mode = group == (gid_t)-1 ? 0600 : 0660;
	struct sockaddr_un addr;

	if (attr->comp_mask & RDMA_SHARE_SERVE_ATTR_MODE)
		mode = attr->mode;
	pool_sockaddr(&addr, claim->dir, claim->dir_fd, claim->new_name);
	claim->sock = new_socket();
	if (claim->sock < 0 || bind(claim->sock, (struct sockaddr *)&addr, sizeof(addr)) ||
	    fchmodat(claim->dir_fd, claim->new_name, mode, AT_SYMLINK_NOFOLLOW))
		return dir_failed(claim->dir);
	if (fchownat(claim->dir_fd, claim->new_name, owner, group, AT_SYMLINK_NOFOLLOW))
		return pool_fail(errno,
				 "cannot give the socket that owner or group: %m; name a group that you are in, or serve as root");
	return 0;
}

int pool_claim_take(struct pool_claim *claim, const char *name,
		    const struct rdma_share_serve_attr *attr)
{
	struct pool_dirs dirs;
	bool orphan = false;
	int ret;

	*claim = (struct pool_claim){ .dir_fd = -1, .lock_fd = -1, .sock = -1 };
	if (pool_name_check(name) || pool_dirs_get(&dirs))
		return -1;
	if (!dirs.first_is_own)
		return pool_fail(ENOENT,
				 "there is no directory for this user's pools; set XDG_RUNTIME_DIR or RDMA_SHARE_DIR");
	snprintf(claim->name, sizeof(claim->name), "%s", name);
	snprintf(claim->lock_name, sizeof(claim->lock_name), ".%s.lock", name);
	snprintf(claim->new_name, sizeof(claim->new_name), ".%s.new", name);

	pthread_mutex_lock(&claims_lock);
	do {
		ret = open_dir(claim, dirs.path[0]) ?: lock_name(claim, &orphan);
	} while (ret > 0);
	pthread_mutex_unlock(&claims_lock);
	return ret ?: remove_stale(claim, orphan) ?: bind_socket(claim, attr);
}

int pool_claim_publish(struct pool_claim *claim)
{
	if (listen(claim->sock, SOMAXCONN) ||
	    renameat(claim->dir_fd, claim->new_name, claim->dir_fd, claim->name))
		return dir_failed(claim->dir);
	claim->published = true;
	return 0;
}

void pool_claim_drop(struct pool_claim *claim)
{
	int err = errno;

	if (claim->lock_fd >= 0) {
		unlinkat(claim->dir_fd, claim->published ? claim->name : claim->new_name, 0);
		pthread_mutex_lock(&claims_lock);
		unlinkat(claim->dir_fd, claim->lock_name, 0);
		pool_close(&claim->lock_fd);
		LIST_REMOVE(claim, link);
		pthread_mutex_unlock(&claims_lock);
	}
	if (claim->made_dir && !claim->published)
		rmdir(claim->dir);
	claim->made_dir = false;
	pool_close(&claim->sock);
	pool_close(&claim->dir_fd);
	errno = err;
}
