// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client.h"
#include "lib/util.h"

static uint64_t *registers;

static bool has_id(const char *dir, const char *file, unsigned int id)
{
	char path[256], text[16];
	unsigned int found;

	snprintf(path, sizeof(path), "%s/%s", dir, file);
	return !file_read(path, text, sizeof(text)) && sscanf(text, "%x", &found) == 1 &&
	       found == id;
}

static bool try_function(const char *dir, const char *device)
{
	char path[256];
	int fd;

	snprintf(path, sizeof(path), "%s/infiniband/%s", dir, device ?: "");
	if (!has_id(dir, "vendor", CONTROL_VENDOR) ||
	    !has_id(dir, "subsystem_vendor", CONTROL_SUBSYSTEM_VENDOR) ||
	    !has_id(dir, "subsystem_device", CONTROL_SUBSYSTEM_ID) ||
	    (device && access(path, F_OK)))
		return false;

	snprintf(path, sizeof(path), "%s/resource%d", dir, CONTROL_BAR);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd >= 0)
		registers = mmap(NULL, sizeof(struct control), PROT_READ | PROT_WRITE, MAP_SHARED,
				 fd, 0);
	if (fd < 0 || registers == MAP_FAILED)
		err(1, "cannot map %s", path);
	close(fd);
	return true;
}

bool model_open(const char *device)
{
	glob_t functions = {};
	bool found = false;

	glob("/sys/bus/pci/devices/*", 0, NULL, &functions);
	for (size_t i = 0; !found && i < functions.gl_pathc; i++)
		found = try_function(functions.gl_pathv[i], device);
	globfree(&functions);
	return found;
}

uint64_t model_read(size_t offset)
{
	return __atomic_load_n(&registers[offset / sizeof(*registers)], __ATOMIC_SEQ_CST);
}

void model_write(size_t offset, uint64_t value)
{
	__atomic_store_n(&registers[offset / sizeof(*registers)], value, __ATOMIC_RELEASE);
}
