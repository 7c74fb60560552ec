// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "handover.h"

#define VARIABLE	"RDMA_SHARE_RUN"

#define FNV_BASIS	0xcbf29ce484222325ULL
#define FNV_PRIME	0x100000001b3ULL

/* The flags, the export fd, the file, the range, the flag's fd and the name. */
#define FORMAT		"%u %d:%llx %d:%llu:%llu %llu+%llu %d:%llu:%llu "

int handover_put(const struct handover *h)
{
	char text[512];

	snprintf(text, sizeof(text), FORMAT "%s", h->flags,
		 h->export_fd, h->export_id, h->file_fd, h->file_dev,
		 h->file_ino, h->offset, h->length, h->flag_fd, h->flag_dev,
		 h->flag_ino, h->name);
	return setenv(VARIABLE, text, 1);
}

bool handover_get(struct handover *h)
{
	const char *text = secure_getenv(VARIABLE);

	return text &&
	       sscanf(text, FORMAT "%63s", &h->flags, &h->export_fd,
		      &h->export_id, &h->file_fd, &h->file_dev, &h->file_ino,
		      &h->offset, &h->length, &h->flag_fd, &h->flag_dev,
		      &h->flag_ino, h->name) == 12;
}

/* All export fds have one inode. Only their fdinfo tells them apart. */
uint64_t handover_export_id(int fd)
{
	uint64_t id = FNV_BASIS;
	char line[256];
	FILE *info;

	snprintf(line, sizeof(line), "/proc/thread-self/fdinfo/%d", fd);
	info = fopen(line, "re");
	if (!info)
		return 0;
	while (fgets(line, sizeof(line), info))
		if (!strncmp(line, "rdma-", strlen("rdma-")))
			for (const char *c = line; *c; c++)
				id = (id ^ (unsigned char)*c) * FNV_PRIME;
	fclose(info);
	return id == FNV_BASIS ? 0 : id;
}
