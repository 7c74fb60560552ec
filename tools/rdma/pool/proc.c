// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proc.h"

/* The kernel's PROC_PID_INIT_INO */
#define HOST_PID_NAMESPACE	0xeffffffc

static struct dirent *next_number(DIR *dir)
{
	struct dirent *entry;

	do {
		entry = readdir(dir);
	} while (entry && !isdigit((unsigned char)entry->d_name[0]));
	return entry;
}

int proc_each_process(int (*visit)(pid_t pid, void *arg), void *arg)
{
	DIR *dir = opendir("/proc");
	struct dirent *entry;
	int ret = 0;

	if (!dir)
		return 0;
	while (!ret && (entry = next_number(dir)))
		ret = visit(atoi(entry->d_name), arg);
	closedir(dir);
	return ret;
}

int proc_each_fd(pid_t pid, int (*visit)(const struct proc_fd *fd, void *arg), void *arg)
{
	char path[32], link[256];
	struct dirent *entry;
	int ret = 0;
	DIR *dir;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	dir = opendir(path);
	if (!dir)
		return 0;
	while (!ret && (entry = next_number(dir))) {
		ssize_t len = readlinkat(dirfd(dir), entry->d_name, link, sizeof(link) - 1);
		struct proc_fd fd = { pid, atoi(entry->d_name), link };

		if (len < 0)
			continue;
		link[len] = '\0';
		ret = visit(&fd, arg);
	}
	closedir(dir);
	return ret;
}

/* With hidepid, a user's /proc has no process 1. */
bool proc_shows_all(void)
{
	struct stat st;

	return !stat("/proc/1/ns/pid", &st) && st.st_ino == HOST_PID_NAMESPACE;
}

bool proc_is_hidden(pid_t pid)
{
	char path[32], target;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return readlink(path, &target, 1) < 0 && errno == EACCES;
}

/* Where the value of @prefix@key starts, or NULL. */
static const char *find_field(const char *line, const char *prefix, const char *key)
{
	char name[32];
	int len = snprintf(name, sizeof(name), "%s%s=", prefix, key);

	for (const char *at = line + 1; (at = strstr(at, name)); at++)
		if (isblank((unsigned char)at[-1]))
			return at + len;
	return NULL;
}

static uint64_t field(const char *line, const char *prefix, const char *key)
{
	return strtoull(find_field(line, prefix, key) ?: "0", NULL, 0);
}

static struct proc_range range_field(const char *line, const char *prefix)
{
	return (struct proc_range){
		.offset = field(line, prefix, "offset"),
		.length = field(line, prefix, "length"),
		.access = field(line, prefix, "access"),
	};
}

int proc_each_hold(const struct proc_fd *fd,
		   int (*visit)(const struct proc_hold *hold, void *arg), void *arg)
{
	struct proc_hold hold = {};
	char line[512];
	int ret = 0;
	FILE *file;

	if (strcmp(fd->link, POOL_EXPORT_LINK) && !strstr(fd->link, "/uverbs"))
		return 0;
	snprintf(line, sizeof(line), "/proc/%d/fdinfo/%d", fd->pid, fd->fd);
	file = fopen(line, "re");
	if (!file)
		return 0;
	while (!ret && fgets(line, sizeof(line), file)) {
		hold.revoked = !strncmp(line, "rdma-revoked:", strlen("rdma-revoked:"));
		if (!hold.revoked && strncmp(line, "rdma-mr:", strlen("rdma-mr:"))) {
			if (sscanf(line, "rdma-device: %63[^\n]", hold.device) != 1)
				sscanf(line, "share-mr-id: %" SCNu64, &hold.mr_id);
			continue;
		}
		hold.mrn = field(line, "", "mrn");
		hold.pdn = field(line, "", "pdn");
		hold.uid = field(line, "", "uid");
		hold.mr = range_field(line, "");
		hold.grant = range_field(line, "grant-");
		hold.view = range_field(line, "view-");
		hold.tag = field(line, "grant-", "tag");
		hold.is_handle = find_field(line, "", "handle");
		ret = visit(&hold, arg);
	}
	fclose(file);
	return ret;
}

static int copy_hold(const struct proc_hold *hold, void *copy)
{
	*(struct proc_hold *)copy = *hold;
	return 1;
}

bool proc_export_hold(const struct proc_fd *fd, struct proc_hold *hold)
{
	return !strcmp(fd->link, POOL_EXPORT_LINK) && proc_each_hold(fd, copy_hold, hold) &&
	       !hold->is_handle;
}

bool proc_own_export_hold(int fd, struct proc_hold *hold)
{
	return proc_export_hold(&(struct proc_fd){ getpid(), fd, POOL_EXPORT_LINK }, hold);
}

bool proc_same_mr(const struct proc_hold *a, const struct proc_hold *b)
{
	if (a->mr_id && b->mr_id)
		return a->mr_id == b->mr_id;
	return a->mrn == b->mrn && !strcmp(a->device, b->device);
}

bool proc_status(pid_t pid, char command[PROC_COMMAND_MAX], uid_t *uid)
{
	bool found = false;
	char line[256];
	FILE *status;

	snprintf(line, sizeof(line), "/proc/%d/status", pid);
	status = fopen(line, "re");
	if (!status)
		return false;
	*command = '\0';
	while (!found && fgets(line, sizeof(line), status))
		if (sscanf(line, "Name:%*c%127[^\n]", command) != 1)
			found = sscanf(line, "Uid: %u", uid) == 1;
	fclose(status);
	return found;
}

int proc_open_path(const struct proc_fd *fd)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", fd->pid, fd->fd);
	return open(path, O_PATH | O_CLOEXEC);
}
