// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "registry.h"

static TAILQ_HEAD(, entry) entries = TAILQ_HEAD_INITIALIZER(entries);

bool same_piece(const struct piece *a, const struct piece *b)
{
	return !memcmp(a, b, sizeof(*a));
}

struct entry *registry_add(const struct piece *piece, int fd)
{
	struct entry *entry = malloc(sizeof(*entry));
	static uint64_t last_id;

	if (entry) {
		*entry = (struct entry){ .id = ++last_id, .piece = *piece, .fd = fd };
		TAILQ_INSERT_TAIL(&entries, entry, link);
	}
	return entry;
}

struct entry *registry_find(const struct piece *piece, uint64_t after)
{
	struct entry *entry;

	TAILQ_FOREACH(entry, &entries, link)
		if (entry->id > after && same_piece(&entry->piece, piece))
			break;
	return entry;
}

/* The kernel counts them, so it does not matter how a view's process ends. */
static bool has_views(const struct entry *entry)
{
	unsigned int holders = 0;
	char line[256];
	FILE *info;

	snprintf(line, sizeof(line), "/proc/self/fdinfo/%d", entry->fd);
	info = fopen(line, "re");
	if (!info)
		return true;
	while (fgets(line, sizeof(line), info) && sscanf(line, "share-holders: %u", &holders) != 1)
		;
	fclose(info);
	return holders > 1;
}

/* The run's PD stays, for the processes that are yet to come. */
static void drop_if_unused(struct entry *entry)
{
	if (!entry->piece.length || entry->borrowers || has_views(entry))
		return;
	TAILQ_REMOVE(&entries, entry, link);
	close(entry->fd);
	free(entry);
}

void registry_release(uint64_t id)
{
	for (struct entry *entry = TAILQ_FIRST(&entries), *next; entry; entry = next) {
		next = TAILQ_NEXT(entry, link);
		if (!id || entry->id == id)
			drop_if_unused(entry);
	}
}

void registry_give_back(struct entry *entry)
{
	entry->borrowers--;
	drop_if_unused(entry);
}

bool registry_has_memory(void)
{
	struct entry *entry;

	TAILQ_FOREACH(entry, &entries, link)
		if (entry->piece.length)
			return true;
	return false;
}
