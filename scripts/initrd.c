// SPDX-License-Identifier: GPL-2.0
/* Do what a kernel with 9p built in does by itself: mount the host's root, and run sh there. */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc __attribute__((unused)), char **argv)
{
	glob_t modules;

	if (glob("/modules/*", 0, NULL, &modules))
		errx(1, "no modules");
	for (char **path = modules.gl_pathv; *path; path++)
		if (syscall(SYS_finit_module, open(*path, O_RDONLY | O_CLOEXEC), "", 0))
			err(1, "%s", *path);

	if (mount("host", "/root", "9p", MS_RDONLY, "cache=loose,msize=512000") || chdir("/root") ||
	    mount(".", "/", NULL, MS_MOVE, NULL) || chroot(".") ||
	    mount("dev", "/dev", "devtmpfs", 0, NULL))
		err(1, "cannot mount the host's root");
	argv[0] = "/bin/sh";
	execv(argv[0], argv);
	err(1, "%s", argv[0]);
}
