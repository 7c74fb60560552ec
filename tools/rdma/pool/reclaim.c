// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Finding an earlier server's pool. The caller itself is searched first, which
 * covers fds inherited from a service manager. A holder is not trusted: it may
 * swap an fd at any time, so each one is checked after it has been copied.
 */
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "error.h"
#include "fd.h"
#include "pool.h"
#include "reclaim.h"

struct search {
	const struct pool_label *want;
	struct pool_survivor *found;
	/* A holder whose fd could not be copied, and why. */
	pid_t refused;
	int err;
};

static bool is_whole_mr(const struct pool_label *label, const struct proc_hold *hold)
{
	return pool_label_names(label, getuid(), hold) && !hold->grant.length;
}

static int refused(struct search *search, pid_t pid)
{
	/* A holder that has just left is no holder. */
	if (errno != ESRCH && errno != EBADF) {
		search->refused = pid;
		search->err = errno;
	}
	return 0;
}

static int copy_export(const struct proc_fd *from, void *arg)
{
	struct search *search = arg;
	const struct pool_label *label = &search->found->label;
	int *fd = &search->found->fds[POOL_FD_EXPORT];
	struct proc_hold hold;
	scoped_fd pidfd = -1;

	if (!proc_export_hold(from, &hold) || !is_whole_mr(label, &hold))
		return 0;
	if (from->pid == getpid()) {
		*fd = fcntl(from->fd, F_DUPFD_CLOEXEC, 0);
	} else {
		pidfd = pidfd_open(from->pid, 0);
		*fd = pidfd < 0 ? -1 : pidfd_getfd(pidfd, from->fd, 0);
	}
	if (*fd < 0)
		return refused(search, from->pid);
	if (proc_own_export_hold(*fd, &hold) && is_whole_mr(label, &hold))
		return 1;
	pool_close(fd);
	return 0;
}

static int copy_file(const struct proc_fd *from, void *arg)
{
	scoped_fd path_fd = proc_open_path(from);
	struct search *search = arg;
	const struct pool_msg *msg = &search->found->label.msg;
	int *fd = &search->found->fds[POOL_FD_FILE];
	struct statx st;

	/* The holder's other files may be on a server that does not answer. */
	if (path_fd < 0 || statx(path_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &st) ||
	    makedev(st.stx_dev_major, st.stx_dev_minor) != msg->file_dev ||
	    st.stx_ino != msg->file_ino)
		return 0;
	*fd = pool_reopen(path_fd, pool_open_mode(msg));
	return *fd >= 0 ? 1 : refused(search, from->pid);
}

static int try_label(const struct proc_fd *from, void *arg)
{
	struct search *search = arg;
	struct pool_survivor *found = search->found;
	const struct pool_label *want = search->want, *label = &found->label;
	uid_t author;

	found->pid = from->pid;
	found->fds[POOL_FD_LABEL] = pool_label_open(from, &found->label, &author);
	if (found->fds[POOL_FD_LABEL] < 0)
		return 0;
	if (author == geteuid() && label->dir_dev == want->dir_dev &&
	    !strcmp(label->dir, want->dir) && !strcmp(label->name, want->name) &&
	    (!(label->flags & POOL_LABEL_SHARED) || proc_each_fd(from->pid, copy_export, search)) &&
	    proc_each_fd(from->pid, copy_file, search))
		return 1;

	for (int i = 0; i < POOL_NR_FDS; i++)
		pool_close(&found->fds[i]);
	return 0;
}

static int try_process(pid_t pid, void *search)
{
	return proc_each_fd(pid, try_label, search);
}

int pool_find_survivor(const struct pool_label *want, struct pool_survivor *found)
{
	struct search search = { .want = want, .found = found };

	memset(found->fds, -1, sizeof(found->fds));
	if (try_process(getpid(), &search) || proc_each_process(try_process, &search))
		return 1;
	if (!search.refused)
		return 0;
	return pool_fail(search.err,
			 "cannot take pool '%s' back from process %d: %m; that needs the right to ptrace it, so stop its holders or use systemd's fd store",
			 want->name, search.refused);
}
