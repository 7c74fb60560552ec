// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* scripts/modules gives each module that it builds a version and an alias with our name. */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "modules.h"

enum { STOCK, NOT_LOADED, OFED, OLD_MODULES, OLD_TREE };

static const char *const causes[] = {
	[STOCK] = "the kernel has its stock RDMA modules; install rdma-share-dkms, or patch it and set CONFIG_INFINIBAND_USER_SHARE=y",
	[NOT_LOADED] = "the rdma-share modules are installed, but stock ones are loaded; reboot, or unload all RDMA modules and load them again",
	[OFED] = "the RDMA modules are MLNX_OFED's or DOCA's, which cannot share; remove those and install rdma-share-dkms",
	[OLD_MODULES] = "the loaded rdma-share modules are too old for this; upgrade rdma-share-dkms, and reboot",
	[OLD_TREE] = "the kernel's rdma-share patches are too old for this, or CONFIG_INFINIBAND_USER_SHARE is off",
};

static bool is_loaded(const char *module)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/module/%s", module);
	return !access(path, F_OK);
}

static bool is_ours(const char *module)
{
	char path[128], version[64];
	bool ours;
	FILE *file;

	snprintf(path, sizeof(path), "/sys/module/%s/version", module);
	file = fopen(path, "re");
	if (!file)
		return false;
	ours = fgets(version, sizeof(version), file) && strstr(version, "rdma-share");
	fclose(file);
	return ours;
}

/* Whether modprobe would load one of ours in place of a module that is loaded now */
static bool needs_reload(void)
{
	char line[256], module[64];
	struct utsname kernel;
	bool found = false;
	FILE *aliases;

	uname(&kernel);
	snprintf(line, sizeof(line), "/lib/modules/%s/modules.alias", kernel.release);
	aliases = fopen(line, "re");
	if (!aliases)
		return false;
	while (!found && fgets(line, sizeof(line), aliases))
		found = sscanf(line, "alias rdma-share-%63s", module) == 1 &&
			is_loaded(module) && !is_ours(module);
	fclose(aliases);
	return found;
}

const char *why_driver_cannot_share(const char *otherwise)
{
	const char *why = otherwise;
	int err = errno;

	if (is_loaded("mlx_compat"))
		why = causes[OFED];
	else if (needs_reload())
		why = causes[NOT_LOADED];
	errno = err;
	return why;
}

const char *why_kernel_cannot_share(void)
{
	int err = errno;
	const char *why;

	/* A patched tree's modules have no mark, but its core has this parameter. */
	if (is_ours("ib_uverbs"))
		why = causes[OLD_MODULES];
	else if (!access("/sys/module/ib_core/parameters/pin_per_user", F_OK))
		why = why_driver_cannot_share(causes[OLD_TREE]);
	else
		why = why_driver_cannot_share(causes[STOCK]);
	errno = err;
	return why;
}
