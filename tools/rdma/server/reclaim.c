// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Finding an earlier server's pool. The caller itself is searched first, which
 * covers fds inherited from a service manager. A holder is not trusted: it may
 * swap an fd at any time, so each one is checked after it has been copied.
 */
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "../pool/device.h"
#include "../pool/fd.h"
#include "../pool/mapping.h"
#include "../pool/netlink.h"
#include "reclaim.h"

struct search {
	const struct pool_label *want;
	struct pool_survivor *found;
	/* The label that is being tried, and its file */
	struct pool_label label;
	int file;
	/* Accept an MR on a device that has another name than the label says. */
	bool renamed;
};

static int refused(struct pool_survivor *found, pid_t pid)
{
	/* A holder that has just left is no holder. */
	if (errno != ESRCH && errno != EBADF) {
		found->refused = pid;
		found->error = errno;
	}
	return 0;
}

static int device_of(const struct pool_survivor *found, const struct proc_hold *hold)
{
	return hold->grant.length ? -1 : pool_label_device_of(&found->label, getuid(), hold);
}

static int copy_export(const struct proc_fd *from, void *arg)
{
	struct search *search = arg;
	struct pool_survivor *found = search->found;
	struct proc_hold hold;
	scoped_fd pidfd = -1;
	scoped_fd fd = -1;
	int i;

	if (!proc_export_hold(from, &hold))
		return 0;
	i = device_of(found, &hold);
	if (i < 0 || found->exports[i] >= 0 ||
	    (!search->renamed && strcmp(hold.device, found->label.devices[i].name)))
		return 0;
	if (from->pid == getpid()) {
		fd = pool_dup(from->fd);
	} else {
		pidfd = pool_pidfd(from->pid);
		fd = pidfd < 0 ? -1 : syscall(SYS_pidfd_getfd, pidfd, from->fd, 0);
	}
	if (fd < 0)
		return refused(found, from->pid);
	if (proc_own_export_hold(fd, &found->holds[i]) && device_of(found, &found->holds[i]) == i)
		pool_move_fd(&found->exports[i], &fd);
	return 0;
}

static int copy_file(const struct proc_fd *from, void *arg)
{
	scoped_fd path_fd = proc_open_path(from);
	struct search *search = arg;
	const struct pool_msg *msg = &search->label.msg;
	struct statx st;

	/* The holder's other files may be on a server that does not answer. */
	if (path_fd < 0 || statx(path_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &st) ||
	    makedev(st.stx_dev_major, st.stx_dev_minor) != msg->file_dev ||
	    st.stx_ino != msg->file_ino)
		return 0;
	search->file = pool_reopen(path_fd, pool_open_mode(msg));
	return search->file >= 0 ? 1 : refused(search->found, from->pid);
}

static int compare(const struct pool_label *a, const struct pool_label *b)
{
	if (a->more.id != b->more.id)
		return a->more.id > b->more.id ? 1 : -1;
	return (a->generation > b->generation) - (a->generation < b->generation);
}

static bool has_all(const struct pool_survivor *found)
{
	for (unsigned int i = 0; i < found->label.nr_devices; i++)
		if (found->label.devices[i].shared && found->exports[i] < 0)
			return false;
	return true;
}

void pool_survivor_close(struct pool_survivor *found)
{
	pool_close(&found->file);
	for (int i = 0; i < POOL_MAX_DEVICES; i++)
		pool_close(&found->exports[i]);
}

static int try_label(const struct proc_fd *from, void *arg)
{
	struct search *search = arg;
	struct pool_survivor *found = search->found;
	const struct pool_label *want = search->want, *label = &search->label;
	uid_t author;
	scoped_fd fd = pool_label_open(from, &search->label, &author);
	int order;

	if (fd < 0 || author != geteuid() || label->dir_dev != want->dir_dev ||
	    strcmp(label->dir, want->dir) || strcmp(label->name, want->name))
		return 0;

	order = found->pid ? compare(label, &found->label) : 1;
	if (!order && label->msg.file_ino != found->label.msg.file_ino) {
		/* Version 1 does not say which pool is later, but one with an MR is in use. */
		order = has_all(found) ? -1 : 1;
	}
	if (order < 0 || (order > 0 && !proc_each_fd(from->pid, copy_file, search)))
		return 0;
	if (order > 0) {
		pool_survivor_close(found);
		found->pid = from->pid;
		found->label = *label;
		found->file = search->file;
	}
	for (int pass = 0; pass < 2 && !has_all(found); pass++) {
		search->renamed = pass;
		proc_each_fd(from->pid, copy_export, search);
	}
	return 0;
}

static int try_process(pid_t pid, void *arg)
{
	struct search *search = arg;
	struct pool_survivor *found = search->found;

	proc_each_fd(pid, try_label, search);
	/* With no generation to go by, only inherited fds are known to be the newest. */
	return found->pid && has_all(found) && compare(&found->label, search->want) >= 0 &&
	       (search->want->generation || found->pid == getpid());
}

void pool_find_survivor(const struct pool_label *want, struct pool_survivor *found)
{
	struct search search = { .want = want, .found = found };

	*found = (struct pool_survivor){ .file = -1 };
	memset(found->exports, -1, sizeof(found->exports));
	if (!try_process(getpid(), &search))
		proc_each_process(try_process, &search);
}

static void note_if_hidden(uint32_t pid, void *hidden)
{
	char command[PROC_COMMAND_MAX];
	uid_t uid;

	if (proc_is_hidden(pid) && proc_status(pid, command, &uid) && uid == getuid())
		*(pid_t *)hidden = pid;
}

pid_t pool_find_hidden(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	char name[POOL_DEVICE_MAX];
	pid_t hidden = 0;

	for (int i = 0; list && list[i]; i++)
		netlink_each_context(pool_device_name(list[i], name), note_if_hidden, &hidden);
	if (list)
		ibv_free_device_list(list);
	return hidden;
}
