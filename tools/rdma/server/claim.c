// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A name belongs to whoever locks .NAME.lock, and only that process touches
 * the socket. The lock is a POSIX one so that it dies with the server even if
 * forked workers live on. Such locks do not exclude a process from itself, and
 * any close() drops them, so this process's own claims are also in a list.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "../pool/error.h"
#include "../pool/fd.h"
#include "../pool/request.h"
#include "claim.h"

/* Under pool_private_lock() */
static LIST_HEAD(, pool_claim) claims = LIST_HEAD_INITIALIZER(claims);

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
	pool_dir_seeds(claim->dir, claim->seeds);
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

	fd = openat(claim->dir_fd, claim->lock.name.text, flags | O_CREAT | O_EXCL, 0600);
	*orphan = fd < 0 && errno == EEXIST;
	if (*orphan)
		fd = openat(claim->dir_fd, claim->lock.name.text, flags);
	if (fd < 0 && *orphan && errno == EACCES)
		return taken_by(claim, "another user");
	/* Its last server removed the lock file, or the directory. */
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
	if (fstat(fd, &locked) || fstatat(claim->dir_fd, claim->lock.name.text, &now, 0) ||
	    !same_file(&locked, &now)) {
		close(fd);
		return 1;
	}
	claim->lock.fd = fd;
	claim->lock.st = locked;
	LIST_INSERT_HEAD(&claims, claim, link);
	pool_private_add(&claim->sock.private, &claim->sock.fd);
	pool_private_add(&claim->control.private, &claim->control.fd);
	return 0;
}

static bool refuses_connections(struct pool_claim *claim)
{
	scoped_fd sock = pool_connect(claim->dir, claim->name, SOCK_SEQPACKET);

	return sock < 0 && errno == ECONNREFUSED;
}

/* A dead server's socket may still be open in its children, which may hold its pool. */
static int remove_stale(struct pool_claim *claim, bool orphan)
{
	struct stat st;

	if (fstatat(claim->dir_fd, claim->name, &st, AT_SYMLINK_NOFOLLOW))
		return 0;
	if (!S_ISSOCK(st.st_mode))
		return taken_by(claim, "a file that is not a socket");
	if (!orphan && !refuses_connections(claim))
		return taken_by(claim, "a socket that is in use");
	return unlinkat(claim->dir_fd, claim->name, 0) ? dir_failed(claim->dir) : 0;
}

static int bind_file(struct pool_claim *claim, struct pool_claim_file *file, int type)
{
	struct sockaddr_un addr;

	unlinkat(claim->dir_fd, file->name.text, 0);
	pool_sockaddr(&addr, claim->dir, claim->dir_fd, file->name.text);
	file->fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* The file gets the socket's mode, so it is never open to others. */
	if (file->fd < 0 || fchmod(file->fd, 0600) ||
	    bind(file->fd, (struct sockaddr *)&addr, sizeof(addr)) ||
	    fstatat(claim->dir_fd, file->name.text, &file->st, AT_SYMLINK_NOFOLLOW))
		return dir_failed(claim->dir);
	return 0;
}

static int bind_sockets(struct pool_claim *claim, const struct rdma_share_serve_attr *attr)
{
	uid_t owner = attr->comp_mask & RDMA_SHARE_SERVE_ATTR_OWNER ? attr->owner : (uid_t)-1;
	gid_t group = attr->comp_mask & RDMA_SHARE_SERVE_ATTR_GROUP ? attr->group : (gid_t)-1;
	mode_t mode = group == (gid_t)-1 ? 0600 : 0660;
	const char *name = claim->sock.name.text;

	if (attr->comp_mask & RDMA_SHARE_SERVE_ATTR_MODE)
		mode = attr->mode;
	if (bind_file(claim, &claim->control, SOCK_DGRAM) ||
	    bind_file(claim, &claim->sock, SOCK_SEQPACKET))
		return -1;
	if (fchmodat(claim->dir_fd, name, mode, AT_SYMLINK_NOFOLLOW))
		return dir_failed(claim->dir);
	if (fchownat(claim->dir_fd, name, owner, group, AT_SYMLINK_NOFOLLOW))
		return pool_fail(errno,
				 "cannot give the socket that owner or group: %m; name a group that you are in, or serve as root");
	return 0;
}

int pool_claim_take(struct pool_claim *claim, const char *dir, const char *name,
		    const struct rdma_share_serve_attr *attr)
{
	struct pool_dirs dirs;
	bool orphan = false;
	int ret;

	*claim = (struct pool_claim){
		.dir_fd = -1,
		.lock = { pool_file_name(name, "lock"), .fd = -1 },
		.sock = { pool_file_name(name, "new"), .fd = -1 },
		.control = { pool_file_name(name, POOL_CONTROL_SUFFIX), .fd = -1 },
	};
	snprintf(claim->name, sizeof(claim->name), "%s", name);
	if (!dir && pool_dirs_get(&dirs))
		return -1;
	if (!dir && !dirs.first_is_own)
		return pool_fail(ENOENT,
				 "there is no directory for this user's pools; set XDG_RUNTIME_DIR or RDMA_SHARE_DIR");

	pool_private_lock();
	do {
		ret = open_dir(claim, dir ?: dirs.path[0]) ?: lock_name(claim, &orphan);
	} while (ret > 0);
	pool_private_unlock();
	return ret ?: remove_stale(claim, orphan) ?: bind_sockets(claim, attr);
}

int pool_claim_publish(struct pool_claim *claim)
{
	if (listen(claim->sock.fd, SOMAXCONN) ||
	    renameat(claim->dir_fd, claim->sock.name.text, claim->dir_fd, claim->name))
		return dir_failed(claim->dir);
	strcpy(claim->sock.name.text, claim->name);
	claim->published = true;
	return 0;
}

/* The fd keeps the inode, so that no other file can have its number. */
static bool is_ours(const struct pool_claim *claim, const struct pool_claim_file *file)
{
	struct stat st;

	return file->fd >= 0 &&
	       !fstatat(claim->dir_fd, file->name.text, &st, AT_SYMLINK_NOFOLLOW) &&
	       same_file(&st, &file->st);
}

enum pool_claim_state pool_claim_check(const struct pool_claim *claim)
{
	char path[PATH_MAX + POOL_NAME_MAX + 2];
	struct stat st;

	snprintf(path, sizeof(path), "%s/%s", claim->dir, claim->name);
	/* A server that has since dropped its privileges may be unable to look. */
	if (lstat(path, &st))
		return errno == ENOENT ? POOL_CLAIM_CLEANED_AWAY : POOL_CLAIM_HELD;
	if (!claim->published || !same_file(&st, &claim->sock.st))
		return POOL_CLAIM_LOST;
	return is_ours(claim, &claim->lock) && is_ours(claim, &claim->control) ?
	       POOL_CLAIM_HELD : POOL_CLAIM_CLEANED_AWAY;
}

static void drop_file(struct pool_claim *claim, struct pool_claim_file *file)
{
	if (is_ours(claim, file))
		unlinkat(claim->dir_fd, file->name.text, 0);
	pool_close(&file->fd);
}

void pool_claim_drop(struct pool_claim *claim)
{
	int err = errno;

	if (claim->lock.fd >= 0) {
		pool_private_lock();
		drop_file(claim, &claim->sock);
		drop_file(claim, &claim->control);
		drop_file(claim, &claim->lock);
		LIST_REMOVE(claim, link);
		LIST_REMOVE(&claim->sock.private, link);
		LIST_REMOVE(&claim->control.private, link);
		pool_private_unlock();
	}
	if (claim->made_dir && !claim->published)
		rmdir(claim->dir);
	claim->made_dir = false;
	claim->published = false;
	pool_close(&claim->dir_fd);
	errno = err;
}
