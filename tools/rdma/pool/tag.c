// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "tag.h"

#define FNV_BASIS	0x811c9dc5
#define FNV_PRIME	0x01000193

/* A directory: as much of its path as exists, without symbolic links, and the rest */
struct place {
	char real[PATH_MAX];
	const char *gone;
	struct statx st;
};

static uint32_t hash(uint32_t state, const char *text)
{
	for (; *text; text++)
		state = (state ^ (unsigned char)*text) * FNV_PRIME;
	return state;
}

static void find_place(struct place *place, const char *dir)
{
	char *head = strdupa(dir), *slash;

	place->gone = "";
	while (!realpath(head, place->real)) {
		slash = strrchr(head, '/');
		if (!slash) {
			place->gone = *dir == '/' ? dir : "";
			strcpy(place->real, "/");
			break;
		}
		*slash = '\0';
		place->gone = dir + (slash - head);
	}
	memset(&place->st, 0, sizeof(place->st));
	statx(AT_FDCWD, place->real, 0, STATX_MNT_ID, &place->st);
}

/* Undo mountinfo's octal escapes. The root becomes "", so that paths can be joined. */
static char *plain_path(char *path)
{
	char *to = path;

	for (const char *from = path; *from; from++, to++) {
		if (sscanf(from, "\\%3hho", (unsigned char *)to) == 1)
			from += 3;
		else
			*to = *from;
	}
	*to = '\0';
	return strcmp(path, "/") ? path : to;
}

/*
 * Its path from the root of its file system, or else from ours. Returns the user
 * whom that file system was made for, or 0.
 */
static uid_t path_within(const struct place *place, char *path, size_t size)
{
	const char *real = strcmp(place->real, "/") ? place->real : "";
	FILE *mounts = fopen("/proc/self/mountinfo", "re");
	char *line = NULL, *fields[5];
	size_t room = 0;
	uid_t user = 0;

	snprintf(path, size, "%s%s", real, place->gone);
	while (mounts && getline(&line, &room, mounts) > 0) {
		char *rest = line, *point;

		for (int i = 0; i < 5; i++)
			fields[i] = strsep(&rest, " ");
		if (!rest || strtoull(fields[0], NULL, 10) != place->st.stx_mnt_id)
			continue;
		point = plain_path(fields[4]);
		if (!strncmp(real, point, strlen(point)))
			snprintf(path, size, "%s%s%s", plain_path(fields[3]), real + strlen(point),
				 place->gone);
		rest = strstr(rest, ",uid=");
		user = rest ? strtoul(strchr(rest, '=') + 1, NULL, 10) : 0;
		break;
	}
	free(line);
	if (mounts)
		fclose(mounts);
	return user;
}

/* The file system tells apart containers that have the same paths. */
uint32_t pool_path_seed(uint64_t dev, const char *path, const char *rest)
{
	char text[24];

	snprintf(text, sizeof(text), "%ju:", (uintmax_t)dev);
	return hash(hash(hash(hash(FNV_BASIS, text), path), rest), "/");
}

/* A runtime directory is on a file system that goes when its user logs out. */
uint32_t pool_user_seed(uid_t user)
{
	char text[24];

	snprintf(text, sizeof(text), "user %u/", user);
	return hash(FNV_BASIS, text);
}

/* The N of /run/user/N/rdma-share, where /run may be a file system; or 0 */
static uid_t runtime_user(const char *path)
{
	uid_t user;
	int end = 0;

	path += strncmp(path, "/run/", 5) ? 0 : 4;
	if (sscanf(path, "/user/%u/rdma-share%n", &user, &end) != 1 || !end || path[end])
		return 0;
	return user;
}

void pool_dir_seeds(const char *dir, uint32_t seeds[POOL_NR_SEEDS])
{
	char within[3 * PATH_MAX];
	struct place place;
	uint64_t dev;
	uid_t user;

	find_place(&place, dir);
	dev = makedev(place.st.stx_dev_major, place.st.stx_dev_minor);
	user = path_within(&place, within, sizeof(within));
	if (strcmp(within, "/rdma-share"))
		user = runtime_user(within) ?: *place.gone ? runtime_user(dir) : 0;

	seeds[POOL_SEED_DIR] = user ? pool_user_seed(user) : pool_path_seed(dev, within, "");
	seeds[POOL_SEED_PATH] = pool_path_seed(dev, place.real[1] ? place.real : "", place.gone);
}

uint64_t pool_offer_tag(uint32_t seed, const char *name)
{
	uint32_t top = hash(seed, name) >> 1;

	/* GCC 12.2 at -O2 miscompiles a choice between a masked value and its 64-bit mask. */
	return (uint64_t)(top ?: INT32_MAX) << 33;
}
