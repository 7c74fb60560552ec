// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "error.h"
#include "fd.h"
#include "label.h"

#define LABEL_TITLE	"rdma-share-label"
#define LABEL_SEALS	(F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE)

int pool_label_make(const struct pool_label *label)
{
	int fd = memfd_create(LABEL_TITLE, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd >= 0 && write(fd, label, sizeof(*label)) == sizeof(*label) &&
	    !fcntl(fd, F_ADD_SEALS, LABEL_SEALS))
		return fd;
	pool_close(&fd);
	return pool_fail(errno, "cannot make the pool's label: %m");
}

int pool_label_open(const struct proc_fd *from, struct pool_label *label, uid_t *author)
{
	scoped_fd path_fd = -1;
	struct stat st;
	int fd, seals;

	if (strcmp(from->link, "/memfd:" LABEL_TITLE " (deleted)"))
		return -1;
	path_fd = proc_open_path(from);
	if (path_fd < 0 || fstat(path_fd, &st) || !S_ISREG(st.st_mode))
		return -1;
	*author = st.st_uid;

	fd = pool_reopen(path_fd, O_RDONLY | O_NONBLOCK);
	seals = fcntl(fd, F_GET_SEALS);
	if (seals >= 0 && (seals & LABEL_SEALS) == LABEL_SEALS &&
	    read(fd, label, sizeof(*label)) == sizeof(*label) &&
	    memchr(label->msg.device, 0, sizeof(label->msg.device)) &&
	    memchr(label->dir, 0, sizeof(label->dir)) &&
	    memchr(label->name, 0, sizeof(label->name)) && pool_name_valid(label->name))
		return fd;
	pool_close(&fd);
	return -1;
}

bool pool_label_names(const struct pool_label *label, uid_t author,
		      const struct proc_hold *hold)
{
	return (label->flags & POOL_LABEL_SHARED) && hold->mrn == label->mrn &&
	       hold->uid == author && hold->mr.length == label->msg.length &&
	       !strcmp(hold->device, label->msg.device);
}
