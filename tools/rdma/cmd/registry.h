/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The export fds that the processes of a run have given to its keeper. */
#ifndef CMD_REGISTRY_H
#define CMD_REGISTRY_H

#include <sys/queue.h>

#include "../run/link.h"

/**
 * struct entry - One export fd
 * @link: In the order of @id
 * @id: Never 0, and never reused
 * @piece: What its publisher says it holds
 * @fd: The export fd
 * @borrowers: Processes that have got @fd, and may be about to make a view
 */
struct entry {
	TAILQ_ENTRY(entry) link;
	uint64_t id;
	struct piece piece;
	int fd;
	unsigned int borrowers;
};

/* Takes @fd, unless it returns NULL. */
struct entry *registry_add(const struct piece *piece, int fd);
struct entry *registry_find(const struct piece *piece, uint64_t after);
/* Drop the entry @id, or with 0 each entry, if its memory has no view. */
void registry_release(uint64_t id);
/* One borrower is done. The last view may have gone meanwhile. */
void registry_give_back(struct entry *entry);
bool registry_has_memory(void);

bool same_piece(const struct piece *a, const struct piece *b);

#endif /* CMD_REGISTRY_H */
