// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tag.h"

#define FNV_BASIS	0x811c9dc5
#define FNV_PRIME	0x01000193

/* The file system tells apart containers that have the same paths. */
uint64_t pool_offer_tag(const char *dir, const char *name)
{
	char real[PATH_MAX] = "", text[3 * PATH_MAX];
	const char *gone = "";
	uint32_t hash = FNV_BASIS;
	struct stat st = {};

	if (!realpath(dir, real) && realpath(dirname(strdupa(dir)), real))
		gone = basename(strdupa(dir));
	stat(real, &st);
	snprintf(text, sizeof(text), "%ju:%s%s%s/%s", (uintmax_t)st.st_dev, real,
		 *gone && real[1] ? "/" : "", gone, name);

	for (const char *c = text; *c; c++)
		hash = (hash ^ (unsigned char)*c) * FNV_PRIME;
	return ((uint64_t)hash << 32 & POOL_TAG_OFFER) ?: POOL_TAG_OFFER;
}
