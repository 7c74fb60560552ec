// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * scripts/modules gives each module that it builds a version and an alias with our name, and
 * one more alias if it has only the series pins.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "modules.h"

enum { STOCK, NOT_LOADED, PINS_ALONE, PINS_NOT_LOADED, OFED, OLD_MODULES, OLD_TREE };

static const char *const causes[] = {
	[STOCK] = "the kernel has its stock RDMA modules; install rdma-share-dkms, or patch it and set CONFIG_INFINIBAND_USER_SHARE=y",
	[NOT_LOADED] = "the rdma-share modules are installed, but stock ones are loaded; reboot, or unload all RDMA modules and load them again",
	[PINS_ALONE] = "the kernel has only the rdma-share series that shares pins; pools and domains need the others, so use a kernel that install.md lists for them",
	[PINS_NOT_LOADED] = "the installed rdma-share modules only share pins, and stock ones are loaded; reboot for that, and for pools and domains use a kernel that install.md lists for them",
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

static bool core_has(const char *parameter)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/module/ib_core/parameters/%s", parameter);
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

/* The cause, if modprobe would load one of ours in place of a module that is loaded now */
static const char *why_reload(void)
{
	bool stale = false, pins_alone = false;
	char line[256], module[64];
	struct utsname kernel;
	FILE *aliases;

	uname(&kernel);
	snprintf(line, sizeof(line), "/lib/modules/%s/modules.alias", kernel.release);
	aliases = fopen(line, "re");
	if (!aliases)
		return NULL;
	while (fgets(line, sizeof(line), aliases)) {
		if (sscanf(line, "alias rdma-share-%63s", module) == 1)
			stale |= is_loaded(module) && !is_ours(module);
		else
			pins_alone |= !!strstr(line, " rdma-share:pins-alone ");
	}
	fclose(aliases);
	return stale ? causes[pins_alone ? PINS_NOT_LOADED : NOT_LOADED] : NULL;
}

const char *why_driver_cannot_share(const char *otherwise)
{
	int err = errno;
	const char *why;

	why = is_loaded("mlx_compat") ? causes[OFED] : why_reload();
	errno = err;
	return why ?: otherwise;
}

const char *why_kernel_cannot_share(void)
{
	int err = errno;
	const char *why;

	/* A patched tree's modules have no mark, but pins and share each add a parameter. */
	if (core_has("shared_pin_min") && !core_has("pin_per_user"))
		why = why_driver_cannot_share(causes[PINS_ALONE]);
	else if (is_ours("ib_uverbs"))
		why = causes[OLD_MODULES];
	else if (core_has("pin_per_user"))
		why = why_driver_cannot_share(causes[OLD_TREE]);
	else
		why = why_driver_cannot_share(causes[STOCK]);
	errno = err;
	return why;
}
